"""What a run measures, and what it takes from the store."""

import json
import math
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from runner.harness import BBRW, DATA, GCN, job_rows, measured, small_run, stored_cells
from torch import nn

import robench
from robench.core.attack import Unsupported
from robench.core.records import Protocol
from robench.data.load import load_dataset
from robench.runner.folds import allowed_flips
from robench.runner.jobs import Fit, Score, Search
from robench.runner.store import Store
from robench.runner.stored import graph_of, reload


def kinds(jobs, kind):
    return [job for job in jobs if isinstance(job, kind)]


class Linear(robench.Defense):
    epochs = 10

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.layer = nn.Linear(num_features, num_classes)

    def forward(self, h, adj):
        return adj.with_self_loops().row_normalized() @ self.layer(h)


class OutsideStateDict(robench.Defense):
    """Class means in a plain attribute, which starts as a usable but wrong value."""

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.means = torch.ones(num_features, num_classes)

    def fit(self, graph, split):
        x, y = graph.x[torch.as_tensor(split.train)] + 0, graph.y[split.train]
        self.means = x.T @ nn.functional.one_hot(y).float() + 0.01 * torch.rand_like(self.means)

    def forward(self, h, adj):
        return adj.with_self_loops().row_normalized() @ (h @ self.means)


class AsksForSurrogate(robench.Attack):
    def search(self, problem):
        wrong = np.flatnonzero(problem.victim.surrogate.predictions != problem.labels[0])
        return [[(wrong[wrong != target][0], target)] for target in problem.targets]


def test_records_depend_neither_on_jobs_nor_on_the_other_methods(tmp_path):
    modes = "adaptive,transfer"
    crowded = small_run(
        tmp_path / "a", ["random", "uga", "rdga"], [GCN, Linear, BBRW], mode=modes, jobs=2, in_process=False
    )
    alone = measured(small_run(tmp_path / "b", "rdga", [BBRW, Linear], mode=modes).cells)
    assert not crowded.failed
    assert len(alone) == 4
    assert alone.items() <= measured(crowded.cells).items()


def test_a_second_run_does_only_what_is_missing(store, performed):
    first = small_run(store)
    performed.clear()
    assert small_run(store).cells == first.cells == stored_cells(store)
    assert performed == []
    small_run(store, splits=3)
    assert [(type(job), job.key in job_rows(store)) for job in performed] == [
        (kind, True) for kind in (Fit, Search, Score)
    ]


def test_a_stored_run_imports_neither_torch_nor_numba(store):
    expected = small_run(store, "rdga", BBRW).records()
    script = f"""
import json, subprocess, sys, robench
from robench.runner import process
process.subprocess = None  # nor may it start a worker
results = robench.run("rdga", {BBRW!r}, {DATA!r}, store={str(store)!r}, splits=2, targets=6)
print(json.dumps([results.records(), sorted({{"torch", "numba"}} & sys.modules.keys())]))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert json.loads(output) == [json.loads(json.dumps(expected)), []]


@pytest.mark.parametrize(
    "change",
    [{"defense": "gcn:epochs=16"}, {"dataset": DATA + ",seed=1"}, {"seed": 1}, {"setting": "transductive"}],
)
def test_a_changed_input_is_fitted_again(store, performed, change):
    small_run(store, splits=1)
    small_run(store, splits=1, **change)
    assert len(kinds(performed, Fit)) == 2


def test_changed_code_is_fitted_again(store, performed):
    def scaled(factor):
        class Scaled(Linear):
            def forward(self, h, adj):
                return factor * super().forward(h, adj)

        return Scaled

    for factor in (1.0, 1.0, 2.0):
        small_run(store, defense=scaled(factor), splits=1)
    assert len(kinds(performed, Fit)) == 2


def test_spelling_out_a_default_shares_the_jobs(store, performed):
    results = small_run(store, defense=[BBRW, BBRW + ",beta=0.7"], splits=1)
    assert [cell.defense for cell in results.cells] == [BBRW, BBRW + ",beta=0.7"]
    assert len(kinds(performed, Fit)) == len(kinds(performed, Search)) == 1


def test_transfer_searches_once_against_the_surrogate(store, performed):
    small_run(store, defense=[GCN, BBRW], mode="transfer", splits=1)
    [search] = kinds(performed, Search)
    assert (search.fit.defense.method.label, search.stop_early) == ("gcn", False)
    assert len(kinds(performed, Score)) == 2


def test_the_surrogate_is_fitted_only_for_a_search_that_asks(store):
    small_run(store, splits=1)
    assert len(list(store.glob("weights/*"))) == 1
    assert not small_run(store, AsksForSurrogate, splits=1).failed
    assert len(list(store.glob("weights/*"))) == 2


@pytest.mark.parametrize(("defense", "refitted"), [(Linear, False), (OutsideStateDict, True)])
def test_a_fit_is_reloaded_only_if_its_state_dict_is_all_of_it(tmp_path, monkeypatch, defense, refitted):
    fresh = small_run(tmp_path / "fresh", "rdga", defense, splits=1)
    small_run(tmp_path / "used", "random", defense, splits=1)
    fits, fit = [], robench.core.training.fit
    monkeypatch.setattr(robench.core.training, "fit", lambda *args: fits.append(args) or fit(*args))
    assert measured(small_run(tmp_path / "used", "rdga", defense, splits=1).cells) == measured(fresh.cells)
    assert bool(fits) == refitted


def test_a_pretrained_defense_gets_one_split_and_no_fit(store):
    class Trained(Linear):
        pretrained = True

        def fit(self, graph, split):
            raise RuntimeError("fitted again")

    [cell] = small_run(store, defense=Trained(40, 3)).cells
    assert (cell.status, cell.labels, cell.protocol.splits, len(cell.results)) == (
        "done",
        ["pretrained"],
        1,
        1,
    )


def test_training_sees_neither_the_targets_nor_their_labels(store):
    graph, ids = load_dataset(DATA).graph, list(range(0, 200, 10))

    class Spy(Linear):
        def fit(self, graph, split):
            if graph.degrees[ids].any() or (graph.labels[ids] >= 0).any():
                raise RuntimeError("saw a target")

    assert graph.degrees[ids].any()
    [cell] = small_run(store, defense=Spy, target_ids=ids, budget=1).cells
    assert cell.status == "done"
    assert [outcome.target for outcome in cell.results[0].outcomes] == ids


def test_many_targets_are_searched_in_chunks_and_reported_in_order(store, performed):
    [cell] = small_run(store, setting="transductive", targets=130, splits=1, flips="2,1").cells
    assert [len(job.batch.targets) for job in kinds(performed, Search)] == [100, 30]
    assert [outcome.budget for outcome in cell.results[0].outcomes] == [1] * 130 + [2] * 130


def test_budgets_round_up_exactly_and_are_capped():
    assert math.ceil(0.28 * 25) == 8
    protocol = Protocol("", "ratio", "inductive", 0, 1, 1, (0.28, 1.0), "rate", max_flips=30)
    assert allowed_flips(np.array([0, 1, 25, 100]), protocol).tolist() == [[0, 1, 7, 28], [0, 1, 25, 30]]


def test_threat_parameters_may_be_typed_on_the_attack_or_the_threat(store, performed):
    [one] = small_run(store, "rdga-partial:mask_rate=0", splits=1).cells
    [other] = small_run(store, "pgd", threat="rdga-partial:mask_rate=0", splits=1).cells
    assert one.threat == other.threat == "rdga-partial:mask_rate=0"
    assert one.threat_params["mask_rate"] == 0
    assert one.results[0].outcomes == other.results[0].outcomes


def test_an_unsupported_cell_is_skipped_and_is_no_failure(store):
    class Picky(robench.Attack):
        def search(self, problem):
            raise Unsupported("needs pairs")

    results = small_run(store, Picky)
    assert [(cell.status, cell.cause) for cell in results.cells] == [("skipped", "needs pairs")]
    assert not results.failed


def test_a_cells_command_repeats_it(tmp_path, cli):
    options = {"flips": "1,3", "seed": 4, "max_flips": 2, "mode": "transfer", "threat": "uga"}
    [cell] = small_run(tmp_path / "a", **options).cells
    assert cli(*shlex.split(cell.command)[1:], "--store", tmp_path / "b", "--in-process")[0] == 0
    [again] = stored_cells(tmp_path / "b")
    assert (again.protocol, measured([again])) == (cell.protocol, measured([cell]))


def test_certify_scores_again_without_searching_again(store, performed):
    options = {"flips": 1, "splits": 1, "targets": 3}
    [plain] = small_run(store, **options).cells
    [proved] = small_run(store, certify=True, **options).cells
    assert {outcome.certified for outcome in plain.results[0].outcomes} == {None}
    assert None not in {outcome.certified for outcome in proved.results[0].outcomes}
    assert len(kinds(performed, Search)) == 1


def test_replay_scores_stored_flips_against_a_new_defense(store, performed):
    [source] = small_run(store, "rdga").cells
    performed.clear()
    same, new = small_run(store, "rdga", [GCN, BBRW], replay=GCN).cells
    assert not kinds(performed, Search)
    assert new.mode == f"replay:{GCN}"
    assert [r.outcomes for r in same.results] == [r.outcomes for r in source.results]
    pairs = zip(source.results[0].outcomes[:6], new.results[0].outcomes[:6], strict=True)
    replayed = [(old.flips, now.flips) for old, now in pairs if now.clean_prediction == now.label]
    assert any(old for old, _ in replayed)
    assert all(old == now for old, now in replayed)


def test_replay_of_flips_that_are_not_stored_names_the_command(store):
    small_run(store, splits=1)
    with pytest.raises(robench.UsageError, match=r"no such flips.*robench run --attack random.*--splits 2"):
        small_run(store, defense=BBRW, replay=GCN)


def test_a_sweep_varies_the_methods_that_have_the_key(store, tmp_path):
    defenses = [BBRW, "gcn-rw-out:epochs=15", GCN]
    cells = small_run(
        store, defense=defenses, sweep="beta=0.1:0.3:0.1", plot=tmp_path / "p.svg", splits=1
    ).cells
    assert [cell.defense for cell in cells] == [f"{BBRW},beta={b}" for b in (0.1, 0.2, 0.3)] + defenses[1:]
    assert [cell.defense_params.get("beta") for cell in cells] == [0.1, 0.2, 0.3, 1.0, None]
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_a_sweep_may_vary_the_threat(store):
    cells = small_run(store, "rdga-partial", sweep={"mask_rate": np.array([0.0, 1.0])}, splits=1).cells
    assert [cell.threat_params["mask_rate"] for cell in cells] == [0, 1]


def test_a_stored_fit_comes_back_with_its_predictions(store):
    [cell] = small_run(store, defense=BBRW).cells
    with Store(store) as opened:
        victim, threat = reload(opened, cell, 1, graph_of(cell))
    outcomes, classes = cell.results[1].outcomes, victim.graph.class_names
    assert [classes[victim.predictions[o.target]] for o in outcomes] == [o.clean_prediction for o in outcomes]
    assert threat.locks_out_links
    with Store(store) as opened, pytest.raises(robench.UsageError, match="cuda:99 is not available"):
        reload(opened, replace(cell, environment={"device": "cuda:99"}), 1, graph_of(cell))
