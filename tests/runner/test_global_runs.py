"""Global and poisoning runs go through the same runner, store, reports and boards."""

import io
import math
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from runner.harness import BBRW, DATA, GCN, measured, small_run, stored_cells

import robench
from robench.core.registry import resolve
from robench.core.training import fit
from robench.data.splits import training_graph
from robench.report.tally import Tally, worst_case
from robench.runner.folds import make_fold

GRAPH = robench.load_dataset(DATA).graph
META = "metattack:rounds=3,epochs=10,block=400"


def global_run(store, attack="random", defense=GCN, **options):
    return small_run(store, attack, defense, **{"targets": None, "scope": "global"} | options)


@pytest.mark.parametrize(("setting", "count"), [("inductive", 20), ("transductive", 160)])
def test_one_perturbation_takes_on_the_pool_or_every_test_node(store, setting, count):
    results = global_run(store, "pgd:steps=4", setting=setting)
    [cell], rows = results.cells, results.records()
    assert [row["budget"] for row in rows] == [0.01, 0.05, 0.1]
    assert [row["mean_allowed"] for row in rows] == [math.ceil(len(GRAPH.links) / n) for n in (100, 20, 10)]
    assert abs(cell.protocol.targets - count) < 2 and rows[0]["targets"] == 2 * cell.protocol.targets
    assert rows[0]["target_accuracy"] == pytest.approx(rows[0]["clean_accuracy"])
    assert rows[2]["accuracy"] < rows[0]["accuracy"] < rows[0]["clean_accuracy"]
    for result in cell.results:
        targets = {outcome.target for outcome in result.outcomes}
        assert not targets & {u for flips in result.perturbations for u, _ in flips}
    assert "global evasion" in str(results)


def test_under_uga_the_budget_is_a_share_of_the_linked_pairs(store):
    [row] = global_run(store, threat="uga", budget=0.5, splits=1).records()
    assert row["mean_allowed"] == math.ceil(len(set(map(frozenset, GRAPH.links.tolist()))) / 2)


def test_poisoning_scores_a_defense_trained_on_the_attacked_graph(store):
    [cell] = global_run(store, META, stage="poisoning", scope=None, budget=0.1, splits=1).cells
    assert (cell.protocol.scope, cell.protocol.setting) == ("global", "transductive")
    [result], (fold, targets) = cell.results, make_fold(GRAPH, cell.protocol, 0, "cpu")
    links = set(map(tuple, GRAPH.links.tolist())) ^ set(map(tuple, result.perturbations[0]))
    poisoned = replace(GRAPH, links=np.array(sorted(links)))
    shown, method = training_graph(poisoned, fold.split, targets[:0]), resolve("defense", GCN)
    model = fit(lambda: method.build(40, 3), shown, fold.split, fold.seed_for("fit"))
    expected = model(model.encode(poisoned.x), poisoned.adj).argmax(1)[targets].tolist()
    assert [o.prediction for o in result.outcomes] == [GRAPH.class_names[label] for label in expected]
    assert any(o.prediction != o.clean_prediction for o in result.outcomes)


def test_proofs_hold_against_global_evasion_but_not_against_poison(store):
    evaded, poisoned = (
        global_run(store, "dice", "out-hop:epochs=15", stage=stage, budget=0.1).records()[0]
        for stage in ("evasion", "poisoning")
    )
    assert evaded["certified_accuracy"] == evaded["accuracy"]
    assert poisoned["certified_accuracy"] is None


@pytest.mark.parametrize("defense", ["distilled-out-hop", "distilled-mlp"])
def test_a_defense_that_no_move_disturbs_is_poisoned_through_the_gcn(store, defense):
    results = global_run(
        store, "pgd:steps=4", f"{defense}:epochs=15", stage="poisoning", budget=0.1, splits=1
    )
    assert results.cells[0].results[0].perturbations[0]
    assert "made against gcn" in " ".join(str(results).split())  # notes wrap at the terminal width


def test_a_threat_with_no_legal_move_is_skipped(store):
    [cell] = global_run(store, threat="link-spam:owned=3+4", target_ids=[3, 4, 5]).cells
    assert cell.status == "skipped" and "no move is legal" in cell.cause


def test_link_spam_owns_its_full_count_of_nodes_that_are_not_targets(store):
    [cell] = global_run(store, "dice", threat="link-spam:count=3", stage="poisoning", budget=0.1).cells
    for result in cell.results:
        owned = {u for u, _ in result.perturbations[0]}
        assert len(owned) == 3 and not owned & {outcome.target for outcome in result.outcomes}


@pytest.mark.parametrize("attack", ["pgd", "greedy"])
def test_transfer_goes_on_when_the_surrogate_gets_every_target_wrong(store, attack):
    options = {"mode": "transfer", "budget": [0.3, 0.6], "splits": 1}
    results = global_run(store, attack, "gcn", **options)
    assert results.records()[0]["accuracy"] == 0
    smaller, larger = results.cells[0].results[0].perturbations
    assert len(larger) > 1.5 * len(smaller)


def test_poisoning_is_ranked_by_the_worst_attack_and_not_by_auto(store, tmp_path, cli):
    global_run(store, ["auto", META], stage="poisoning", budget=0.02, splits=1)
    assert cli("leaderboard", "--store", store, "--out", tmp_path / "boards", "--no-published")[0] == 0
    [page] = (path.read_text() for path in (tmp_path / "boards").glob("*_*.md"))
    assert "the worst case of" in page and "Too few" not in page


def test_a_pairing_that_makes_no_sense_is_skipped_with_its_reason(store, performed):
    cells = global_run(store, ["nettack", "metattack"]).cells + small_run(store, "metattack").cells
    assert [cell.status for cell in cells] == ["skipped"] * 3
    assert [cell.cause.split("needs ")[1] for cell in cells] == [
        "--scope targeted",
        *["--stage poisoning"] * 2,
    ]
    assert {type(job).__name__ for job in performed} == {"Describe"}


def test_all_is_every_attack_that_applies(store):
    def attacks(**options):
        cells = small_run(store, "all", "mlp:epochs=2", flips=0, splits=1, targets=None, **options).cells
        assert {cell.status for cell in cells} == {"done"}
        return {cell.attack for cell in cells}

    targeted, evasion, poisoning = attacks(), attacks(scope="global"), attacks(stage="poisoning")
    assert targeted - evasion == {"fga", "nettack", "evolution"}
    assert poisoning - evasion == {"metattack"} and evasion < targeted


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stage": "poisoning", "setting": "inductive"}, "transductive"),
        ({"stage": "poisoning", "scope": "targeted"}, "--scope targeted"),
        ({"targets": 5}, "no --targets"),
        ({"budget": 5}, "from 0 to 1, such as 0.01,0.05,0.1"),
        ({"stage": "poisoning", "attack": "metattack:block=7"}, "block must be at least 8"),
        ({"certify": True}, "--certify"),
        ({"scope": "globl"}, "global"),
    ],
)
def test_conflicting_options_are_named(store, options, cause):
    with pytest.raises(robench.UsageError, match=cause):
        global_run(store, **options)


def test_a_cells_command_repeats_it_on_workers(store, tmp_path, cli):
    cells = global_run(store, META, BBRW, stage="poisoning", mode="transfer", budget=0.05).cells
    words = shlex.split(cells[0].command)[1:]
    assert cli(*words, "--store", tmp_path / "again", "--jobs", 2)[0] == 0
    assert measured(stored_cells(tmp_path / "again")) == measured(cells)


def test_the_attacked_graph_can_be_exported(store, cli):
    [cell] = global_run(store).cells
    status, out, _ = cli("export", "--store", store, "--format", "edges", "--split", 1, "--budget", 0.05)
    links, clean = set(map(tuple, pd.read_csv(io.StringIO(out)).values.tolist())), GRAPH.links.tolist()
    assert status == 0
    assert links ^ set(map(tuple, clean)) == set(map(tuple, cell.results[1].perturbations[1]))
    status, _, message = cli("explain", "--store", store)
    assert status == 2 and "global" in message


def test_each_kind_of_attack_has_its_own_board(store, tmp_path, cli):
    options = {"defense": [GCN, BBRW], "setting": "transductive", "budget": 0.1}
    small_run(store, **options)
    global_run(store, **options)
    global_run(store, ["random", "dice"], stage="poisoning", **options)
    out = tmp_path / "boards"
    assert cli("leaderboard", "--store", store, "--out", out, "--no-published")[0] == 0
    titles = [page.read_text().splitlines()[1] for page in out.glob("*_*.md")]
    assert sorted(("global" in title, "poisoning" in title) for title in titles) == [(0, 0), (0, 1), (1, 0)]
    assert not any("Not ranked" in page.read_text() for page in out.glob("*_*.md"))


def test_the_worst_of_two_global_attacks_is_one_of_them(store):
    tallies = [Tally.of(cell) for cell in global_run(store, ["random", "dice"], splits=1).cells]
    fewest = np.min([tally.standing.sum(1) for tally in tallies], axis=0)
    assert worst_case(tallies).sum(1).tolist() == fewest.tolist()
    assert (tallies[0].standing & tallies[1].standing).sum() < fewest.sum()
