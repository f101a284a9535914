"""A fitted defense as attacks and scoring see it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from robench.arrays import Floats, Ints
from robench.core.admission import Admission
from robench.core.calibration import Calibration, agree
from robench.core.defense import Defense
from robench.core.endpoints import Endpoints
from robench.core.model import VOTES, Model
from robench.core.seeds import derive_seed
from robench.core.views import Relaxation
from robench.errors import MethodError
from robench.graph.fields import WHOLE, Field
from robench.graph.graph import Graph, read_only
from robench.graph.moves import Moves

_CHECKED_TARGETS = 6


class Victim:
    """Answers what moves would do to targets, from as small a part of the graph as is right for this defense.

    Attributes:
        logits: every node's, on the clean graph.
        flags: reasons to distrust a gradient search's result.
        notes: how this defense is handled, where that is not the usual way.
        ignores_links: no flip can change anything.
        has_gradient: False if `relax` takes its gradients from the surrogate.
        search_error: about how far `search_logits` may be from `exact_logits`.
    """

    def __init__(
        self, defense: Defense, graph: Graph, seed: int = 0, surrogate: Callable[[], Victim] | None = None
    ) -> None:
        self.defense, self._seed, self._surrogate = defense, seed, surrogate
        self.model = Model(defense, graph, seed)
        self.graph, self.logits = graph.read_only(), read_only(self.model.clean_logits)
        self.predictions = read_only(self.logits.argmax(1))
        self.flags: list[str] = []
        self.notes: list[str] = []
        self._confirmed: object = None

        trial = self._calibration = Calibration(self.model, derive_seed(seed, "calibration"))
        self._whole, self.ignores_links, exact = trial.whole, trial.ignores_links, trial.exact_view()
        if self.model.random:
            self.flags.append("predictions are random")
            self.notes.append(f"scored by a vote of {VOTES} seeded passes")
        elif exact in (None, self._whole) or self.ignores_links:
            trial.refuse_cached_graph()
        if exact is None:
            self._note_false_hops()
        self._exact = exact or self._whole
        self._search, self.search_error = trial.search_view(self._exact)
        self.has_gradient = self.ignores_links or (
            defense.differentiable and trial.gradient_works(self._search)
        )
        if not self.has_gradient:
            self.notes.append("gradients come from the gcn surrogate")
            if defense.differentiable:
                self.flags.append("link gradients vanish")

    @cached_property
    def surrogate(self) -> Victim:
        """The same split's plain GCN."""
        if self._surrogate is None:
            raise MethodError("this search needs a surrogate, and the victim was given none")
        return self._surrogate()

    @cached_property
    def endpoints(self) -> Endpoints:
        """The far nodes that are most worth linking to."""
        return Endpoints(self.model, self._search.reach.radius is not None)

    @cached_property
    def admission(self) -> Admission:
        """The far nodes that get through to each target, for a defense that drops most links."""
        return Admission(self._search, derive_seed(self._seed, "admission"))

    @property
    def weighs_pairs(self) -> bool:
        """Whether a link's weight depends on its two ends, so that the best far end differs by target."""
        return "reweights" in self.model.tape.readings

    @property
    def hops(self) -> int | None:
        """The defense's `hops`, if it is relied on."""
        return None if self._exact == self._whole else self.defense.hops

    def exact_logits(self, targets: Ints, moves: Moves) -> Floats:
        """Row i is the unmodified defense's answer about target i once list i's moves are made."""
        logits, changed = self.logits[targets], np.flatnonzero(moves.counts)
        logits[changed] = self._exact.logits(targets[changed], moves.take(changed), vote=True)
        return logits

    def search_logits(self, targets: Ints, moves: Moves) -> Floats:
        """As `exact_logits`, but faster and possibly approximate."""
        return self._search.logits(targets, moves)

    def relax(self, targets: Ints, candidates: Moves) -> Relaxation:
        """For gradients by the candidate moves, taken from the surrogate if the defense has none."""
        return (self if self.has_gradient else self.surrogate)._search.relax(targets, candidates)

    def whole_field(self, moves: Moves, applied: bool) -> Field:
        """The whole graph with one list of moves made or, if not `applied`, listed as candidates."""
        (field,) = self._whole.builder.build(WHOLE, np.zeros(1, np.int64), moves, applied)
        return field

    def confirm_fields(self, targets: Ints, moves: Moves) -> bool:
        """Check a seeded sample of attacked targets on the whole graph. If they differ, use only that."""
        rng = np.random.default_rng(derive_seed(self._seed, "check"))
        sample = rng.permutation(np.flatnonzero(moves.counts))[:_CHECKED_TARGETS]
        nodes, made = targets[sample], moves.take(sample)
        trial = nodes.tobytes(), made.ptr.tobytes(), made.pairs.tobytes(), made.paired
        if self._exact == self._whole or trial == self._confirmed:
            return True
        if agree(self._exact.logits(nodes, made), self._whole.logits(nodes, made)):
            self._confirmed = trial
            return True
        self._calibration.refuse_cached_graph()  # the whole graph may be the one that is wrong
        self._exact = self._search = self._whole
        self._note_false_hops()
        return False

    def _note_false_hops(self) -> None:
        self.notes.append(f"hops = {self.defense.hops} is false, so the whole graph was used")
