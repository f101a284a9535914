import json
import re
from pathlib import Path

import pytest
from made_cells import HOSTILE, made_cell, protocol
from markdown_it import MarkdownIt

from robench.errors import UsageError
from robench.report.leaderboard import entries
from robench.report.leaderboard.board import make_boards
from robench.report.leaderboard.ranking_plot import RankingPlot
from robench.report.leaderboard.site import Site, published_folder
from robench.report.leaderboard.unranked import unranked
from robench.report.tally import Tally

FIXTURE = Path(__file__).with_name("entry_format_1.json")
UNLOCKED = {"threat": "rdga-partial:mask_rate=0", "threat_params": {"mask_rate": 0.0, "out_share": 1.0}}


def auto(defense, strength=0.5, **fields):
    return made_cell(defense, strength, **{"attack": "auto", "attack_version": 1} | fields)


def board_of(*cells):
    (board,) = make_boards([Tally.of(cell) for cell in cells])
    return board


def order(board):
    return [(rank, contender.name) for rank, contender in board.ranking()]


def tables(*cells):
    """The first board's sections by title, as a dict a row."""
    page = Site.plan(Path("no-such-folder"), cells).pages[0]
    return {s.title: [dict(zip(s.header, row, strict=True)) for row in s.rows] for s in page.main_sections}


@pytest.fixture
def quick_plots(monkeypatch):
    monkeypatch.setattr(RankingPlot, "png", lambda plot, mark: f"{mark} {plot.digest}".encode())


def test_auto_ranks_even_where_another_attack_says_otherwise():
    board = board_of(auto("a", 0.3), auto("b", 0.6), auto("c", 0.6), made_cell("b", 0.0), made_cell("a", 0.9))
    assert order(board) == [(1, "b"), (1, "c"), (3, "a")]
    assert board.ranked_by == "auto v1"


def test_without_auto_the_worst_case_of_shared_attacks_ranks_target_by_target():
    rules = protocol(splits=1, targets=4, budgets=(1.0,))
    lives = {
        ("a", "rdga"): [2, 2, 2, 1],
        ("a", "fga"): [1, 1, 2, 2],
        ("b", "rdga"): [2, 2, 1, 1],
        ("b", "fga"): [2, 2, 1, 1],
        ("b", "dice"): [1, 1, 1, 1],
    }
    cells = [
        made_cell(name, attack=attack, protocol=rules, lives=[row]) for (name, attack), row in lives.items()
    ]
    (page,) = Site.plan(Path("no-such-folder"), cells).pages
    assert [(c.name, c.standing.mean()) for _, c in page.board.ranking()] == [("b", 0.5), ("a", 0.25)]
    assert "worst case of fga, rdga" in page.introduction and "a stronger attack may" in page.introduction


def test_a_weak_attack_is_not_called_the_most_harmful():
    rules = protocol(splits=1, targets=4, budgets=(1.0,))
    strong = auto("a", protocol=rules, lives=[[1, 1, 1, 1]])
    for lives, named in ([1, 2, 2, 2], False), ([1, 1, 1, 2], True):
        [details] = tables(strong, made_cell("a", attack="dice", protocol=rules, lives=[lives]))["Details"]
        assert (details["most harmful attack"] == "dice") is named


def test_one_odd_entry_does_not_take_over_a_board():
    usual = [made_cell(name, s, attack=a) for name in "abcd" for a, s in [("rdga", 0.3), ("random", 0.8)]]
    for odd in (made_cell("x", attack="random"), auto("x"), made_cell("x", protocol=protocol(splits=10))):
        board = board_of(*usual, odd)
        assert len(board.contenders) == 4 and board.ranked_by == "the worst case of rdga, random"
        assert [entry.name for entry in unranked(board)] == ["x"]


def test_the_large_sample_ranks_and_the_small_one_fills_the_matrix():
    large = protocol(splits=3, targets=50)
    cells = [auto(name, protocol=large) for name in "ab"] + [
        auto("c", protocol=large, status="failed", cause="x")
    ]
    cells += [made_cell(name, attack=attack) for name in "abc" for attack in ("auto", "dice")]
    (page,) = Site.plan(Path("no-such-folder"), cells).pages
    assert page.board.protocol == large
    (matrix,) = [section for section in page.main_sections if section.title.startswith("Each attack")]
    assert "2 splits × 20" in matrix.text and len(matrix.rows) == 3


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"protocol": protocol(targets=5)}, "targets = 5 instead of 20"),
        ({"protocol": protocol(budgets=(0.1,))}, "budgets = (0.1,)"),
        ({"protocol": protocol(data_digest="other")}, "another copy of the data"),
        ({"attack": "rdga"}, "no adaptive auto"),
        ({"mode": "transfer"}, "no adaptive auto"),
        ({"attack_version": 0}, "version 0 of auto, not 1"),
        ({"status": "failed", "cause": "out of memory"}, "auto failed: out of memory"),
    ],
)
def test_an_unlike_entry_is_listed_apart_with_the_command_that_completes_it(changes, reason):
    command = "robench run --attack x --defense mine --splits 7 --plugin 'my file.py'"
    board = board_of(auto("a"), auto("b"), auto("mine", command=command, **changes))
    (entry,) = unranked(board)
    assert [name for _, name in order(board)] == ["a", "b"]
    assert reason in entry.reason
    ranked_run = "robench run --attack auto --mode adaptive --splits 2 --targets 20"
    assert entry.commands == [f"{ranked_run} --defense mine --plugin 'my file.py'"]


def test_data_sets_threats_and_settings_get_boards_of_their_own():
    others = [
        {"dataset": "citeseer"},
        {"threat": "uga"},
        UNLOCKED,
        {"protocol": protocol(setting="transductive")},
    ]
    boards = make_boards([Tally.of(auto("a", **changes)) for changes in [{}, *others]])
    assert len({board.slug for board in boards}) == 5


def test_ties_are_the_ranks_that_the_paired_test_cannot_separate():
    strengths = {"a": 0.7, "b": 0.68, "c": 0.66, "mlp": 0.1}
    ranking = tables(*(auto(name, strength) for name, strength in strengths.items()))["Ranking"]
    assert [row["ties"] for row in ranking] == ["2–3", "1, 3", "1–2", "-"]


def test_columns_agree_with_the_cells():
    rules = protocol(splits=1, targets=4, budgets=(0.5, 1.0))

    def cell(lives, **fields):
        return auto("gcn", protocol=rules, lives=[lives], labels=["tuned"], **fields)

    found = tables(
        cell([3, 3, 2, 1], proven=True, flags=["gradients vanish"]),
        cell([3, 3, 3, 2], mode="transfer"),
        cell([3, 3, 2, 2], attack="greedy", attack_version=None),
        cell([3, 3, 3, 3], attack="dice", attack_version=None),
        cell([2, 1, 1, 1], **UNLOCKED),
        auto("gcn", protocol=rules, attack="fga", status="failed", cause="no memory"),
    )
    (row,), (details,) = found["Ranking"], found["Details"]
    assert [row[key].split()[0] for key in list(row)[2:]] == [
        "62.5",
        "-",
        "12.5",
        "37.5",
        "100.0",
        "75.0",
        "50.0",
    ]
    assert row["defense"] == "gcn [1]"
    assert (details["transfer gap"], details["most harmful attack"], details["tuned"]) == (
        "+25.0",
        "greedy",
        "yes",
    )
    (matrix,) = found["Each attack on each defense: adaptive"]
    assert list(matrix.values()) == ["gcn", "62.5 [1]", "75.0", "100.0", "failed [2]"]
    attacks = [(row["attack"], row["behind"]) for row in found["Attacks, strongest first"]]
    assert attacks == [
        ("auto v1", "0.0"),
        ("greedy", "12.5"),
        ("auto v1 (transfer)", "25.0"),
        ("dice", "37.5"),
    ]
    assert found["Failed cells"][0]["cause"] == "no memory"


def test_results_for_other_settings_of_a_defense_are_not_shown_as_its_own():
    found = tables(
        auto("a"), auto("a", defense_params={"lr": 1}, **UNLOCKED), made_cell("a", defense_params={"lr": 1})
    )
    assert found["Ranking"][0]["unlocked"] == "-"
    assert list(found["Each attack on each defense: adaptive"][0]) == ["defense", "auto v1"]


def test_a_board_of_failures_still_gives_their_causes(tmp_path):
    Site.plan(tmp_path, [auto("a", status="failed", cause="no memory")]).write()
    assert all(
        "no memory" in (tmp_path / f"cora-ml_rdga_inductive.{kind}").read_text() for kind in ("md", "html")
    )


def test_adding_a_defense_writes_one_entry_and_ranks_it_among_the_published(tmp_path, quick_plots):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    Site.plan(theirs, [auto("gcn", 0.2), auto("mlp", 0.6), auto("gcn", dataset="citeseer")]).write()
    site = Site.plan(ours, [auto("mine", 0.4)], theirs / "entries")
    site.write()
    assert [order(page.board) for page in site.pages] == [[(1, "mlp"), (2, "mine"), (3, "gcn")]]
    assert [path.name for path in (ours / "entries").iterdir()] == ["cora-ml_mine.json"]
    assert "mlp ◄ the MLP line" in (ours / "cora-ml_rdga_inductive.md").read_text()
    assert len(Site.plan(tmp_path / "empty", [], theirs / "entries").pages) == 2


def test_an_entry_grows_and_a_failure_never_replaces_its_result(tmp_path, quick_plots):
    for cell in (auto("a", 0.1), made_cell("a"), auto("a", 0.7), auto("a", status="failed", cause="x")):
        Site.plan(tmp_path, [cell]).write()
    (tallies,) = entries.read_folder(tmp_path / "entries").values()
    assert [tally.bits for tally in tallies] == [Tally.of(auto("a", 0.7)).bits, Tally.of(made_cell("a")).bits]


def test_check_finds_every_disagreement_and_a_rebuild_mends_it(tmp_path, quick_plots):
    cells = [
        auto("a"),
        auto("b", 0.2),
        auto("c", threat="uga", protocol=protocol(budgets=(1, 2), budget_kind="flips")),
    ]
    Site.plan(tmp_path, cells).write()
    assert Site.plan(tmp_path).outdated() == Site.plan(tmp_path, cells).outdated() == []
    page = tmp_path / "cora-ml_rdga_inductive.md"
    page.write_text(page.read_text().replace("| 1 |", "| 9 |"))
    assert Site.plan(tmp_path).outdated() == [page]
    for name in "bc":
        (tmp_path / "entries" / f"cora-ml_{name}.json").unlink()
    site = Site.plan(tmp_path)
    assert page.with_suffix(".png") in site.outdated() and len(site.leftovers()) == 3
    site.write()
    assert site.outdated() == site.leftovers() == []


def test_a_users_own_files_are_never_replaced_or_removed(tmp_path, quick_plots):
    for name in ("README.md", "my_notes.md"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="not written by robench"):
        Site.plan(tmp_path, [auto("a")]).write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]
    (tmp_path / "README.md").unlink()
    Site.plan(tmp_path, [auto("a")]).write()
    assert (tmp_path / "my_notes.md").exists()


def test_names_stay_text_and_files_stay_inside_the_folder(tmp_path):
    words = {"dataset": "../" + HOSTILE, "description": HOSTILE, "command": "robench run '```'"}
    cells = [auto(HOSTILE, flags=[HOSTILE], **words), auto("A", **words), auto("a", **words)]
    Site.plan(tmp_path / "out", [*cells, auto("# x", status="failed", cause=HOSTILE, **words)]).write()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({path.name.lower() for path in (tmp_path / "out/entries").iterdir()}) == 4
    for page in (tmp_path / "out").glob("*.md"):
        html = MarkdownIt("commonmark").enable("table").render(page.read_text())
        assert not re.search("<script|<em|\x1b", html) and "&lt;script&gt;" in html
    assert Site.plan(tmp_path / "out").outdated() == []


def test_the_fixture_of_format_1_opens_whole():
    done, failed = entries.loads(FIXTURE.read_bytes(), FIXTURE)
    assert done.correct.sum(axis=1).tolist() == [7, 5, 4]
    assert (done.certified, done.breaks, done.flags) == (
        [0.375, 0.25],
        {"pgd": (3, 4, 1)},
        ["gradients vanish"],
    )
    assert (done.cell.defense_params, done.cell.environment["commit"]) == ({"beta": 0.7}, "0123456789ab")
    assert done.cell.protocol == protocol(targets=4, budgets=(0.5, 1.0))
    assert (failed.cell.status, failed.cell.cause) == ("failed", "it ran out of memory")
    assert entries.loads(entries.dumps([done, failed]), "") == [done, failed]


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(UsageError, match=r"new\.json .* format 2"):
        entries.loads('{"format": 2, "anything": []}', "new.json")


@pytest.mark.parametrize(
    "damage",
    [
        {"bits": "AA=="},
        {"bits": "?"},
        {"allowed": []},
        {"status": "won"},
        {"sizes": [0]},
        {"command": "a 'b"},
    ],
)
def test_a_damaged_cell_names_its_file(damage):
    entry = json.loads(FIXTURE.read_text())
    entry["runs"][0]["cells"][0] |= damage
    with pytest.raises(UsageError, match=r"^bad\.json is not a leaderboard entry"):
        entries.loads(json.dumps(entry), "bad.json")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff\xfe\x00", b'{"format": 1}', FIXTURE.read_bytes()[:200]]
)
def test_a_file_that_is_no_entry_is_named(content):
    with pytest.raises(UsageError, match=r"^bad\.json is not a leaderboard entry"):
        entries.loads(content, "bad.json")


def test_a_thousand_targets_fit_in_a_few_kilobytes():
    tally = Tally.of(auto("a", protocol=protocol(splits=10, targets=100)))
    assert len(entries.dumps([tally])) < 4500
    assert (entries.loads(entries.dumps([tally]), "")[0].correct == tally.correct).all()


def test_the_published_entries_are_the_repositorys_own():
    assert published_folder().resolve() == Path(__file__).parents[2].resolve() / "leaderboards" / "entries"
