"""The recipe in docs/graphs.md, run as written and checked with the user's own model."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from robench import load_dataset

pytest.importorskip("torch_geometric")

PAGE = (Path(__file__).parents[2] / "docs" / "graphs.md").read_text(encoding="utf-8")
RECIPE = re.findall(r"```python\n(.*?)```", PAGE.partition("## Recipe")[2], re.DOTALL)[0]
CLASSES = np.array(["real", "fake"])
MODEL = """
import torch
from torch_geometric.nn import GCNConv

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = GCNConv(3, 8), GCNConv(8, 2)

    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)
"""


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """Write an engineer's files, and return their own way from links to predictions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("model.py").write_text(MODEL)
    graph, rng = load_dataset("synthetic:nodes=60,classes=2").graph, np.random.default_rng(0)
    ids = pd.Index([f"{number:03}" for number in rng.permutation(60)])
    x = torch.tensor(
        rng.normal(size=(60, 3)) + np.outer(2 * graph.labels - 1, [1, -1, 0]), dtype=torch.float32
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = runpy.run_path("model.py")["Net"]()
    optimiser = torch.optim.Adam(net.parameters(), lr=0.05)
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(net(x, torch.tensor(graph.links.T)), graph.y).backward()
        optimiser.step()
    torch.save(net.state_dict(), "weights.pt")

    def own_predictions(links):
        edge_index = torch.tensor([[ids.get_loc(u), ids.get_loc(v)] for u, v in sorted(links)]).T
        return pd.Series(CLASSES[net(x, edge_index).argmax(dim=1)], ids.rename("id"), name="prediction")

    Path("accounts").mkdir()
    nodes = {"id": ids, "label": CLASSES[graph.labels], "age": x[:, 1], "logins": x[:, 2], "spend": x[:, 0]}
    pd.DataFrame(nodes).to_csv("accounts/nodes.csv", index=False)
    links = [(ids[u], ids[v]) for u, v in graph.links]
    pd.DataFrame(links, columns=["source", "target"]).to_csv("accounts/edges.csv", index=False)
    own_predictions(links).to_csv("predictions.csv")
    yield lambda changed: own_predictions(set(links) ^ changed)
    sys.modules.pop("model", None)


def test_the_listed_links_break_the_engineers_own_model(predict):
    exec(RECIPE, {})
    rows = pd.read_csv("breakable.csv", dtype=str)
    assert rows["account"].nunique() >= 5
    for (account, label, prediction), changes in rows.groupby(["account", "label", "prediction"]):
        assert len(changes) <= 2
        assert account not in set(changes["source"])
        assert predict(set())[account] == label
        assert (
            predict(set(zip(changes["source"], changes["target"], strict=True)))[account]
            == prediction
            != label
        )


@pytest.mark.parametrize(
    ("right", "wrong"), [('"spend", "age"', '"age", "spend"'), ('"real", "fake"', '"fake", "real"')]
)
def test_a_wrong_order_stops_it_before_any_attack(predict, right, wrong):
    with pytest.raises(SystemExit, match="clean predictions differ"):
        exec(RECIPE.replace(right, wrong), {})
    assert not Path("robench-results").exists()
