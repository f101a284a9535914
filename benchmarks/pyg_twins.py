"""Our fitted defenses rebuilt from stock PyG layers, with the same weights, for the peers to attack."""

import torch
from torch import nn
from torch_geometric.nn import APPNP, GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, scatter, to_undirected


def symmetric(edge_index, weight, nodes):
    edge_index, weight = to_undirected(edge_index, weight, nodes, reduce="add")
    return gcn_norm(edge_index, weight.clamp(max=1), nodes)


def biased(beta):
    def operator(edge_index, weight, nodes):
        # PyG sends messages from source to target, so gathering along an out-link takes its reverse.
        both = torch.cat([edge_index.flip(0), edge_index], 1)
        both, weight = add_self_loops(both, torch.cat([beta * weight, (1 - beta) * weight]), num_nodes=nodes)
        return both, weight / scatter(weight, both[1], dim_size=nodes)[both[1]]

    return operator


class Twin(nn.Module):
    """With `cached`, as for the tuned peer, the input is `encode`'s output and not the raw features."""

    def __init__(self, defense, name, cached):
        super().__init__()
        self.operator = biased(defense.operator.beta) if name.startswith("bbrw") else symmetric
        if name.endswith("appnp"):
            self.encode, self.spread = defense.mlp, APPNP(defense.depth, defense.alpha, normalize=False)
        else:
            self.encode, self.spread = defense.first, None
            self.first, self.second = (
                conv(nn.Identity(), defense.first_bias),
                conv(defense.second, defense.second_bias),
            )
        if cached:
            self.encode = nn.Identity()

    def forward(self, x, edge_index, edge_weight=None):
        weight = torch.ones(edge_index.shape[1]) if edge_weight is None else edge_weight
        links = self.operator(edge_index, weight, len(x))
        if self.spread is not None:
            return self.spread(self.encode(x), *links)
        return self.second(self.first(self.encode(x), *links).relu(), *links)


def conv(linear, bias):
    layer = GCNConv(1, len(bias), normalize=False)
    layer.lin, layer.bias = linear, bias
    return layer
