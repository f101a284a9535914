"""A run: every chosen attack against every chosen defense, on every chosen data set."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from robench.core.records import Cell
from robench.core.registry import Method, resolve
from robench.data.dataset import Dataset
from robench.runner.folds import BATCH_SIZE
from robench.runner.jobs import Failure
from robench.runner.methods import SURROGATE, describe_offences, swept_offences
from robench.runner.options import ProtocolOptions
from robench.runner.plan import CellPlan, Planner
from robench.runner.schedule import Goal
from robench.runner.session import Session
from robench.runner.sweep import Sweep
from robench.runner.tuned import contenders


@dataclass(frozen=True)
class Benchmark:
    datasets: Sequence[Dataset]
    defenses: Sequence[Method]
    attacks: Sequence[tuple[Method, Method]]  # each with its threat
    modes: Sequence[str]
    options: ProtocolOptions
    sweep: Sweep | None
    certify: bool
    untuned: bool
    extras: list[str]  # the options that a cell does not record, but its command needs
    unasked: Collection[str] = ()  # attacks that only `all` brought in: left out where they do not apply

    @property
    def width(self) -> int:
        """Roughly the most jobs that could run at once."""
        cells = len(self.datasets) * len(self.defenses) * len(self.attacks) * len(self.modes)
        targets = len(self.options.target_ids) if self.options.target_ids else self.options.targets
        batches = self.options.splits * math.ceil(targets / BATCH_SIZE)
        return cells * batches * (len(self.sweep.values) if self.sweep else 1)

    def run(self, session: Session) -> list[Cell]:
        """Do the jobs that the store lacks. Each cell is recorded as soon as its last job ends."""
        plans, started = self._plan(session), time.time()
        cells: dict[int, Cell] = {}

        def settle(index: int, failure: Failure | None) -> None:
            cell, keys = plans[index].cell, [] if failure else plans[index].keys
            if failure:
                status = "skipped" if failure.status == "skipped" else "failed"
                cell = replace(cell, status=status, cause=failure.cause)  # type: ignore[arg-type]
            cells[index] = session.store.with_results(
                session.store.add_cell(cell, keys, (started, index)), keys
            )

        goals = [Goal(plan.jobs, partial(settle, index), plan.failure) for index, plan in enumerate(plans)]
        session.complete(goals, "Running")
        session.store.make_latest(list(cells.values()))
        return [cells[index] for index in range(len(plans))]

    def _plan(self, session: Session) -> list[CellPlan]:
        for dataset in self.datasets:
            session.add_dataset(dataset)
        defenses, offences = list(self.defenses), describe_offences(session, self.attacks)
        if self.sweep:
            described = session.describe(defenses, self.datasets[0].graph)
            sweep = self.sweep.among(
                [*described, *(m for item in offences for m in (item.attack, item.threat))]
            )
            defenses = [method for item in described for method in sweep.expand(item)]
            offences = swept_offences(session, offences, sweep)
        plans = []
        for dataset in self.datasets:
            protocol, device = self.options.for_dataset(dataset), session.execution.device
            *field, gcn = contenders(
                session, [*defenses, resolve("defense", SURROGATE)], dataset, self.untuned
            )
            fitting = [
                o
                for o in offences
                if protocol.game in o.attack.games
                or o.attack.failure
                or o.attack.method.name not in self.unasked
            ]
            planner = Planner(
                dataset, protocol, gcn.defense, session.store, device, self.certify, self.extras
            )
            plans += [planner.plan(d, o, mode) for d in field for o in fitting for mode in self.modes]
        return plans
