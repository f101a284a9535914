import numpy as np

import robench


@robench.register_threat("example-indirect")
class Indirect(robench.Threat):
    """Any link that does not touch the target."""

    locks_out_links = True

    def allows(self, target: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return (u != target) & (v != target)
