"""A seeded citation-like graph with Cora-ML's character, in time linear in its size.

Each node has a class and a side interest in another. Its words and its out-links come from both, and
links go to nodes in proportion to a heavy-tailed popularity.
"""

import numpy as np
import scipy.sparse as sp

from robench.arrays import Floats, Ints
from robench.data.assemble import assemble, sorted_links
from robench.data.dataset import Dataset
from robench.data.limits import check_size
from robench.errors import UsageError

WORDS_PER_NODE = 40
TOPICAL_SHARE = 0.3  # of a node's words; the rest are common to all classes
FOCUS_SPREAD = 0.7  # Beta concentration: the smaller, the more nodes are all for one of their two interests
POPULARITY_EXPONENT = 0.7
MOST_LINKS_PER_NODE = 7.1


def generate(
    nodes: int,
    links: int | None,
    classes: int,
    features: int | None,
    homophily: float,
    reciprocity: float,
    seed: int,
) -> Dataset:
    """See `robench.data.named.synthetic`."""
    if links is None:
        # Citation graphs grow denser with size: this passes through Cora-ML and ogbn-arxiv.
        links = round(nodes * min(2.8 * max(nodes / 3000, 1) ** 0.23, MOST_LINKS_PER_NODE))
    if features is None:
        # Large graphs have narrow features, as ogbn-arxiv's 128: many models hold a copy for each link.
        features = max(min(nodes // 2, 1500, max(20_000_000 // nodes, 128)), 8 * classes)
    _check(nodes, links, classes, features, homophily, reciprocity, seed)
    rng = np.random.default_rng(seed)
    labels = _labels(rng, nodes, classes)
    side = (labels + rng.integers(1, classes, nodes)) % classes
    focus = rng.beta(FOCUS_SPREAD * homophily + 1e-9, FOCUS_SPREAD * (1 - homophily) + 1e-9, nodes)
    pairs = _links(rng, labels, side, focus, links, reciprocity)
    return assemble("synthetic", pairs, labels, _words(rng, labels, side, focus, features))


def _check(
    nodes: int, links: int, classes: int, features: int, homophily: float, reciprocity: float, seed: int
) -> None:
    for what, count in {"nodes": nodes, "links": links, "classes": classes, "features": features}.items():
        check_size("synthetic", what, count)
    rules = {
        "classes must be at least 2": classes >= 2,
        f"nodes must be at least {3 * classes}, three for each class": nodes >= 3 * classes,
        "links must be at least 1": links >= 1,
        f"features must be at least {classes}, one for each class": features >= classes,
        "homophily must be between 0 and 1": 0 <= homophily <= 1,
        "reciprocity must be between 0 and 1": 0 <= reciprocity <= 1,
        "seed must not be negative": seed >= 0,
    }
    for rule, holds in rules.items():
        if not holds:
            raise UsageError(f"For synthetic, {rule}.")


def _labels(rng: np.random.Generator, nodes: int, classes: int) -> Ints:
    """Classes of uneven size, none with fewer than three nodes."""
    shares = np.arange(1, classes + 1) ** -0.6
    sizes = 3 + rng.multinomial(nodes - 3 * classes, shares / shares.sum())
    return rng.permutation(np.repeat(np.arange(classes), sizes))


def _draw_within(rng: np.random.Generator, groups: Ints, weights: Floats, wanted: Ints) -> Ints:
    """For each entry of `wanted`, a member of that group, drawn in proportion to `weights`."""
    order = np.argsort(groups, kind="stable")
    # Each group's weights sum to 1, so group g owns the stretch from g to g + 1.
    bounds = np.cumsum((weights / np.bincount(groups, weights)[groups])[order])
    return order[np.searchsorted(bounds[:-1], wanted + rng.random(len(wanted)))]


def _links(
    rng: np.random.Generator, labels: Ints, side: Ints, focus: Floats, count: int, reciprocity: float
) -> Ints:
    nodes = len(labels)
    popularity = (rng.permutation(nodes) + 1.0) ** -POPULARITY_EXPONENT
    activity = rng.lognormal(0, 0.8, nodes)
    returned = round(count * reciprocity / 2)
    draws = count - returned
    spare = draws // 4 + 20  # for the loops and repeats among the draws
    sources = rng.choice(nodes, draws + spare, p=activity / activity.sum())
    sources[: min(nodes, draws // 3)] = rng.permutation(nodes)[: draws // 3]  # few nodes stay isolated
    wanted = np.where(rng.random(len(sources)) < focus[sources], labels[sources], side[sources])
    pairs = np.stack([sources, _draw_within(rng, labels, popularity, wanted)], axis=1)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    _, firsts = np.unique(pairs.min(axis=1) * nodes + pairs.max(axis=1), return_index=True)
    pairs = pairs[np.sort(firsts)[:draws]]
    # Popular nodes seldom cite back, which keeps out-degrees small.
    answered = np.argsort(popularity[pairs[:, 1]] * rng.exponential(size=len(pairs)), kind="stable")[
        :returned
    ]
    return sorted_links(np.concatenate([pairs, pairs[answered, ::-1]]), nodes)


def _words(rng: np.random.Generator, labels: Ints, side: Ints, focus: Floats, features: int) -> sp.csr_array:
    """Bags of words, as rows of length 1."""
    nodes, classes = len(labels), int(labels.max()) + 1
    length = max(min(WORDS_PER_NODE, features // 5), 1)
    shape = (nodes, length)
    topical = rng.random(shape, np.float32) < TOPICAL_SHARE * (WORDS_PER_NODE / length) ** 0.5
    own = rng.random(shape, np.float32) < (1 + 3 * focus[:, None]) / 4
    topics = np.where(own, labels[:, None], side[:, None])
    topics = np.where(topical, topics, rng.integers(classes, size=shape, dtype=np.int16))
    # Word w belongs to topic w % classes, and squaring makes a topic's first words its commonest.
    ranks = (rng.random(shape, np.float32) ** 2 * (features // classes)).astype(np.int32)
    words = (ranks * classes + topics).astype(np.int32).ravel()
    starts = np.arange(0, words.size + 1, length, dtype=np.int32)
    bags = sp.csr_array((np.ones(words.size, np.float32), words, starts), shape=(nodes, features))
    bags.sum_duplicates()
    distinct = np.diff(bags.indptr)
    bags.data = np.repeat(1 / np.sqrt(distinct, dtype=np.float32), distinct)
    return bags
