import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from made_cells import HOSTILE, made_cell, protocol
from markdown_it import MarkdownIt

from robench.errors import UsageError
from robench.report.export import render_outcomes
from robench.report.results import FORMATS, Results

SMALL = protocol(targets=4, budgets=(0.5, 1.0))
LIVES = [[0, 1, 2, 3], [3, 3, 3, 1]]


def test_records_hold_the_figures_worked_out_by_hand():
    half, whole = Results([made_cell(protocol=SMALL, lives=LIVES, defense_params={"beta": 0.7})]).records()
    assert (half["budget"], half["accuracy"], half["std"], half["mean_allowed"]) == (0.5, 5 / 8, 0.125, 2)
    assert (whole["budget"], whole["accuracy"], whole["std"], whole["mean_allowed"]) == (1.0, 0.5, 0.25, 4)
    assert (half["clean_accuracy"], half["target_accuracy"], half["targets"]) == (0.8, 7 / 8, 8)
    assert (half["fit_seconds"], half["attack_seconds"]) == (2, 3)
    assert half["ci_low"] < half["accuracy"] < half["ci_high"]
    assert half["certified_accuracy"] is None
    assert half["defense.beta"] == 0.7


def test_certified_accuracy_appears_only_with_a_proof():
    proven = Results([made_cell(protocol=SMALL, lives=LIVES, proven=True)])
    assert [record["certified_accuracy"] for record in proven.records()] == [3 / 8, 2 / 8]
    assert "certified" in str(proven)
    assert "certified" not in str(Results([made_cell()]))


def test_a_failed_cell_has_its_cause_and_no_figures():
    cells = [
        made_cell("broken", status="failed", cause="its logits are NaN"),
        made_cell("odd", status="skipped", cause="needs features"),
    ]
    results = Results(cells)
    assert results.failed == cells[:1]
    assert [(record["status"], record["accuracy"]) for record in results.records()[:3]] == [
        ("failed", None)
    ] * 3
    for format in FORMATS:
        assert "its logits are NaN" in results.render(format)
        assert "needs features" in results.render(format)
    assert "its logits are NaN" in results.render(by="degree")


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_heading_names_the_data_and_protocol_and_the_way_to_a_real_graph(format):
    real = Results([made_cell()]).render(format)
    assert all(part in real for part in ["cora-ml", "inductive", "per-class", "2 splits", "2.0 flips"])
    assert "generated" not in real
    assert "dataset cora-ml" in Results([made_cell(dataset="synthetic:nodes=99")]).render(format)


def test_threats_and_their_parameters_never_share_a_table():
    cells = [
        made_cell(threat="rdga"),
        made_cell("mlp", threat="rdga-partial", threat_params={"mask_rate": 0.0}),
        made_cell("gcn", threat="rdga-partial:mask_rate=0", threat_params={"mask_rate": 0}),
        made_cell("gcn", threat="rdga-partial", threat_params={"mask_rate": 0.5}),
    ]
    assert Results(cells).render("latex").count(r"\begin{tabular}") == 3


@pytest.mark.parametrize("width", [60, 80, 120])
def test_table_fits_the_terminal_and_loses_no_budget(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    rules = protocol(budgets=tuple(range(1, 13)), budget_kind="flips")
    cells = [
        made_cell("bbrw-soft-median:" + "beta=0.8," * 12, protocol=rules, flags=["gradients vanish"]),
        made_cell("x", protocol=rules, status="failed", cause="a long cause " * 30),
    ]
    table = str(Results(cells))
    assert max(map(len, table.splitlines())) <= width
    assert all(f" {count} flips" in table for count in range(2, 13))
    assert "gradients vanish" in table


def test_the_usual_table_is_in_one_piece_in_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    cell = made_cell("bbrw-soft-median", lives=[[4] * 20, [1] * 20], attack="rdga-partial")
    assert sum(line.count("50.0 ± 50.0") == 3 for line in str(Results([cell])).splitlines()) == 1


def test_latex_marks_best_and_second_among_defenses_under_one_attack():
    rules = protocol(splits=1, targets=4, budgets=(1.0,))
    lives = {"a": [2, 1, 1, 1], "b": [2, 2, 2, 1], "c": [2, 2, 1, 1]}
    cells = [made_cell(name, protocol=rules, lives=[row]) for name, row in lives.items()]
    latex = Results([*cells, made_cell("a", protocol=rules, lives=[[2] * 4], attack="random")]).render(
        "latex"
    )
    assert all(part in latex for part in [r"& 25.0 \\", r"\textbf{75.0}", r"\underline{50.0}", r"& 100.0 \\"])


def test_names_stay_text_in_every_format():
    results = Results([made_cell(HOSTILE, dataset=HOSTILE, notes=[HOSTILE])])
    page = MarkdownIt("commonmark").enable("table").render(results.render("markdown"))
    assert page.count("<td") == 7
    assert "&lt;script&gt;alert(1)&lt;/script&gt;|*a*_[red]_ &amp; $x$ \\input{y} `z`" in page
    assert not any(tag in page + results._repr_html_() for tag in ["<script", "<em", "<code"])
    assert r"\input" not in results.render("latex") and "$x$" not in results.render("latex")
    assert "\x1b" not in str(results) and "[red]" in str(results)
    assert next(csv.DictReader(io.StringIO(results.render("csv"))))["defense"] == "'" + HOSTILE
    assert json.loads(results.render("json"))[0]["defense"] == HOSTILE


def test_export_has_a_row_for_each_target_and_budget():
    cells = [made_cell(protocol=SMALL, lives=LIVES), made_cell("x", status="failed", cause="no")]
    rows = json.loads(render_outcomes(cells, "json"))
    assert rows == Results(cells).outcomes() and len(rows) == 16
    expected = {
        "split": 0,
        "target": "n1",
        "label": "a",
        "allowed": 2,
        "flips": [["far0", "n1"]],
        "margin": -1,
    }
    assert rows[1].items() >= expected.items()
    table = list(csv.DictReader(io.StringIO(render_outcomes(cells, "csv"))))
    assert [json.loads(row["flips"]) for row in table] == [row["flips"] for row in rows]
    assert json.loads(render_outcomes([], "json")) == []


def test_accuracy_by_degree_and_breaks_by_member():
    results = Results([made_cell(protocol=SMALL, lives=LIVES, member="greedy")])
    by_degree = [(r["degree"], r["budget"], r["targets"], r["accuracy"]) for r in results.records("degree")]
    assert by_degree == [("0-1", 0.5, 4, 0.5), ("0-1", 1, 4, 0.5), ("2-3", 0.5, 4, 0.75), ("2-3", 1, 4, 0.5)]
    (member,) = results.records("member")
    assert (member["member"], member["broken"], member["fewest_flips"]) == ("greedy", 3, 1)
    assert member["mean_flips"] == pytest.approx(4 / 3)
    assert "greedy" in results.render(by="member")


@pytest.mark.parametrize(
    ("rival", "flag"),
    [
        ({"attack": "random"}, "random beats"),
        ({"attack": "evolution:generations=5"}, "evolution beats"),
        ({"mode": "transfer"}, "transfer beats"),
    ],
)
def test_a_gradient_search_that_loses_by_more_than_noise_is_flagged(rival, flag):
    def flags(**changes):
        cells = [made_cell(strength=0.7), made_cell(**{"strength": 0.1} | rival | changes)]
        return [record["flags"] for record in Results(cells).records()[::3]]

    assert flags() == [f"{flag} the adaptive gradient search", ""]
    assert flags(strength=0.68) == flags(strength=0.9) == ["", ""]
    assert flags(threat="uga") == flags(defense="mlp") == flags(protocol=protocol(seed=1)) == ["", ""]


def test_comparison_pairs_targets_by_name_not_by_order():
    first = made_cell("a")
    shuffled = [replace(result, outcomes=result.outcomes[::-1]) for result in first.results[::-1]]
    records = Results([first, replace(first, defense="b", results=shuffled)]).compare("a", "b")
    assert [(r["ci_low"], r["ci_high"], r["p_value"]) for r in records] == [(0, 0, 1)] * 4


def test_comparison_finds_a_real_difference():
    results = Results([made_cell("a", 0.7), made_cell("b", 0.2), made_cell("c", protocol=protocol(seed=1))])
    mean = results.compare("a", "b")[-1]
    assert mean["budget"] is None and mean["holm_p_value"] < 0.001
    assert 0 < mean["ci_low"] < mean["difference"] == pytest.approx(mean["accuracy"] - mean["other_accuracy"])
    assert "<0.001" in results.render_comparison("a", "b")
    with pytest.raises(UsageError, match="same attack, threat and protocol"):
        results.compare("a", "c")
    with pytest.raises(UsageError, match="no results for 'd'"):
        results.compare("a", "d")


def test_unknown_format_or_view_is_a_usage_error():
    with pytest.raises(UsageError, match="markdown"):
        Results([]).render("xml")
    with pytest.raises(UsageError, match="degree"):
        Results([]).render(by="colour")
    with pytest.raises(UsageError, match="csv or json"):
        render_outcomes([], "table")


def test_frame_has_the_records():
    results = Results([made_cell()])
    assert results.to_frame()["accuracy"].tolist() == [record["accuracy"] for record in results.records()]


def test_tables_need_no_heavy_import():
    heavy = {"torch", "pandas", "matplotlib", "scipy"}
    code = f"import sys, robench.report.results; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_cell_left_out_of_the_table_still_raises_flags():
    results = Results([made_cell(strength=0.7)], unshown=[made_cell(strength=0.1, attack="random")])
    assert {(record["attack"], bool(record["flags"])) for record in results.records()} == {("rdga", True)}
