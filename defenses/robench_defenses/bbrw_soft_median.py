"""The soft median on the biased walk."""

from robench import register_defense
from robench_defenses.biased import bbrw
from robench_defenses.soft_median import SoftMedian

BBRWSoftMedian = bbrw(SoftMedian)

register_defense("bbrw-soft-median", "The soft-median GCN on the biased walk of bbrw-gcn.")(BBRWSoftMedian)
