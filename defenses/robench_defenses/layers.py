"""Graph-free layers. They keep sparse features sparse."""

import torch
from torch import Tensor, nn

from robench.graph.ops import dropout
from robench_defenses.checks import at_least, between


class Dense(nn.Module):
    """x W + b, with Glorot's initialisation.

    Unlike `nn.Linear` it stores W as inputs × outputs, which spares a sparse x two transposes a step.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        # A dense x, on the other hand, multiplies twice as fast by a narrow W that is stored transposed.
        y = x @ (self.weight.T.contiguous().T if type(x) is Tensor else self.weight)
        return y if self.bias is None else y + self.bias


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        between(0, 1, dropout=rate)
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.rate, self.training)


def perceptron(num_features: int, num_classes: int, hidden: int, dropout: float) -> nn.Sequential:
    """Two layers, with dropout before each."""
    at_least(1, hidden=hidden)
    return nn.Sequential(
        Dropout(dropout), Dense(num_features, hidden), nn.ReLU(), Dropout(dropout), Dense(hidden, num_classes)
    )


def row_lengths(x: Tensor) -> Tensor:
    """Each row's ℓ₁ norm, or 1 if it is empty, as a column. Dividing x W by it row-normalises x."""
    lengths = x.abs() @ torch.ones(x.shape[1], 1, dtype=x.dtype, device=x.device)
    return lengths + (lengths == 0)
