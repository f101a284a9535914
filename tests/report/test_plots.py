import pytest
from made_cells import HOSTILE, made_cell

from robench.errors import UsageError
from robench.report import plots


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were saved."""
    figures, save = [], plots.save
    monkeypatch.setattr(plots, "save", lambda figure, path: (figures.append(figure), save(figure, path)))
    return figures


def test_sweep_draws_each_budget_in_order_of_value_with_baselines_level(drawn, tmp_path):
    lives = {"1": 1, "0": 2, "0.5": 4}
    cells = [made_cell(f"bbrw:hidden=8,beta={beta}", lives=[[life] * 20] * 2) for beta, life in lives.items()]
    cells += [
        made_cell("mlp", lives=[[4, 0] * 10] * 2),
        made_cell("bbrw:beta=2", status="failed", cause="no"),
    ]
    plots.plot_sweep(cells, "beta", tmp_path / "beta.png")
    clean, quarter, _, whole = drawn[0].axes
    assert quarter.lines[0].get_xydata().tolist() == [[0, 100], [0.5, 100], [1, 0]]
    assert whole.lines[0].get_ydata().tolist() == [0, 100, 0]
    assert list(whole.lines[1].get_ydata()) == [50, 50] and list(clean.lines[1].get_ydata()) == [80, 80]
    assert [text.get_text().split()[0] for text in drawn[0].legends[0].texts] == ["bbrw:hidden=8", "mlp"]
    assert (tmp_path / "beta.png").read_bytes().startswith(b"\x89PNG")


def test_a_threats_sweep_is_one_curve_but_other_threats_get_their_own_panels(drawn, tmp_path):
    cells = [made_cell(threat=f"{name}:rate={rate}") for name in ("one", "two") for rate in (0, 1)]
    plots.plot_sweep(cells, "rate", tmp_path / "rate.svg")
    assert [len(axes.lines[0].get_xdata()) for axes in drawn[0].axes] == [2] * 8


def test_text_values_and_odd_names_are_drawn_as_text(drawn, tmp_path):
    cells = [made_cell(f"_$\\nope${HOSTILE}:loops={value}") for value in ("all", "dangling")]
    plots.plot_sweep(cells, "loops", tmp_path / "loops.pdf")
    assert [tick.get_text() for tick in drawn[0].axes[0].get_xticklabels()] == ["all", "dangling"]
    assert len(drawn[0].legends[0].texts) == 1


def test_a_sweep_that_cannot_be_drawn_says_why(tmp_path):
    cells = [made_cell("a:beta=1")]
    with pytest.raises(UsageError, match="varies 'alpha'"):
        plots.plot_sweep(cells, "alpha", tmp_path / "a.png")
    with pytest.raises(UsageError, match=r"\.png"):
        plots.plot_sweep(cells, "beta", tmp_path / "a.txt")
    with pytest.raises(UsageError, match="Cannot write"):
        plots.plot_sweep(cells, "beta", tmp_path / "missing" / "a.png")
