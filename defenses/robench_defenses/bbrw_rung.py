"""RUNG on the biased walk."""

from robench import register_defense
from robench_defenses.biased import bbrw
from robench_defenses.rung import RUNG

BBRWRUNG = bbrw(RUNG)

register_defense("bbrw-rung", "RUNG on the biased walk of bbrw-gcn.")(BBRWRUNG)
