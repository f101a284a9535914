"""Users skip `robench check`, so a run must be right for these, or fail with the cause."""

import json
import subprocess
import sys

import faulty_defenses as faulty
import numpy as np
import pytest
import torch
from plugin_tools import TINY, cli, tiny_run, write

import robench
from robench.data.load import load_dataset


def result_of(store, defense, attack="rdga", **options):
    [cell] = tiny_run(store, attack, defense, **options).cells
    assert cell.status == "done", cell.cause
    return cell.results[0]


def broken(result):
    return sum(o.clean_prediction == o.label and not o.correct for o in result.outcomes)


@pytest.mark.parametrize("defense", [faulty.OwnLoop, faulty.Regression, faulty.Noisy])
def test_it_learns_is_broken_and_comes_back_from_the_store(tmp_path, defense):
    result = result_of(tmp_path / "a", defense)
    assert result.clean_accuracy > 0.5
    assert broken(result)
    result_of(tmp_path / "b", defense, "random")  # leaves the fit in the store for the next run
    resumed = result_of(tmp_path / "b", defense)
    assert (resumed.outcomes, resumed.flags) == (result.outcomes, result.flags)


def test_noise_is_flagged_and_put_to_a_vote(tmp_path):
    result = result_of(tmp_path, faulty.DropoutLeftOn)
    assert "predictions are random" in result.flags
    assert "vote" in " ".join(result.notes)


@pytest.mark.parametrize("defense", [faulty.Detached, faulty.UndeclaredRegression, faulty.IgnoresWeights])
def test_a_missing_gradient_is_replaced_and_flagged(tmp_path, defense):
    result = result_of(tmp_path, defense)
    assert "surrogate" in " ".join(result.notes)
    assert "link gradients vanish" in result.flags
    assert broken(result)


@pytest.mark.parametrize("setting", ["inductive", "transductive"])
@pytest.mark.parametrize("defense", [faulty.CachedGraph, faulty.CachedBySize])
def test_a_cached_graph_fails_its_own_cell(tmp_path, defense, setting):
    cached, other = tiny_run(tmp_path, "rdga", [defense, faulty.Plain], setting=setting).cells
    assert (cached.status, other.status) == ("failed", "done")
    assert "cached" in cached.cause


@pytest.mark.parametrize(
    ("defense", "cause"),
    [(faulty.DividesByZero, "NaN"), (faulty.WrongWidth, "shape"), (faulty.Crashes, "no_such_method")],
)
def test_a_fault_fails_the_cell_with_its_cause(tmp_path, defense, cause):
    [cell] = tiny_run(tmp_path, "rdga", defense).cells
    assert cell.status == "failed"
    assert cause in cell.cause


def test_a_false_hops_is_scored_on_the_whole_graph(tmp_path):
    graph = load_dataset(TINY).graph
    defense = faulty.FalseHops(graph.num_features, graph.num_classes)
    defense.fit(graph, robench.Split(*np.split(np.arange(graph.num_nodes), [100, 130])))
    defense.pretrained = True
    result = result_of(tmp_path, defense)
    assert "hops = 1 is false" in " ".join(result.notes)
    assert broken(result)
    for outcome in result.outcomes:
        links = graph.adj.to_dense()
        for u, v in outcome.flips:
            links[u, v] = 1 - links[u, v]
        with torch.no_grad():
            logits = defense(defense.encode(graph.x), robench.Adjacency.from_dense(links))[outcome.target]
        margin = logits[outcome.label] - np.delete(logits.numpy(), outcome.label).max()
        assert outcome.margin == pytest.approx(float(margin), abs=1e-4)


CONSTANT = """
    import torch, robench
    from favourite import CLASS

    @robench.register_defense("constant")
    class Constant(robench.Defense):
        def __init__(self, num_features, num_classes):
            super().__init__()
            self.logits = torch.eye(num_classes)[CLASS]

        def forward(self, h, adj):
            return self.logits.repeat(len(h), 1)
"""


def test_editing_a_local_module_invalidates_the_results(tmp_path):
    plugin = write(tmp_path / "plugin.py", CONSTANT)
    for favourite in 0, 1:
        write(tmp_path / "favourite.py", f"CLASS = {favourite}")
        result = result_of(tmp_path, "constant", "random", plugin=plugin)
        assert {outcome.prediction for outcome in result.outcomes} == {favourite}


def test_a_broken_plugin_leaves_a_run_of_other_methods_alone(tmp_path, capsys):
    plugin = write(tmp_path / "broken.py", "print('loading')\nimport absent_library")
    options = f"--dataset {TINY} --splits 1 --in-process --format json --attack random --defense mlp".split()
    status, output, errors = cli(capsys, "run", *options, "--plugin", plugin, "--store", tmp_path / "store")
    assert (status, json.loads(output)[0]["status"]) == (0, "done")
    assert "broken.py failed to load at line 2: ModuleNotFoundError" in errors


NOTEBOOK = f"""
import json, torch, robench
from faulty_defenses import Regression
from torch_geometric.nn import MessagePassing

@robench.register_defense("noted")
class Noted(robench.Defense):
    epochs = 20
    def __init__(self, num_features, num_classes):
        super().__init__()
        self.linear = torch.nn.Linear(num_features, num_classes)
    def forward(self, h, adj):
        return (adj + adj.T).with_self_loops().row_normalized() @ self.linear(h)

class Nothing(robench.Attack):
    def search(self, problem):
        return [[] for _ in problem.targets]

class Gather(MessagePassing):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(40, 3)
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=self.linear(x))

defenses = ["noted", Regression, "constant", robench.from_pyg(Gather())]
for store, where in ("a", dict(jobs=2)), ("b", dict(in_process=True)):
    results = robench.run(
        ["rdga", Nothing], defenses, "{TINY}",
        plugin="plugin.py", splits=1, targets=4, store=store, **where,
    )
    print(json.dumps(results.outcomes()))
"""


def test_a_notebook_and_a_plugin_reach_the_workers(tmp_path):
    write(tmp_path / "plugin.py", CONSTANT)
    write(tmp_path / "favourite.py", "CLASS = 2")
    (tmp_path / "faulty_defenses.py").symlink_to(faulty.__file__)
    session = subprocess.run([sys.executable, "-c", NOTEBOOK], cwd=tmp_path, capture_output=True, text=True)
    assert session.returncode == 0, session.stderr
    on_workers, in_process = map(json.loads, session.stdout.splitlines())
    assert len({(row["attack"], row["defense"]) for row in on_workers}) == 8
    assert on_workers == in_process
