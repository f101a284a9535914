"""report, explain and leaderboard on a real store."""

import json
import shlex

import pytest

from robench.cli.main import main
from robench.report.explanation import kind_of
from robench.report.leaderboard import site
from robench.report.leaderboard.unranked import unranked

GRAPH = "--dataset synthetic:nodes=300 --splits 2 --targets 6"
QUIETLY = "--in-process --quiet"
GCN, BBRW = "gcn:epochs=30", "bbrw-gcn:epochs=30"


def exit_status(words):
    with pytest.raises(SystemExit) as ended:
        main(shlex.split(words))
    return ended.value.code


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "store"
    methods = f"--attack rdga --attack uga --attack random --defense {GCN} --defense {BBRW}"
    assert exit_status(f"run {methods} {GRAPH} --store {folder} {QUIETLY}") == 0
    return folder


@pytest.fixture
def robench(store, capsys, tmp_path, monkeypatch):
    """Runs a command on the store, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(site, "published_folder", lambda: tmp_path / "none")

    def run(words, status=0, with_store=True):
        capsys.readouterr()
        assert exit_status(words + f" --store {store}" * with_store) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_report_filters_and_agrees_with_export(robench):
    records = json.loads(robench("report --defense 'gcn:*' --attack rdga --splits 2 --format json"))
    rows = json.loads(robench(f"export --defense {GCN} --attack rdga"))
    assert [record["budget"] for record in records] == [0.25, 0.5, 1]
    for record in records:
        right = [row["prediction"] == row["label"] for row in rows if row["budget"] == record["budget"]]
        assert record["accuracy"] == sum(right) / len(right)
    assert "Holm p" in robench(f"report --compare {GCN} {BBRW}")
    assert "by the target's degree" in robench("report --by degree")


def test_report_draws_a_stored_sweep(robench, tmp_path):
    robench("report --attack rdga --sweep epochs --plot sweep.svg")
    assert "<svg" in (tmp_path / "sweep.svg").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report --defense nope", "nope"),
        ("report --seed 5", "--seed 5"),
        ("report --format xml", "xml"),
        ("report --plot a.png", "--sweep"),
        ("report --compare a b --by degree", "--by"),
        ("explain", "--defense"),
        (f"explain --defense {GCN} --attack rdga --target nope", "nope"),
        (f"explain --defense {GCN} --attack rdga --plot a.txt", ".png"),
    ],
)
def test_bad_usage_gets_one_sentence(robench, words, cause):
    (line,) = robench(words, status=2).splitlines()
    assert cause in line


@pytest.mark.parametrize("attack", ["rdga", "uga"])
def test_explain_walks_from_the_clean_margin_to_the_stored_one(robench, tmp_path, attack):
    cell = f"--defense {BBRW} --attack {attack}"
    row = max(json.loads(robench(f"export {cell}")), key=lambda row: row["spent"])
    which = f"--target {row['target']} --split {row['split']} --budget {row['budget']}"
    story = json.loads(robench(f"explain {cell} {which} --format json --plot target.png"))
    assert len(story["steps"]) == row["spent"] > 1
    assert [link for step in story["steps"] for link in step["links"]] == row["flips"]
    assert story["clean_margin"] > 0
    assert story["steps"][-1]["margin"] == pytest.approx(row["margin"], abs=1e-4)
    assert (tmp_path / "target.png").read_bytes().startswith(b"\x89PNG")


def test_explain_takes_a_broken_target_by_default(robench):
    words = " ".join(robench(f"explain --defense {GCN} --attack rdga").split())
    assert "is taken for class" in words and "Flips by kind" in words


@pytest.mark.parametrize(
    ("links", "kind"),
    [
        ([("x", "t")], "direct in-link"),
        ([("t", "x")], "direct out-link"),
        ([("x", "t"), ("t", "x")], "direct, both ways"),
        ([("n", "x")], "neighbour's out-link"),
        ([("x", "n")], "other"),
    ],
)
def test_kinds_of_flip(links, kind):
    assert kind_of(links, "t", {"t", "n"}) == kind


def test_leaderboard_check_fails_when_a_page_is_edited(robench, tmp_path):
    assert robench("leaderboard").count("2 ranked") == 2
    assert "agree" in robench("leaderboard --check", with_store=False)
    with (tmp_path / "leaderboards/README.md").open("a") as page:
        page.write("edited")
    assert "README.md" in robench("leaderboard --check", status=1, with_store=False)
    assert "no entries" in robench("leaderboard --out empty", status=2, with_store=False)
    assert "README.md" in robench("leaderboard --out leaderboards/README.md", status=2)


def test_leaderboard_prints_the_places_of_the_defenses_in_the_store(robench, tmp_path):
    printed = robench("leaderboard").splitlines()
    ranking = site.Site.plan(tmp_path / "leaderboards").pages[0].main_sections[0].rows
    assert printed[1:3] == [f"  {rank}. {name}, {figure.split()[0]}%" for rank, name, figure, *_ in ranking]
    assert "%" not in robench("leaderboard", with_store=False)


def test_the_command_given_to_an_unranked_defense_ranks_it(robench, tmp_path):
    robench("leaderboard")
    few = GRAPH.replace("--targets 6", "--targets 2")
    robench(f"run --attack random --defense mlp:epochs=5 {few} {QUIETLY}", with_store=False)
    assert "2 ranked, 1 listed apart" in robench("leaderboard", with_store=False)
    (entry,) = unranked(site.Site.plan(tmp_path / "leaderboards").pages[0].board)
    for command in entry.commands:
        robench(f"{command.removeprefix('robench')} {QUIETLY}", with_store=False)
    assert "3 ranked\n" in robench("leaderboard", with_store=False)
