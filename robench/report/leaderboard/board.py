"""Which defenses a board ranks, by what, and in which order."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from robench.arrays import Bools, Floats
from robench.core.records import Game, Protocol
from robench.report import wording
from robench.report.leaderboard.entries import slug
from robench.report.reliability import GRADIENT_SEARCHES, with_cross_flags
from robench.report.statistics import holm, paired_p_value
from robench.report.tally import Tally, base_name, grouped, worst_case

RANKING_ATTACK = "auto"
UNLOCKED_THREAT = "rdga-partial:mask_rate=0"
MEAN = slice(None)
"""A span selects budgets to average over. This one selects them all."""


class Probe(NamedTuple):
    """An attack as it was run. Only results of equal probes are compared."""

    attack: str
    mode: str
    version: int | None

    @classmethod
    def of(cls, tally: Tally) -> Probe:
        return cls(tally.cell.attack, tally.cell.mode, tally.cell.attack_version)

    def __str__(self) -> str:
        version = "" if self.version is None else f" v{self.version}"
        return self.attack + version + f" ({self.mode})" * (self.mode != "adaptive")


@dataclass(frozen=True, eq=False)
class Contender:
    """A ranked defense. `basis` holds the results that rank it, `related` all those of the same model."""

    basis: list[Tally]
    related: list[Tally]

    @property
    def first(self) -> Tally:
        return self.basis[0]

    @property
    def name(self) -> str:
        return self.first.cell.defense

    @property
    def is_mlp(self) -> bool:
        return self.name == "mlp"

    @cached_property
    def standing(self) -> Bools:
        return worst_case(self.basis)

    def shares(self, span: slice) -> Floats:
        """For each target, the share of these budgets at which it stands."""
        return self.standing[span].mean(axis=0)

    def accuracy(self, span: slice) -> float:
        return float(self.standing[span].mean())


class Duel(NamedTuple):
    """The targets on which one defense outlasts another, the reverse, and Holm's p over the whole board."""

    wins: int
    losses: int
    p_value: float


@dataclass(frozen=True, eq=False)
class Board:
    """Every tally of one data set, threat, setting, scope and stage."""

    tallies: list[Tally]

    @property
    def dataset(self) -> str:
        return self.tallies[0].cell.dataset

    @property
    def threat(self) -> str:
        return self.tallies[0].threat

    @property
    def setting(self) -> str:
        return self.tallies[0].cell.protocol.setting

    @property
    def title(self) -> str:
        game = wording.describe_game(self.tallies[0].cell.protocol)
        return ", ".join([f"{self.dataset} under {self.threat}", *game, self.setting])

    @property
    def slug(self) -> str:
        game = self.tallies[0].cell.protocol.game
        return slug(self.dataset, self.threat, self.setting, *[game] * (game != "targeted"))

    @property
    def is_unlocked(self) -> bool:
        params = self.tallies[0].cell.threat_params
        return (
            base_name(self.threat) == base_name(UNLOCKED_THREAT)
            and params.get("mask_rate") == 0
            and params.get("out_share", 1) == 1
        )

    @cached_property
    def contenders(self) -> list[Contender]:
        """The defenses with the anchor's result. Without `auto`, every attack they all share counts."""
        if not (anchor := _anchor(self.tallies)):
            return []
        by_model = grouped(self.tallies, lambda tally: tally.model)
        options = [
            {
                Probe.of(other): other
                for other in by_model[tally.model]
                if other.done and other.arena == tally.arena
            }
            for tally in anchor
        ]
        probes = [Probe.of(anchor[0])]
        if not _is_ranking_attack(anchor[0]):
            probes = [probe for probe in options[0] if all(probe in option for option in options)]
        return [
            Contender([option[probe] for probe in probes], by_model[tally.model])
            for tally, option in zip(anchor, options, strict=True)
        ]

    @property
    def basis(self) -> list[Tally]:
        """One defense's ranking results, as an example of what each must have. Empty if none is ranked."""
        return self.contenders[0].basis if self.contenders else []

    @property
    def protocol(self) -> Protocol:
        return (self.basis or self.tallies)[0].cell.protocol

    @property
    def ranked_by_auto(self) -> bool:
        return len(self.basis) == 1 and _is_ranking_attack(self.basis[0])

    @property
    def ranked_by(self) -> str:
        probes = ", ".join(str(Probe.of(tally)) for tally in self.basis)
        return probes if len(self.basis) == 1 else f"the worst case of {probes}"

    @property
    def spans(self) -> dict[str, slice]:
        """The choices of budget, by name. The first is the one that ranks."""
        names = wording.budget_names(self.protocol)
        single = {name: slice(index, index + 1) for index, name in enumerate(names)}
        return {"mean": MEAN} | single if len(names) > 1 else {names[0]: MEAN}

    def ranking(self, span: slice = MEAN) -> list[tuple[int, Contender]]:
        """Best first. Equal accuracies share a rank."""
        ordered = sorted(self.contenders, key=lambda contender: (-contender.accuracy(span), contender.name))
        scores = [contender.accuracy(span) for contender in ordered]
        return [
            (scores.index(score) + 1, contender) for score, contender in zip(scores, ordered, strict=True)
        ]

    def duels(self, span: slice = MEAN) -> dict[tuple[str, str], Duel]:
        """The paired test of every two ranked defenses, both ways round."""
        lives = {contender.name: contender.standing[span].sum(axis=0) for contender in self.contenders}
        leads = {(a, b): lives[a] - lives[b] for a, b in itertools.combinations(lives, 2)}
        p_values = holm([paired_p_value(lead) for lead in leads.values()])
        duels = {}
        for ((a, b), lead), p_value in zip(leads.items(), p_values, strict=True):
            wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
            duels[a, b], duels[b, a] = Duel(wins, losses, p_value), Duel(losses, wins, p_value)
        return duels


def make_boards(tallies: Sequence[Tally]) -> list[Board]:
    def key(tally: Tally) -> tuple[str, int, str, bool, str, str]:
        protocol, threat = tally.cell.protocol, tally.threat
        game = get_args(Game).index(protocol.game)
        return (
            tally.cell.dataset,
            game,
            protocol.setting,
            base_name(threat) != "rdga",
            base_name(threat),
            threat,
        )

    return [Board(group) for _, group in sorted(grouped(with_cross_flags(tallies), key).items())]


def _is_ranking_attack(tally: Tally) -> bool:
    """`auto` searches against the trained model, so as poison it is one attack among others."""
    cell = tally.cell
    return (cell.attack, cell.mode, cell.protocol.stage) == (RANKING_ATTACK, "adaptive", "evasion")


def _anchor(tallies: list[Tally]) -> list[Tally]:
    """The results of one probe on one sample of targets that decide who is ranked.

    A few odd entries must not take over a board, so it has to be one that many defenses have.
    """
    done = [tally for tally in tallies if tally.done]
    with_auto = [tally for tally in done if _is_ranking_attack(tally)]
    if 3 * len({t.cell.defense for t in with_auto}) >= len({t.cell.defense for t in done}):
        done = with_auto
    groups = grouped(done, lambda tally: (tally.arena, Probe.of(tally))).values()
    most = max(map(len, groups), default=0)

    def merit(group: list[Tally]) -> tuple[float, ...]:
        cell = group[0].cell
        return (
            cell.mode == "adaptive",
            base_name(cell.attack) in GRADIENT_SEARCHES,
            cell.protocol.version,
            (cell.attack_version or 0) * _is_ranking_attack(group[0]),
            sum(group[0].sizes),
            len(group),
            -float(np.mean([tally.standing.mean() for tally in group])),
        )

    return max((group for group in groups if 2 * len(group) > most), key=merit, default=[])
