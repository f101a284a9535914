"""robench run --attack rdga --defense pyg-gcn --plugin examples/my_pyg_model.py"""

from torch import nn
from torch_geometric.nn import GCNConv

import robench


@robench.register_defense("pyg-gcn", "A stock PyTorch Geometric GCN, which gathers along in-links.")
@robench.from_pyg(hops=3)
class GCN(nn.Module):
    def __init__(self, in_channels, out_channels, hidden=16):
        super().__init__()
        self.first = GCNConv(in_channels, hidden)
        self.second = GCNConv(hidden, out_channels)

    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)
