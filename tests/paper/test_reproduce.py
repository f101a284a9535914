import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from made_cells import HOSTILE, made_cell
from made_paper import failing, made_paper

from robench.cli.main import main
from robench.paper import folder
from robench.paper.links import count_links
from robench.paper.parts import PARTS
from robench.paper.runs import CORA, Run
from robench.runner.perform import Workbench

COMMITTED = Path(__file__).parents[2] / "leaderboards" / "paper"


@pytest.fixture
def cli(capsys):
    def call(*words):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, words)))
        return stopped.value.code, *capsys.readouterr()

    return call


def small(*names):
    return made_paper(lambda run: 0.5, names, quick=True)


def page(out):
    return (out / "README.md").read_text("utf-8")


@pytest.mark.skipif(not COMMITTED.exists(), reason="no reproduction is committed")
def test_the_committed_page_agrees_with_its_data():
    assert not folder.read(COMMITTED).quick
    assert not list(folder.outdated(COMMITTED))


def test_the_whole_page_sets_our_numbers_beside_the_papers(tmp_path):
    folder.add(tmp_path, made_paper(lambda run: 0 if run.attack == "auto" else 2))
    lines = page(tmp_path).splitlines()
    start = lines.index(next(line for line in lines if line.startswith("| elastic-gnn | paper")))
    paper, pgd, auto = (line.split(" | ") for line in lines[start : start + 3])
    assert paper[4:6] == ["86.0 ± 5.4", ""]
    assert (pgd[1][:3], auto[1], auto[5]) == ("PGD", "auto", "0.0 ± 0.0")
    assert pgd[5] == pgd[3]
    assert any(line.startswith("| Cora-ML: bbrw-soft-median &gt; mlp | +11.0 |") for line in lines)
    assert any(line.startswith("| locked budget: 100% &gt; 50% | +2.5 |") for line in lines)
    assert sum(line.startswith("| gcn-rw-out | PGD") for line in lines) == 2
    assert {path.stem for path in tmp_path.glob("*.png")} == {name for name in PARTS if "figure" in name}
    assert not folder.outdated(tmp_path)


def test_check_finds_an_edited_page_picture_or_number(tmp_path, cli):
    folder.add(tmp_path, small("figure-4"))
    assert cli("reproduce", "--check", "--out", tmp_path)[0] == 0
    (tmp_path / "README.md").write_text(page(tmp_path).replace("±", "+-"), "utf-8")
    status, _, messages = cli("reproduce", "--check", "--out", tmp_path)
    assert (status, "README.md" in messages, "figure-4.png" in messages) == (1, True, False)
    assert cli("reproduce", "--rebuild", "--out", tmp_path)[0] == 0
    assert cli("reproduce", "--check", "--out", tmp_path)[0] == 0

    other = made_paper(lambda run: 0.1, ["figure-4"], quick=True)
    (tmp_path / "results.json").write_text(other.dumps(folder.MARK))
    assert {path.name for path in folder.outdated(tmp_path)} == {"README.md", "figure-4.png"}


def test_parts_add_up_in_one_folder(tmp_path):
    folder.add(tmp_path, small("table-1"))
    folder.add(tmp_path, small("table-5"))
    assert [line[:10] for line in page(tmp_path).splitlines() if line.startswith("## Table")] == [
        "## Table 1",
        "## Table 5",
    ]
    assert "Not computed yet: `robench reproduce table-2 table-3 table-4 figure-2" in page(tmp_path)


def test_failed_cells_show_their_cause_as_text(tmp_path):
    data = small("table-5", "figure-2", "figure-4", "table-2")
    for run in data.cells:
        data = failing(data, run, HOSTILE)
    folder.add(tmp_path, data)
    assert "Failed: =&lt;script&gt;" in page(tmp_path)
    assert "<script>" not in page(tmp_path)


def test_an_adaptive_search_that_transfer_beats_is_flagged(tmp_path):
    weak = Run(CORA, "appnp")
    folder.add(tmp_path, made_paper(lambda run: 0.8 if run == weak else 0.3, ["table-2"]))
    assert "| appnp | PGD \\[1\\] |" in page(tmp_path)
    assert "Unreliable: transfer beats" in page(tmp_path)


def test_links_are_counted_by_kind():
    cell = made_cell(lives=[[1]])
    flips = [["far", "n0"], ["near", "n0"], ["near", "far"], ["far", "near"]]
    outcomes = [replace(o, flips=flips[: int(4 * o.budget)]) for o in cell.results[0].outcomes]
    cell = replace(cell, results=[replace(cell.results[0], outcomes=outcomes)])
    assert count_links(cell, {"n0": {"near"}}) == [[1, 0, 0], [2, 0, 0], [2, 1, 1]]


@pytest.mark.parametrize(
    ("words", "files", "message"),
    [
        (["table1"], {}, "did you mean 'table-1'?"),
        (["table-1", "--check"], {}, "only one of"),
        (["--check"], {}, "There is no"),
        (["--quick"], {"README.md": "Mine."}, "was not written by robench reproduce"),
        (["--check"], {"results.json": "[1"}, "does not hold the results"),
        ([], {"results.json": small("figure-2").dumps(folder.MARK)}, "holds a quick run"),
        (["--check"], {"results.json": small("figure-2").dumps("").replace("[5,5]", "[5]")}, "do not match"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(tmp_path, cli, words, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    status, _, messages = cli("reproduce", *words, "--out", tmp_path, "--store", tmp_path / "store")
    assert (status, message in messages) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_leaderboards_leave_the_papers_folder_alone(tmp_path, cli, monkeypatch):
    folder.add(tmp_path / "paper", small("table-1"))
    entry = Path(__file__).parents[1] / "report" / "entry_format_1.json"
    (tmp_path / "entries").mkdir()
    (tmp_path / "entries" / "entry.json").write_bytes(entry.read_bytes())
    monkeypatch.chdir(tmp_path)  # away from any default store
    assert cli("leaderboard", "--out", tmp_path, "--no-published")[0] == 0
    assert cli("leaderboard", "--out", tmp_path, "--no-published", "--check")[0] == 0
    assert not folder.outdated(tmp_path / "paper")


def test_a_real_figure_resumes_and_its_commands_repeat_it(tmp_path, cli, monkeypatch):
    options = "--store", tmp_path, "--in-process", "--quiet"
    assert cli("reproduce", "figure-2", "--quick", *options)[0] == 0
    monkeypatch.setattr(Workbench, "perform", lambda *_: pytest.fail("a stored job ran again"))
    assert cli("reproduce", "figure-6", "--quick", *options)[0] == 0

    data = folder.read(tmp_path / "quick")
    assert data.parts == {"figure-2", "figure-6"}
    for run, cell in data.cells.items():
        assert (cell.tally.cell.defense, cell.tally.cell.mode) == (run.defense, run.mode)
        _, output, _ = cli(*shlex.split(cell.tally.cell.command)[1:], *options, "--format", "json")
        assert [row["accuracy"] for row in json.loads(output)] == cell.tally.standing.mean(axis=1).tolist()
    direct, indirect, _ = data.cells[Run(CORA, "gcn-rw-out")].links[-1]
    assert indirect > direct
