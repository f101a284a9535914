"""robench run --attack rival-fans --defense gcn --plugin examples/my_attack.py"""

import numpy as np

import robench


@robench.register_attack("rival-fans")
class RivalFans(robench.Attack):
    """Link to the target from the surest members of whichever other class harms it most."""

    def search(self, problem: robench.Problem) -> list[np.ndarray]:
        return [self.against(problem, index) for index in range(len(problem))]

    def against(self, problem: robench.Problem, index: int) -> np.ndarray:
        logits, target = problem.victim.logits, problem.targets[index]
        trials = []
        for rival in np.delete(np.arange(logits.shape[1]), problem.labels[index]):
            fans = np.argsort(logits[:, problem.labels[index]] - logits[:, rival])
            fans = fans[fans != target]
            targets = np.full(len(fans), target)
            legal = problem.threat.allows(targets, fans, targets) & ~problem.threat.rationed(
                targets, fans, targets
            )
            trials.append(np.column_stack([fans, targets])[legal][: problem.budgets[index]])
        return trials[problem.margins(index, trials).argmin()]
