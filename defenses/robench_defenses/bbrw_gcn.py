"""GCN on the biased walk, and its two extremes."""

from robench import register_defense
from robench_defenses.biased import bbrw
from robench_defenses.gcn import GCN

BBRWGCN = bbrw(GCN)

register_defense("bbrw-gcn", "GCN on a walk that trusts out-links by beta, in-links by 1 - beta.")(BBRWGCN)
register_defense("gcn-rw-out", "GCN on a random walk along out-links.", beta=1.0)(BBRWGCN)
register_defense("gcn-rw-in", "GCN on a random walk along in-links.", beta=0.0)(BBRWGCN)
