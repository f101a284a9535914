"""Zhu et al., "Robust Graph Convolutional Networks Against Adversarial Attacks", KDD 2019."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, elu

from robench import Adjacency, Defense, register_defense
from robench_defenses.checks import at_least
from robench_defenses.layers import Dense, Dropout
from robench_defenses.operators import undirected

Gaussians = tuple[Tensor, Tensor]  # means and variances
_TINY = 1e-8


@register_defense("rgcn")
class RGCN(Defense):
    """A GCN of Gaussians, which listens less to uncertain neighbours.

    A layer computes m = ELU(M W_m), v = ReLU(V W_v) and a = exp(−γv), then M′ = Â (m∘a) and
    V′ = D⁻¹(S + I)D⁻¹ (v∘a∘a). Half of the hidden units are means. Training samples the logits;
    evaluation returns their means, where other implementations go on sampling.
    """

    hops = 3
    weight_decay = 0.0  # `l2` takes its place, on the first layer

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.6,
        gamma: float = 1.0,
        kl: float = 5e-4,
        l2: float = 5e-4,
    ) -> None:
        super().__init__()
        at_least(2, hidden=hidden)
        at_least(0, gamma=gamma, kl=kl, l2=l2)
        self.gamma, self.kl, self.l2 = gamma, kl, l2
        self.dropout = Dropout(dropout)
        self.first_mean = Dense(num_features, hidden // 2, bias=False)
        self.first_variance = Dense(num_features, hidden // 2, bias=False)
        self.second_mean = Dense(hidden // 2, num_classes, bias=False)
        self.second_variance = Dense(hidden // 2, num_classes, bias=False)

    def encode(self, x: Tensor) -> Gaussians:
        return self._attended(*self._first_layer(x))

    def forward(self, h: Gaussians, adj: Adjacency) -> Tensor:
        for_means, for_variances = adj.derived(_matrices)
        mean = elu(self.second_mean(self.dropout(for_means @ h[0])))
        variance = self.second_variance(self.dropout(for_variances @ h[1])).relu()
        mean, variance = self._attended(mean, variance)
        if not self.training:
            return for_means @ mean
        return for_means @ mean + torch.randn_like(mean) * (for_variances @ variance + _TINY).sqrt()

    def loss(self, x: Tensor, adj: Adjacency, labels: Tensor, train: Tensor) -> Tensor:
        mean, variance = self._first_layer(x)
        logits = self(self._attended(mean, variance), adj)
        divergence = (mean.square() + variance - (variance + _TINY).log()).sum() / (2 * mean.shape[1])
        size = self.first_mean.weight.square().sum() + self.first_variance.weight.square().sum()
        return cross_entropy(logits[train], labels[train]) + self.kl * divergence + self.l2 * size

    def _first_layer(self, x: Tensor) -> Gaussians:
        x = self.dropout(x)
        return elu(self.first_mean(x)), self.first_variance(x).relu()

    def _attended(self, mean: Tensor, variance: Tensor) -> Gaussians:
        attention = (-self.gamma * variance).exp()
        return mean * attention, variance * attention * attention


def _matrices(adj: Adjacency) -> tuple[Adjacency, Adjacency]:
    """Â and D⁻¹(S + I)D⁻¹. Â∘Â equals the second on real graphs, but gives a new link no gradient."""
    links = undirected(adj).with_self_loops()
    scale = links.row_sums().rsqrt()
    return links.scaled(scale, scale), links.scaled(scale.square(), scale.square())
