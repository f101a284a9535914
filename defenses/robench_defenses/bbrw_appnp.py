"""APPNP on the biased walk, and its two extremes."""

from robench import register_defense
from robench_defenses.appnp import APPNP
from robench_defenses.biased import bbrw

BBRWAPPNP = bbrw(APPNP)

register_defense("bbrw-appnp", "APPNP on a walk that trusts out-links by beta, in-links by 1 - beta.")(
    BBRWAPPNP
)
register_defense("appnp-rw-out", "APPNP on a random walk along out-links.", beta=1.0)(BBRWAPPNP)
register_defense("appnp-rw-in", "APPNP on a random walk along in-links.", beta=0.0)(BBRWAPPNP)
