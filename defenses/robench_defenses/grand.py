"""Feng et al., "Graph Random Neural Networks for Semi-Supervised Learning on Graphs", 2020."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from robench import Adjacency, register_defense
from robench_defenses.backbone import Backbone
from robench_defenses.checks import at_least, between, positive
from robench_defenses.layers import Dense, Dropout, row_lengths


@register_defense("grand")
class GRAND(Backbone):
    """Random propagation, trained so that several random passes agree.

    Logits = MLP(Ā X), where Ā is the mean of Â⁰ … Â^steps and X is row-normalised. Training drops whole
    nodes from X. The first linear layer and its dropout come before Ā, not after, which keeps X sparse.
    """

    depth: int
    lr = 0.05  # row-normalised features are small, and learn slowly at 0.01

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        steps: int = 8,
        drop_node: float = 0.5,
        passes: int = 2,
        consistency: float = 1.0,
        temperature: float = 0.5,
    ) -> None:
        super().__init__()
        at_least(0, steps=steps, consistency=consistency)
        at_least(1, hidden=hidden, passes=passes)
        between(0, 1, drop_node=drop_node)
        positive(temperature=temperature)
        self.depth, self.drop_node, self.passes = steps, drop_node, passes
        self.consistency, self.temperature = consistency, temperature
        self.dropout = Dropout(dropout)
        self.first = Dense(num_features, hidden, bias=False)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second = Dense(hidden, num_classes)

    def encode(self, x: Tensor) -> Tensor:
        lengths = row_lengths(x)
        kept = torch.rand_like(lengths) >= self.drop_node if self.training else 1 - self.drop_node
        return self.first(self.dropout(x)) * (kept / lengths)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        matrix, total = self.operator(adj), h
        for _ in range(self.depth):
            total = h + matrix @ total
        return self.second(self.dropout(self.first_bias.add(total, alpha=1 / (self.depth + 1)).relu_()))

    def loss(self, x: Tensor, adj: Adjacency, labels: Tensor, train: Tensor) -> Tensor:
        # passes × classes × nodes, as torch's softmax is slow along a short last axis
        logits = torch.stack([self(self.encode(x), adj).T for _ in range(self.passes)])
        beliefs = logits.softmax(1)
        consensus = (beliefs.detach().mean(0).log() / self.temperature).softmax(0)
        disagreement = (beliefs - consensus).square().sum(1).mean()
        errors = cross_entropy(logits[:, :, train], labels[train].expand(self.passes, -1), reduction="none")
        return errors.mean() + self.consistency * disagreement
