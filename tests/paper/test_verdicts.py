import numpy as np
import pytest
from made_paper import failing, made_measurement, made_paper

from robench.paper.evidence import Accuracy, BestOf, Comparison, Finding, verdict, weigh
from robench.paper.masks import READINGS
from robench.paper.measurements import Measurements
from robench.paper.page import judge
from robench.paper.parts import runs_of
from robench.paper.runs import AUTO, CORA, PGD, Run

A, B = Run(CORA, "a"), Run(CORA, "b")


def as_claimed(run):
    if run.budgets == (0.5,):
        return 0.6 if run.threat == "rdga" else 0.3
    if "rw-out" in run.defense and run.mode == "transfer":
        return 2
    if "bbrw" in run.defense:
        return 0.9 if float(run.defense.partition("beta=")[2] or 0.7) > 0.5 else 0.3
    return 0.6 if run.defense == "mlp" else 0.2


def reversed_claims(run):
    return 0.3 if run.threat == "uga" else max(1.1 - as_claimed(run), 0.2)


def test_each_verdict_follows_the_results_of_its_own_attack():
    data = made_paper(lambda run: (as_claimed if run.attack == PGD else reversed_claims)(run))
    verdicts = [[text.split(" (")[0] for text in item.verdicts] for item in judge(data)]
    assert (
        verdicts
        == [["supported", "contradicted"]] * 4 + [["supported", "-"]] + [["supported", "contradicted"]] * 2
    )


def pair(first, second, quick=False, same=False):
    cells = [made_measurement(run, 0, quick, lives=lives) for run, lives in ((A, first), (B, second))]
    return weigh([Comparison("", Accuracy(A), Accuracy(B), same)], Measurements(quick).adding(cells), PGD)[0]


def lives(standing, splits=10, targets=20):
    """The first `standing` targets, dealt out among the splits, survive; the rest fall at once."""
    return np.where(np.arange(splits * targets) < standing, 4, 1).reshape(targets, splits).T.tolist()


@pytest.mark.parametrize(
    ("first", "second", "same", "outcome"),
    [
        (103, 100, False, "open"),
        (130, 100, False, "for"),
        (100, 130, False, "against"),
        (102, 100, True, "for"),
        (130, 100, True, "against"),
    ],
)
def test_a_lead_counts_only_beyond_noise(first, second, same, outcome):
    finding = pair(lives(first), lives(second), same=same)
    assert finding.outcome == outcome
    assert finding.difference == pytest.approx((first - second) / 200)


def test_agreement_on_a_few_targets_does_not_show_sameness():
    assert pair(lives(5, 2, 5), lives(5, 2, 5), quick=True, same=True).outcome == "open"


def test_a_split_has_no_say_in_the_beta_that_it_is_scored_at():
    lucky, unlucky = [4] * 5, [1] * 5
    data = Measurements(True).adding(
        [
            made_measurement(A, 0, True, lives=[lucky, unlucky]),
            made_measurement(B, 0, True, lives=[unlucky, lucky]),
        ]
    )
    assert not BestOf([A, B]).counts(data, PGD).any()


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("for open", "partly supported (1 for, 1 open)"),
        ("for for against", "mixed (2 for, 1 against)"),
        ("open against", "contradicted (1 against, 1 open)"),
        ("open", "inconclusive (1 open)"),
    ],
)
def test_verdicts_count_their_evidence(outcomes, expected):
    assert verdict([Finding(0, 0, 0, 1, outcome) for outcome in outcomes.split()]) == expected


def test_a_claim_with_a_failed_cell_is_not_judged():
    data = failing(
        made_paper(as_claimed, ["table-1"]), Run(CORA, "gcn", AUTO, "uga", "transfer"), "no memory"
    )
    assert judge(data)[-1].verdicts == ["supported (2 for)", "not measured"]


def test_auto_attacks_only_the_beta_that_pgd_picked():
    def strength(run):
        return 0.7 if ("beta=0.9" if run.threat == "rdga" else "beta=0.6") in run.defense else 0.4

    data = made_paper(strength, ["table-5"])
    attacked = {
        (run.defense, run.threat) for run in data.cells if run.attack == AUTO and "bbrw" in run.defense
    }
    assert [READINGS[1].best_beta(rate, data) for rate in (0.5, 1.0)] == [0.6, 0.9]
    assert len(attacked) == 11
    assert ("bbrw-soft-median:beta=0.9", "rdga") in attacked
    assert ("bbrw-soft-median:beta=0.6", "rdga-partial:mask_rate=0,out_share=0.3") in attacked
    assert ("bbrw-soft-median:beta=0.6", "rdga-partial:mask_rate=0.7") in attacked


def test_figures_use_pgd_alone_and_share_the_tables_cells():
    data = Measurements(False)
    assert {run.attack for run in runs_of([f"figure-{n}" for n in range(2, 7)], data)} == {PGD}
    assert set(runs_of(["figure-2", "figure-6"], data)) <= set(runs_of(["table-2"], data))
