"""GRAND on the biased walk."""

from robench import register_defense
from robench_defenses.biased import bbrw
from robench_defenses.grand import GRAND

BBRWGRAND = bbrw(GRAND)

register_defense("bbrw-grand", "GRAND on the biased walk of bbrw-gcn.")(BBRWGRAND)
