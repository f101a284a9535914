"""Graphs, sparse adjacency matrices and receptive fields."""
