"""A GPU gives the CPU's answers. These tests are skipped where there is none."""

import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from graphs import logits_after, random_graph, threat_of, untrained
from runner.harness import BBRW, DATA, GCN, measured, small_run
from torch_geometric.nn import models

import robench
from robench.core.registry import names, resolve
from robench.core.victim import Victim
from robench.graph.moves import Moves
from robench.runner.score import score
from robench.runner.search import search

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEFENSES = sorted(names("defense"))
TARGETS = np.arange(2, 10)


def twins(name):
    """The same weights and graph on each device. The graph is large enough for approximate fields."""
    graph = random_graph(0, nodes=400, links=900, hub=60)
    defense = untrained(name, graph)
    graph = replace(graph, labels=logits_after(defense, graph, []).argmax(1))

    def on(device):
        placed = replace(graph, device=device)
        surrogate = Victim(untrained("gcn", graph).to(device), placed)
        return Victim(copy.deepcopy(defense).to(device), placed, 0, lambda: surrogate)

    return on("cpu"), on("cuda")


@pytest.mark.parametrize("name", DEFENSES)
def test_logits_and_gradients_are_the_cpus(name):
    cpu, gpu = twins(name)
    # Calibration takes any error for a field that is too small, and would hide a misplaced tensor.
    assert (gpu._exact.reach, gpu._search.reach) == (cpu._exact.reach, cpu._search.reach)
    assert (gpu.flags, gpu.notes) == (cpu.flags, cpu.notes)
    moves = Moves.of([[(100 + target, target), (target, 200), (200, 300)] for target in TARGETS])
    shares = np.full(len(moves.pairs), 0.3, np.float32)

    def answers(victim):
        relaxed = victim.relax(TARGETS, moves).gradient(shares, victim.graph.labels[TARGETS])
        return victim.logits, victim.exact_logits(TARGETS, moves), *relaxed

    for ours, theirs in zip(answers(gpu), answers(cpu), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * (1 + np.abs(theirs).max()))


@pytest.mark.parametrize("name", DEFENSES)
def test_what_auto_reports_holds_on_the_cpu(name):
    cpu, gpu = twins(name)
    threat, allowed = threat_of("rdga", gpu.graph), np.full((1, 3), 2)
    found = search(gpu, resolve("attack", "auto").build(), threat, TARGETS[:3], allowed, gpu.graph.labels, 0)
    for outcome in score(gpu, threat, TARGETS[:3], [0], allowed, found):
        logits = logits_after(cpu.defense, cpu.graph, outcome.flips)[outcome.target]
        assert logits[outcome.prediction] >= logits.max() - 1e-4


def run_on_gpu(store, attack, defense, **options):
    results = small_run(store, attack, defense, device="cuda", splits=1, **options)
    assert [cell.cause for cell in results.failed] == []
    assert any(cell.status == "done" for cell in results.cells)
    return results


@pytest.mark.parametrize("name", DEFENSES)
def test_each_defense_trains_and_repeats(name, tmp_path):
    first, again = (run_on_gpu(tmp_path / store, "rdga", f"{name}:epochs=15") for store in "ab")
    assert measured(first.cells) == measured(again.cells)


@pytest.mark.parametrize(
    "game",
    [
        {"mode": "adaptive,transfer"},
        {"threat": "link-spam", "flips": 1, "certify": True},
        {"scope": "global", "targets": None, "budget": 0.02},
        {"stage": "poisoning", "targets": None, "budget": 0.005},
    ],
    ids=lambda game: next(iter(game)),
)
def test_every_attack_runs(game, store):
    run_on_gpu(store, "all", BBRW, **game)


@pytest.mark.parametrize("model", [models.GCN, models.GraphSAGE])
def test_a_pyg_model_runs(model, store):
    run_on_gpu(store, "auto", robench.from_pyg(model, hidden_channels=8))


def test_workers_resume_from_stored_weights(store, tmp_path):
    run_on_gpu(store, "random", [GCN, BBRW], in_process=False, jobs=2)
    resumed = run_on_gpu(store, "rdga", [GCN, BBRW], in_process=False, jobs=2)
    assert measured(resumed.cells) == measured(run_on_gpu(tmp_path / "fresh", "rdga", [GCN, BBRW]).cells)


def test_tuning_runs(store):
    choices = robench.tune(GCN, DATA, store=store, device="cuda", in_process=True, quiet=True)
    assert [choice.status for choice in choices.choices] == ["done"]


def test_a_cpu_run_leaves_the_gpu_alone(store):
    script = f"""
import robench, torch
robench.run("rdga", {GCN!r}, {DATA!r}, splits=1, store={str(store)!r}, in_process=True)
print(torch.cuda.is_initialized())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
