"""A distilled MLP that links can sway only so far, so that its proof needs no locked link."""

import torch
from torch import Tensor

from robench import Adjacency, Defense, Graph, Split, Threat, register_defense
from robench.arrays import Bools, Ints
from robench.core.defense import TRAINING_PARAMS
from robench_defenses.checks import at_least
from robench_defenses.distilled import DistilledMLP
from robench_defenses.operators import undirected

_ROUNDING = 1e-4  # a proved margin must outlast float32 sums in any order


@register_defense("distilled-bounded")
class DistilledBounded(Defense):
    """The distilled MLP, shifted by a bounded vote of its neighbours in either direction.

    Logits = H + bound · S V / (1 + S 1), where H = MLP(X) and V is the one-hot argmax of H.
    """

    hops = 1
    backbone = "distilled-mlp"  # tuning takes its settings, and leaves `bound` to benchmarks/bounded.py
    weight_decay = DistilledMLP.weight_decay

    def __init__(
        self, num_features: int, num_classes: int, hidden: int = 64, dropout: float = 0.5, bound: float = 0.25
    ) -> None:
        super().__init__()
        at_least(0, bound=bound)
        self.bound = bound
        self.student = DistilledMLP(num_features, num_classes, hidden, dropout)

    def fit(self, graph: Graph, split: Split) -> None:
        # Trained alone, the student cannot learn to lean on votes that an attacker may take away.
        for name in TRAINING_PARAMS:
            setattr(self.student, name, getattr(self, name))
        self.student.fit(graph, split)

    def encode(self, x: Tensor) -> Tensor:
        return self.student.encode(x)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        neighbours = adj.derived(undirected)
        return h + self.bound * (neighbours @ _ballots(h)) / (1 + neighbours.row_sums())[:, None]

    def certify(self, h: Tensor, adj: Adjacency, targets: Ints, budgets: Ints, threat: Threat) -> Bools:
        """A move adds or removes at most one of a target's voters, and never changes a ballot."""
        nodes, budget = torch.tensor(targets, device=h.device), h.new_tensor(budgets)[:, None]
        own, winner = h[nodes], self(h, adj)[nodes].argmax(1, keepdim=True)
        votes = (adj.derived(undirected) @ _ballots(h))[nodes]
        loose = votes - (adj @ _ballots(h))[nodes] if threat.locks_out_links else votes
        lead, voters = votes.gather(1, winner) - votes, votes.sum(1, keepdim=True)
        # Against each rival, a column, the best attack removes the winner's voters, then those of third
        # classes, and spends the rest on new voters for the rival. The lead's share is monotone within
        # each kind of removal, so it is least at one of their ends.
        backers = loose.gather(1, winner)
        margins = []
        for removable in torch.zeros_like(backers), backers, loose.sum(1, keepdim=True) - loose:
            removed = removable.minimum(budget)
            added = budget - removed
            share = (lead - removed.minimum(backers) - added) / (1 + voters - removed + added)
            margins.append(own.gather(1, winner) - own + self.bound * share)
        worst = torch.stack(margins).amin(0).scatter(1, winner, torch.inf)
        return (worst > _ROUNDING).all(1).cpu().numpy()


def _ballots(h: Tensor) -> Tensor:
    """Whole votes, so that the most confident node an attacker can find counts no more than any other."""
    return torch.zeros_like(h).scatter(1, h.argmax(1, keepdim=True), 1.0)
