"""Defenses as users write them: the documented plugin, and stock PyG models without any tuning for speed."""

from pathlib import Path

from torch_geometric.nn import GCN, GraphSAGE

import robench
from robench.core.registry import load_plugins

load_plugins([Path(__file__).parent.parent / "examples" / "my_defense.py"])
robench.from_pyg(GCN, name="pyg-gcn", hidden_channels=64, num_layers=2, dropout=0.5)
robench.from_pyg(GCN, name="pyg-gcn-hops", hidden_channels=64, num_layers=2, dropout=0.5, hops=3)
robench.from_pyg(GraphSAGE, name="pyg-sage", hidden_channels=64, num_layers=2, hops=2)
