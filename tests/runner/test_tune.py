"""Tuning: what it may see, what it tries, and where its choices go."""

import json
from importlib.metadata import EntryPoint
from typing import ClassVar

import numpy as np
import pytest
from runner.harness import DATA, GCN, small_run
from torch import nn

import robench
from robench.core.registry import resolve
from robench.data.load import load_dataset
from robench.data.splits import make_split, target_pool
from robench.runner import tuned, tuning
from robench.runner.jobs import Described, Fit, Search
from robench.runner.tuning import MOST_SETTINGS, coordinates


class Tiny(robench.Defense):
    epochs = 20
    search_space: ClassVar = {"scale": [1.0, 0.0, -1.0]}

    def __init__(self, num_features, num_classes, scale=0.0):
        super().__init__()
        if scale < 0:
            raise ValueError("scale is negative")
        self.scale, self.layer = scale, nn.Linear(num_features, num_classes)

    def forward(self, h, adj):
        return self.scale * self.layer(h)


def tune(store, defense, **options):
    return robench.tune(defense, DATA, store=store, in_process=True, quiet=True, **options)


@pytest.fixture
def small_grid(monkeypatch):
    monkeypatch.setattr(tuning, "GRID", {"lr": [0.05, 0.01], "beta": tuning.GRID["beta"]})
    monkeypatch.setattr(tuning, "SPLITS", 1)


def test_tuning_keeps_the_best_setting_and_resumes(store, performed, caplog):
    [choice] = tune(store, Tiny).choices
    assert list(choice.params) == ["lr", "weight_decay", "scale"]
    assert choice.params["scale"] == 1
    assert choice.objective == max(trial["objective"] or 0 for trial in choice.trials)
    assert "scale is negative" in caplog.text
    performed.clear()
    assert tune(store, Tiny).choices == [choice]
    assert not [job for job in performed if isinstance(job, Fit | Search)]


def test_the_objective_sees_only_validation_nodes_that_training_did_not(store, performed, small_grid):
    tune(store, GCN)
    searches = [job for job in performed if isinstance(job, Search)]
    split = make_split(load_dataset(DATA).graph, "ratio", 0, 0)
    assert len(searches) == 2
    for search in searches:
        fold, targets = search.fit.fold, set(search.batch.targets)
        assert targets == set(fold.evaluated) < set(split.val)
        assert set(fold.split.val) == set(split.val) - targets
        assert set(fold.held_out) == targets | set(target_pool(split, 0, 0))
        assert search.batch.threat.method.name == "rdga"


def test_later_runs_use_the_choice_unless_told_otherwise(store, small_grid):
    [choice] = tune(store, Tiny).choices
    [used], [untuned] = (
        small_run(store, defense=Tiny, splits=1, untuned=flag).cells for flag in (False, True)
    )
    [elsewhere] = small_run(store, defense=Tiny, dataset=DATA + ",seed=1", splits=1).cells
    assert (used.labels, untuned.labels, elsewhere.labels) == (["tuned"], [], [])
    assert choice.params.items() <= used.defense_params.items()
    assert untuned.defense_params["scale"] == 0
    assert "scale=1.0" in used.command


def test_a_bbrw_model_takes_its_backbones_settings_and_tunes_only_beta(store, small_grid, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SETTINGS", 3)
    backbone, bbrw, fixed = tune(store, ["bbrw-gcn:epochs=10", "gcn-rw-out"]).choices
    assert backbone.defense == "gcn"
    assert [trial["params"] for trial in bbrw.trials] == [
        backbone.params | {"beta": b} for b in (0.7, 0.0, 1.0)
    ]
    assert (fixed.params, fixed.trials) == (backbone.params, [])


def test_the_search_has_a_cap_and_leaves_typed_values_alone():
    params = {"lr": 0.01, "weight_decay": 5e-4, "dropout": 0.5, "beta": 0.7, "k": 0}
    space = coordinates(
        Described(resolve("defense", "gcn:lr=0.01"), params, search_space={"k": list(range(50))})
    )
    assert list(space) == ["weight_decay", "dropout", "beta", "k"]
    assert 1 + sum(map(len, space.values())) == MOST_SETTINGS
    assert (space["dropout"], space["k"][0], space["k"][-1]) == ([0.0, 0.8], 1, 49)
    assert np.all(np.diff(space["k"]) > 0)


def test_shipped_choices_serve_a_new_store(tmp_path, cli, small_grid, monkeypatch):
    package = tmp_path / "their_defenses"
    package.mkdir()
    (package / "__init__.py").write_text("raise RuntimeError('imported')")
    words = ["tune", "--defense", "gcn", "--dataset", DATA, "--in-process", "--format", "json"]
    status, out, _ = cli(*words, "--store", tmp_path / "theirs", "--ship", package / "tuned.json")
    [choice] = json.loads(out)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(tuned, "entry_points", lambda group: [EntryPoint("x", package.name, group)])
    shipped, typed = small_run(tmp_path / "ours", defense=[GCN, GCN + ",lr=0.02"], splits=1).cells
    assert (status, shipped.labels, shipped.defense_params["lr"]) == (0, ["tuned"], choice["params"]["lr"])
    assert (typed.labels, typed.defense_params["lr"]) == ([], 0.02)


def test_ship_refuses_to_overwrite_another_file(store, tmp_path):
    (tmp_path / "notes.json").write_text("[1]")
    with pytest.raises(robench.UsageError, match="not a file of tuned choices"):
        tune(store, GCN, ship=tmp_path / "notes.json")
    assert (tmp_path / "notes.json").read_text() == "[1]"


def test_a_defense_that_cannot_be_trained_fails_alone(store, small_grid):
    class Broken(Tiny):
        def fit(self, graph, split):
            raise RuntimeError("no")

    assert [choice.status for choice in tune(store, [Broken, Tiny]).choices] == ["failed", "done"]
