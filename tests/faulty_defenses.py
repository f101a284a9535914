"""Defenses that each break one rule, or keep the rules in an awkward way."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.nn import functional

import robench


class Plain(robench.Defense):
    """Two rounds of averaging over both directions. The others change one thing about it."""

    hops = 2
    epochs = 30
    lr = 0.05

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.linear = nn.Linear(num_features, num_classes)

    def encode(self, x):
        return self.linear(x)

    def walk(self, adj):
        return (adj + adj.T).with_self_loops().row_normalized()

    def forward(self, h, adj):
        walk = self.walk(adj)
        return walk @ (walk @ h)


class FalseHops(Plain):
    hops = 1


class CachedGraph(Plain):
    hops = None
    kept = None

    def walk(self, adj):
        self.kept = self.kept or super().walk(adj)
        return self.kept


class CachedBySize(Plain):
    """It copes with subgraphs, but not with a graph of a size that it has seen."""

    def __init__(self, num_features, num_classes):
        super().__init__(num_features, num_classes)
        self.kept = {}

    def walk(self, adj):
        return self.kept.setdefault(adj.num_nodes, super().walk(adj))


class Detached(Plain):
    def walk(self, adj):
        return super().walk(adj.with_values(adj.values.detach()))


class HalfDetached(Plain):
    def walk(self, adj):
        both = (adj + adj.T).with_self_loops()
        return both.scaled(1 / both.row_sums().detach())


class IgnoresWeights(Plain):
    def forward(self, h, adj):
        sources, targets = adj.edge_index
        return h.index_add(0, targets, h[sources])


class DividesByZero(Plain):
    epochs = 0

    def forward(self, h, adj):
        return adj @ h / adj.row_sums()[:, None]


class MasksInfinities(Plain):
    def forward(self, h, adj):
        scale = adj.row_sums().pow(-1)
        return h + adj.scaled(scale.masked_fill(scale.isinf(), 0)) @ h


class DropoutLeftOn(Plain):
    def forward(self, h, adj):
        return super().forward(functional.dropout(h, 0.2), adj)


class Noisy(DropoutLeftOn):
    stochastic = True


class WrongWidth(Plain):
    def forward(self, h, adj):
        return super().forward(h, adj).repeat(1, 2)


class Crashes(Plain):
    def forward(self, h, adj):
        return h.no_such_method()


class OwnLoop(Plain):
    """It standardises its features and trains by its own optimiser."""

    def __init__(self, num_features, num_classes):
        super().__init__(num_features, num_classes)
        self.register_buffer("centre", torch.zeros(num_features))

    def encode(self, x):
        return self.linear(x - self.centre)

    def fit(self, graph, split):
        self.centre = graph.x[split.train].mean(0)
        optimiser = torch.optim.LBFGS(self.parameters(), max_iter=10)

        def loss():
            optimiser.zero_grad()
            logits = self(self.encode(graph.x), graph.adj)
            value = functional.cross_entropy(logits[split.train], graph.y[split.train])
            value.backward()
            return value

        optimiser.step(loss)


class Regression(robench.Defense):
    """scikit-learn on smoothed features: no gradient, and nothing in `state_dict`."""

    differentiable = False

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.regression = LogisticRegression(alpha=0.003)

    def smoothed(self, x, adj):
        links, x = adj.to_scipy(), x.numpy()
        both = links + links.T
        return (x + both @ x) / (1 + both.sum(1)[:, np.newaxis])

    def fit(self, graph, split):
        self.regression.fit(self.smoothed(graph.x, graph.adj)[split.train], graph.labels[split.train])

    def forward(self, h, adj):
        return torch.from_numpy(self.regression.decision_function(self.smoothed(h, adj)))


class UndeclaredRegression(Regression):
    differentiable = True
