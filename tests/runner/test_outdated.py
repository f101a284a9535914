"""Results from before an edit never stand beside those from after it."""

import json
from dataclasses import replace

import pytest
from plugin_tools import EXAMPLES, own_registry  # noqa: F401
from runner.harness import DATA, GCN, small_run, stored_cells

from robench.data.load import load_dataset
from robench.report.leaderboard.entries import read_folder

EXAMPLE = EXAMPLES / "my_defense.py"
MINE = "edited:epochs=5"


@pytest.fixture
def shown(cli, store, tmp_path):
    """The defense and attack of each result, on which report, export and the board's entries must agree."""

    def read():
        status, _, err = cli("leaderboard", "--store", store, "--out", tmp_path / "board", "--no-published")
        assert status == 0
        entries = read_folder(tmp_path / "board" / "entries").values()
        pairs = {(tally.cell.defense, tally.cell.attack) for entry in entries for tally in entry}
        for command in ("report", "export"):
            rows = json.loads(cli(command, "--store", store, "--format", "json")[1])
            assert {(row["defense"], row["attack"]) for row in rows} == pairs
        return pairs, "left out" in err

    return read


def test_an_edit_sets_the_other_attacks_aside_until_it_is_undone(shown, store, tmp_path):
    plugin, source = tmp_path / "edited.py", EXAMPLE.read_text().replace("my-gcn", "edited")

    def run(text, attack):
        plugin.write_text(text)
        assert not small_run(store, attack, MINE, plugin=plugin, splits=1).failed
        return shown()

    assert run(source, ["random", "dice"]) == ({(MINE, "random"), (MINE, "dice")}, False)
    assert run(source.replace("64", "8"), "dice") == ({(MINE, "dice")}, True)
    assert run(source, "random") == ({(MINE, "random")}, True)
    assert run(source, "dice") == ({(MINE, "random"), (MINE, "dice")}, False)


def test_results_on_an_earlier_copy_of_the_data_are_set_aside_but_kept(shown, store):
    before, after = (replace(load_dataset(f"{DATA},seed={seed}"), name="mine") for seed in (0, 1))
    small_run(store, defense=[GCN, "mlp:epochs=5"], dataset=before, splits=1)
    assert len(shown()[0]) == 2
    small_run(store, dataset=after, splits=1)
    assert shown() == ({(GCN, "random")}, True)
    assert len(stored_cells(store)) == 3


def test_another_protocol_outdates_nothing(cli, shown, store):
    for options in ({}, {"seed": 1}, {"setting": "transductive"}, {"targets": 3}, {"target_ids": [4]}):
        small_run(store, splits=1, **options)
    assert shown() == ({(GCN, "random")}, False)
    rows = json.loads(cli("export", "--store", store, "--seed", 1, "--defense", "gcn:*")[1])
    assert {row["seed"] for row in rows} == {1}
