"""The commands' output, messages and exit status."""

import csv
import json
import subprocess
import sys
from functools import partial

import pytest
import torch
from plugin_tools import EXAMPLES, own_registry  # noqa: F401
from runner.harness import BBRW, DATA, GCN, small_run

from robench.core.registry import resolve
from robench.data.load import load_dataset
from robench.runner.jobs import Describe
from robench.runner.methods import resolve_attacks
from robench.runner.progress import TimeLeft
from robench.runner.store import FILE_NAME

RUN = ["run", "--attack", "rdga", "--defense", BBRW, "--dataset", DATA, "--splits", 1, "--in-process"]


def test_results_go_to_standard_output_and_the_rest_to_standard_error(cli, store):
    status, out, err = cli(*RUN, "--store", store, "--format", "json")
    assert status == 0
    assert [(row["budget"], row["status"], row["targets"]) for row in json.loads(out)] == [
        (budget, "done", 20) for budget in (0.25, 0.5, 1)
    ]
    assert "200 nodes" in err
    assert err.endswith("\n\n")


def test_help_imports_nothing_heavy():
    script = "import sys, robench.cli.main; print(sorted({'torch', 'numpy', 'pandas'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--defense gnc", "did you mean 'gcn'"),
        ("--defense gcn,mlp", "repeat --defense"),
        ("--defense mine.py", "--plugin"),
        ("--defense bbrw-gcn:bta=1", "did you mean 'beta'"),
        ("--defense bbrw-gcn:beta=2", "beta"),
        ("--attack rdga-partial:mask_rate=3", "between 0 and 1"),
        ("--attack rdga:threat=uga", "fixes threat"),
        ("--threat uga", "conflicts with --threat uga"),
        ("--threat rdga --threat uga", "conflicts with --threat uga"),
        ("--threat rdga:size=1", "no parameter 'size'"),
        ("--budget 0.5 --flips 1", "not both"),
        ("--budget half", "--budget takes numbers"),
        ("--budget -1", "--budget takes numbers"),
        ("--budget nan", "--budget takes numbers"),
        ("--flips 1.5", "whole number"),
        ("--max-flips 0", "--max-flips"),
        ("--splits 0", "--splits"),
        ("--targets 0", "--targets"),
        ("--target-ids nowhere.txt", "Cannot read the target ids"),
        ("--split per-class", "too small"),
        ("--split ration", "did you mean 'ratio'"),
        ("--setting online", "--setting"),
        ("--mode adaptive,transfr", "did you mean 'transfer'"),
        ("--format xml", "--format"),
        ("--jobs 0", "--jobs"),
        ("--timeout 0", "--timeout"),
        ("--timeout 5", "--in-process"),
        ("--device tpu", "--device"),
        (f"--device cuda:{torch.cuda.device_count()}", "is not available"),
        ("--device cuda:999", "is not available"),
        ("--device cuda:01", "--device must be"),
        ("--sweep beta", "--sweep takes"),
        ("--sweep beta=1:0:0.1", "--sweep takes"),
        ("--sweep beta=0:1:1e-9", "the most is"),
        ("--sweep bet=0,1", "did you mean 'beta'"),
        ("--sweep epochs=1,2", "cannot vary"),
        ("--plot beta.png", "needs --sweep"),
        ("--sweep beta=0,1 --plot beta.doc", ".png"),
        ("--sweep beta=0,1 --plot nowhere/beta.png", "folder does not exist"),
        ("--plugin nowhere.py", "is not a file"),
    ],
)
def test_bad_usage_gets_one_sentence_and_status_2(cli, store, words, message):
    status, out, err = cli(*RUN, "--store", store, "--quiet", *words.split())
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1
    assert not list(store.glob("weights/*"))


def test_a_message_shows_control_characters_and_markup_as_text(cli, store):
    err = cli(*RUN, "--store", store, "--target-ids", "[red]\x1b[2J")[2]
    assert "[red]\\x1b[2J" in err


def test_target_ids_come_from_a_file(cli, store, tmp_path):
    (tmp_path / "ids.txt").write_text("\ufeff7\r\n\r\n 3\r\n7\r\n", encoding="utf-8")
    assert cli(*RUN, "--store", store, "--target-ids", tmp_path / "ids.txt", "--flips", 1)[0] == 0
    assert [row["target"] for row in json.loads(cli("export", "--store", store)[1])] == [7, 3]


def test_all_attacks_are_the_fixed_three_and_the_other_searches():
    plain = {(attack.label, threat.label) for attack, threat in resolve_attacks(["all"], [])}
    assert {("uga", "uga"), ("rdga", "rdga"), ("rdga-partial", "rdga-partial"), ("random", "rdga")} <= plain
    assert ("pgd", "rdga") not in plain
    under = {
        (attack.label, threat.label)
        for attack, threat in resolve_attacks(["all"], [resolve("threat", "uga")])
    }
    assert {("pgd", "uga"), ("random", "uga")} <= under
    assert not {"uga", "rdga"} & {attack for attack, _ in under}


def test_export_filters_cells(cli, store):
    results = small_run(store, defense=[GCN, BBRW])
    assert json.loads(cli("export", "--store", store)[1]) == results.outcomes()
    rows = list(
        csv.DictReader(cli("export", "--store", store, "--format", "csv", "--defense", GCN)[1].splitlines())
    )
    assert [row["defense"] for row in rows] == [GCN] * (2 * 6 * 3)


def test_export_writes_an_attacked_graph(cli, store):
    rows = small_run(store, "uga", defense=[GCN, BBRW]).outcomes()
    row = next(row for row in rows if row["flips"] and row["budget"] == 1)
    words = ["export", "--store", store, "--format", "edges", "--target", row["target"]]
    status, _, err = cli(*words)
    assert (status, "choose a --defense" in err) == (2, True)
    header, *lines = csv.reader(
        cli(*words, "--defense", row["defense"], "--split", row["split"])[1].splitlines()
    )
    clean = set(map(tuple, load_dataset(DATA).graph.links.tolist()))
    assert header == ["source", "target"]
    assert {(int(u), int(v)) for u, v in lines} ^ clean == set(map(tuple, row["flips"]))


def test_export_does_not_create_a_missing_store(cli, store):
    status, _, err = cli("export", "--store", store)
    assert (status, "no store" in err, store.exists()) == (2, True, False)


def test_the_time_left_follows_from_the_jobs_done():
    jobs = [Describe(resolve("defense", "gcn")) for _ in range(5)]
    left = TimeLeft(jobs)
    assert left.seconds() is None
    left.finish(jobs[0], 2.0)
    left.finish(jobs[1], 4.0)
    left.finish(jobs[2], None)
    assert left.seconds() == 6.0


@pytest.fixture
def chatty(tmp_path):
    """The words of a run whose defense and data set come from a plugin, and print."""
    source = (EXAMPLES / "my_defense.py").read_text().replace("walk = ", "print('pass'); walk = ")
    source += f"robench.register_dataset('chatty')(lambda: print('data') or robench.load_dataset({DATA!r}))"
    (tmp_path / "chatty.py").write_text(source)
    methods = ["--attack", "rdga", "--defense", "my-gcn:epochs=20", "--dataset", "chatty"]
    return [*methods, "--plugin", tmp_path / "chatty.py"]


def test_what_a_plugin_prints_stays_out_of_the_results(cli, store, chatty):
    for command in (["run", "--splits", 1, "--in-process"], ["explain"]):
        status, out, err = cli(*command, *chatty, "--store", store, "--format", "json")
        assert status == 0
        assert json.loads(out)
        assert {"pass", "data"} <= set(err.split())


def test_explain_asks_for_the_plugin_that_the_run_used(cli, store):
    target = small_run(
        store, defense=partial(resolve("defense", "gcn").load(), hidden=4), splits=1
    ).outcomes()[0]
    status, _, err = cli("explain", "--store", store, "--target", target["target"])
    assert (status, "with --plugin" in err) == (2, True)


def test_reading_an_emptied_store_neither_passes_nor_writes(cli, store):
    store.mkdir()
    (store / FILE_NAME).touch()
    status, _, err = cli("export", "--store", store)
    assert (status, "no store" in err, (store / FILE_NAME).read_bytes()) == (2, True, b"")


def test_export_names_the_cells_that_have_no_rows(cli, store):
    small_run(store, defense="gcn:lr=1e30", splits=1)
    _, out, err = cli("export", "--store", store)
    assert json.loads(out) == []
    assert "gcn:lr=1e30 has no rows (failed)" in err
