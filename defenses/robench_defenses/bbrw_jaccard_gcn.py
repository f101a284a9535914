"""Jaccard-GCN on the biased walk."""

from robench import register_defense
from robench_defenses.biased import bbrw
from robench_defenses.jaccard_gcn import JaccardGCN

BBRWJaccardGCN = bbrw(JaccardGCN)

register_defense("bbrw-jaccard-gcn", "Jaccard-GCN on the biased walk of bbrw-gcn.")(BBRWJaccardGCN)
