"""A loaded graph with its defaults, and the account of what was read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robench.graph.graph import UNLABELLED, Graph


def counted(count: int, noun: str) -> str:
    """`1 loop`, `1,200 loops`, `2 classes`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def listed(names: Sequence[object], most: int = 8) -> str:
    """The first few names, quoted, so that control characters in them stay visible and harmless."""
    shown = ", ".join(repr(name)[:60] for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A graph, as `load_dataset` returns it.

    Attributes:
        name: the source as typed.
        notes: everything that loading dropped, changed or assumed.
        preferred_split: the kind of split that published results on this graph use, if any.
        feature_names: the column that each feature came from, where the source names them.
    """

    name: str
    graph: Graph
    notes: tuple[str, ...] = ()
    preferred_split: str | None = None
    feature_names: Sequence[str] | None = None

    @property
    def default_split(self) -> str:
        return self.preferred_split or ("own" if self.graph.own_split else "ratio")

    @property
    def default_setting(self) -> str:
        # Identity features of a node that training never saw carry no information.
        return "inductive" if self.graph.has_features else "transductive"

    @cached_property
    def reciprocity(self) -> float:
        """The share of links whose reverse is a link too."""
        sources, targets = self.graph.links.T
        n = self.graph.num_nodes
        both = np.intersect1d(sources * n + targets, targets * n + sources, assume_unique=True)
        return len(both) / max(len(sources), 1)

    @cached_property
    def homophily(self) -> float:
        """The share of links between labelled nodes that stay within a class."""
        ends = self.graph.labels[self.graph.links]
        ends = ends[(ends != UNLABELLED).all(axis=1)]
        return int((ends[:, 0] == ends[:, 1]).sum()) / max(len(ends), 1)

    def summary(self) -> str:
        """What was read and dropped, in one line."""
        graph = self.graph
        facts = [counted(graph.num_nodes, "node"), counted(len(graph.links), "link")]
        facts += [counted(graph.num_features, "feature")] if graph.has_features else []
        facts += [counted(graph.num_classes, "class"), f"reciprocity {self.reciprocity:.0%}"]
        facts += [f"homophily {self.homophily:.0%}", f"{self._isolated:,} isolated"]
        facts += [f"{self._unlabelled:,} unlabelled"]
        return "; ".join([f"{self.name}: {', '.join(facts)}", *self._remarks()])

    def describe(self) -> str:
        """What was read and dropped, in full."""
        graph, split = self.graph, self.graph.own_split
        features = f"{graph.num_features:,}" if graph.has_features else "none"
        sizes = np.bincount(graph.labels[graph.labels != UNLABELLED], minlength=graph.num_classes)
        out_degree, in_degree = (np.bincount(end, minlength=1).max() for end in graph.links.T)
        own = f"{len(split.train):,} train, {len(split.val):,} val, {len(split.test):,} test" if split else ""
        rows = [
            ("nodes", f"{graph.num_nodes:,}"),
            ("links", f"{len(graph.links):,} (largest out-degree {out_degree:,}, in-degree {in_degree:,})"),
            ("features", features + (f" ({listed(self.feature_names)})" if self.feature_names else "")),
            ("classes", f"{graph.num_classes:,} ({listed(graph.class_names)})"),
            ("class sizes", listed(sizes.tolist())),
            ("reciprocity", f"{self.reciprocity:.1%}"),
            ("homophily", f"{self.homophily:.1%}"),
            ("isolated nodes", f"{self._isolated:,}"),
            ("unlabelled nodes", f"{self._unlabelled:,}"),
            ("own split", own or "none"),
            ("defaults", f"--split {self.default_split} --setting {self.default_setting}"),
            *(("note", remark) for remark in self._remarks() or ["nothing was dropped or changed"]),
        ]
        return "\n".join([self.name, *(f"  {title:<18}{text}" for title, text in rows)])

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    @property
    def _isolated(self) -> int:
        return int((self.graph.degrees == 0).sum())

    @property
    def _unlabelled(self) -> int:
        return int((self.graph.labels == UNLABELLED).sum())

    def _remarks(self) -> list[str]:
        remarks, split = list(self.notes), self.graph.own_split
        if not self.graph.has_features:
            remarks.append("no features, so each node gets an identity feature")
        if self.reciprocity == 1:
            remarks.append("the graph is symmetric, so direction carries no information here")
        if split and len(split.train) and not len(split.val):
            remarks.append("its split has no validation nodes, so a fifth of the training nodes stand in")
        return remarks


def named_by_content(dataset: Dataset) -> Dataset:
    """A graph from memory has no name of its own, and two in one table must not share one."""
    return replace(dataset, name=f"graph-{dataset.graph.digest[:8]}")
