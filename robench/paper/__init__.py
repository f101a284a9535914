"""The tables, figures and claims of "Can Directed Graph Neural Networks be Adversarially Robust?"."""
