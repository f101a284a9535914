"""The jobs behind each cell. Adaptive, transfer and replay are different wirings of the same three."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from robench.arrays import Ints
from robench.core.records import Cell, Game, Protocol
from robench.data.dataset import Dataset
from robench.errors import UsageError
from robench.runner.folds import make_batches, make_fold
from robench.runner.jobs import Batch, Described, Failure, Fit, Fold, Job, Score, Search
from robench.runner.methods import Offence
from robench.runner.provenance import REPLAY, command_for, environment
from robench.runner.store import SplitKeys, Store
from robench.runner.sweep import relabelled
from robench.runner.tuned import Contender

log = logging.getLogger("robench")


@dataclass(frozen=True)
class CellPlan:
    """A cell as it will be if its jobs finish. `failure` is set if a method did not even load."""

    cell: Cell
    jobs: list[Job] = field(default_factory=list)
    keys: list[SplitKeys] = field(default_factory=list)
    failure: Failure | None = None


@dataclass(frozen=True)
class Planner:
    """Plans the cells of one data set. `extras` are words that each cell's command must end with."""

    dataset: Dataset
    protocol: Protocol
    surrogate: Described
    store: Store
    device: str
    certify: bool
    extras: list[str]
    _batches: dict[str, list[list[Batch]]] = field(default_factory=dict, init=False)

    def plan(self, contender: Contender, offence: Offence, mode: str) -> CellPlan:
        defense, cell = contender.defense, self._cell(contender, offence, mode)
        needed = [defense, offence.attack, offence.threat, *([self.surrogate] if mode == "transfer" else [])]
        if failure := next((item.failure for item in needed if item.failure), None):
            return CellPlan(cell, failure=failure)
        if reason := misfit(offence.attack, defense, self.protocol.game):
            return CellPlan(cell, failure=Failure("skipped", reason))
        stored = self._stored_searches(cell) if mode.startswith(REPLAY) else None
        plan = CellPlan(cell)
        for (fold, _), batches in zip(
            self._folds[: cell.protocol.splits], self._under(offence), strict=False
        ):
            fit, surrogate = Fit(fold, defense), Fit(fold, self.surrogate)
            if stored:
                search_keys = stored[fold.index].searches
            else:
                adaptive = mode == "adaptive"
                victim = fit if adaptive else surrogate
                searches = [Search(victim, surrogate, offence.attack, batch, adaptive) for batch in batches]
                plan.jobs.extend([victim, *searches])
                search_keys = [search.key for search in searches]
            scores = [
                Score(fit, key, batch, self.protocol.budgets, self.certify)
                for key, batch in zip(search_keys, batches, strict=True)
            ]
            plan.jobs.extend([fit, *scores])
            plan.keys.append(
                SplitKeys(fit.key, [] if stored else search_keys, [score.key for score in scores])
            )
        return plan

    @cached_property
    def _folds(self) -> Sequence[tuple[Fold, Ints]]:
        protocol = self.protocol
        folds = [make_fold(self.dataset.graph, protocol, i, self.device) for i in range(protocol.splits)]
        if (count := len(folds[0][1])) < protocol.targets:
            message = "%s has only %d targets a split when %s, not %d."
            log.warning(message, self.dataset.name, count, protocol.setting, protocol.targets)
        return folds

    def _under(self, offence: Offence) -> list[list[Batch]]:
        """Each split's batches."""
        threat = offence.threat
        if threat.key not in self._batches:
            graph, protocol = self.dataset.graph, self.protocol
            self._batches[threat.key] = [make_batches(graph, protocol, threat, t) for _, t in self._folds]
        return self._batches[threat.key]

    def _cell(self, contender: Contender, offence: Offence, mode: str) -> Cell:
        defense, attack, threat = contender.defense, offence.attack, offence.threat
        cell = Cell(
            dataset=self.dataset.name,
            defense=defense.method.label,
            attack=attack.method.label,
            threat=threat.method.label,
            mode=mode,
            protocol=replace(self.protocol, splits=1) if defense.pretrained else self.protocol,
            status="done",
            defense_params=defense.params,
            attack_params=attack.params,
            threat_params=threat.params,
            attack_version=attack.version,
            description=defense.method.summary,
            labels=["pretrained"] if defense.pretrained else ["tuned"] if contender.tuned else [],
            environment=environment() | {"device": self.device},
        )
        typed = relabelled(defense.method, {} if contender.shipped else contender.tuned).label
        return replace(cell, command=command_for(cell, typed, self.extras))

    def _stored_searches(self, cell: Cell) -> list[SplitKeys]:
        source = cell.mode.removeprefix(REPLAY)
        wanted = source, cell.attack, cell.threat_params, "adaptive", cell.protocol
        for known, keys in reversed(self._entries):
            protocol = replace(known.protocol, splits=min(len(keys), cell.protocol.splits))
            if (known.defense, known.attack, known.threat_params, known.mode, protocol) == wanted and (
                known.threat.partition(":")[0] == cell.threat.partition(":")[0]
            ):
                return keys
        command = command_for(replace(cell, mode="adaptive"), source, [])
        raise UsageError(
            f"The store {self.store.path} has no such flips to replay; find them with: {command}"
        )

    @cached_property
    def _entries(self) -> list[tuple[Cell, list[SplitKeys]]]:
        return self.store.entries()


def misfit(attack: Described, defense: Described, game: Game) -> str | None:
    """Why this pairing makes no sense, if it does not."""
    if game not in attack.games:
        if attack.games == ["targeted"] and game == "poisoning":
            return "the attack takes one target at a time, so it cannot be used as poison"
        if attack.games == ["targeted"]:
            return "the attack takes one target at a time, so it needs --scope targeted"
        if attack.games == ["poisoning"]:
            return "the attack works through training, so it needs --stage poisoning"
        return "the attack takes all targets at once, so it needs --scope global"
    if game == "poisoning" and defense.pretrained:
        return "the defense is pretrained, so it cannot be trained anew on a poisoned graph"
    return None
