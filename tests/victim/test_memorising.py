"""A defense that memorises its training graph gains nothing from it, unless the run is transductive."""

import torch
from torch import nn

import robench


class Forgetful(robench.Defense):
    """One walk over an MLP's logits."""

    hops, epochs = 1, 30

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.linear = nn.Linear(num_features, num_classes)

    def encode(self, x):
        return self.linear(x)

    def forward(self, h, adj):
        return (adj + adj.T).with_self_loops().row_normalized() @ h


class Memorising(Forgetful):
    """A node whose features were seen in training gets the answer that it had there."""

    known = None

    def fit(self, graph, split):
        super().fit(graph, split)
        with torch.no_grad():
            answers = self(self.encode(graph.x), graph.adj)
        self.known = {row.tobytes(): answer for row, answer in zip(graph.x.numpy(), answers, strict=True)}

    def encode(self, x):
        h = self.linear(x)
        if self.known is None:
            return h, torch.zeros_like(h)
        return h, torch.stack([self.known.get(row.tobytes(), torch.zeros(h.shape[1])) for row in x.numpy()])

    def forward(self, encoding, adj):
        h, recalled = encoding
        return torch.where(recalled.any(1, keepdim=True), recalled, super().forward(h, adj))


def attacked(store, **options):
    defenses = [Forgetful, Memorising]
    results = robench.run(
        "rdga",
        defenses,
        "synthetic:nodes=200",
        budget=1,
        splits=1,
        store=store,
        in_process=True,
        quiet=True,
        **options,
    )
    return results.records()


def test_by_default_memorising_gains_nothing(tmp_path):
    plain, memorising = attacked(tmp_path)
    assert memorising["accuracy"] == plain["accuracy"] < plain["target_accuracy"]


def test_in_a_transductive_run_it_looks_unbreakable(tmp_path):
    plain, memorising = attacked(tmp_path, setting="transductive")
    assert plain["accuracy"] < memorising["accuracy"] == memorising["target_accuracy"]
