"""GCN, trained on attacked graphs."""

from robench import register_defense
from robench_defenses.adversarial import Adversarial
from robench_defenses.biased import bbrw
from robench_defenses.checks import between
from robench_defenses.gcn import GCN


@register_defense("adv-gcn")
class AdversarialGCN(Adversarial, GCN):
    """GCN, trained on its own labels for a graph that PGD keeps attacking."""

    def __init__(
        self,
        num_features: int,
        num_classes: int,
        hidden: int = 64,
        dropout: float = 0.5,
        attack_share: float = 0.05,
    ) -> None:
        super().__init__(num_features, num_classes, hidden, dropout)
        between(0, 1, attack_share=attack_share)
        self.attack_share = attack_share


register_defense("bbrw-adv-gcn", "The adversarially trained GCN on the biased walk.")(bbrw(AdversarialGCN))
