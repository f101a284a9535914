import numpy as np

import robench


@robench.register_dataset("example-ring")
def ring(nodes: int = 300, classes: int = 3) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A ring in which each node links to the next two, with one noisy feature a class."""
    sources = np.arange(nodes).repeat(2)
    links = np.column_stack([sources, (sources + np.tile([1, 2], nodes)) % nodes])
    labels = np.arange(nodes) * classes // nodes
    features = np.eye(classes)[labels] + np.random.default_rng(0).normal(size=(nodes, classes))
    return links, features, labels
