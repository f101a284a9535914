import random

import faulty_defenses as faulty
import numpy as np
import pytest
from plugin_tools import EXAMPLES, cli, write

import robench
from robench.contract import check_method
from robench.core.registry import names, resolve

BUILT_IN = [
    (kind, name)
    for kind in ("defense", "attack", "threat")
    for name in names(kind)
    if resolve(kind, name).is_builtin
]


def failures(kind, method):
    return {f.check: f.detail for f in check_method(resolve(kind, method)) if f.status == "failed"}


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_every_built_in_keeps_the_contract(kind, name):
    assert failures(kind, name) == {}


@pytest.mark.parametrize("defense", [faulty.Plain, faulty.OwnLoop, faulty.Regression, faulty.Noisy])
def test_an_awkward_defense_keeps_it_too(defense):
    assert failures("defense", defense) == {}


@pytest.mark.parametrize(
    ("defense", "check", "advice"),
    [
        (faulty.Crashes, "training", "AttributeError at faulty_defenses.py, line"),
        (faulty.WrongWidth, "shapes", "one column a class"),
        (faulty.DividesByZero, "finite values", "self-loops"),
        (faulty.DropoutLeftOn, "determinism", "training=self.training"),
        (faulty.CachedGraph, "no cached graph", "in every call"),
        (faulty.CachedBySize, "no cached graph", "in every call"),
        (faulty.IgnoresWeights, "weight 0 is no link", "differentiable = False"),
        (faulty.Detached, "link gradients", "no gradient"),
        (faulty.HalfDetached, "link gradients", "off finite differences"),
        (faulty.MasksInfinities, "link gradients", "Clamp degrees"),
        (faulty.UndeclaredRegression, "link gradients", "differentiable = False"),
        (faulty.FalseHops, "hops", "Set hops = 2"),
    ],
)
def test_each_fault_is_found_with_its_remedy(defense, check, advice):
    first, detail = next(iter(failures("defense", defense).items()))
    assert first == check
    assert advice in detail


class Trespasser(robench.Attack):
    def search(self, problem):
        return [[(target, (target + 9) % 70)] for target in problem.targets]


class Unseeded(robench.Attack):
    def search(self, problem):
        return [[(random.SystemRandom().randrange(30, 70), target)] for target in problem.targets]


class FalsePromise(robench.Threat):
    locks_out_links = True

    def allows(self, target, u, v):
        return v != target


class Moody(robench.Threat):
    def allows(self, target, u, v):
        return np.random.default_rng(self.seed).random(len(u)) < 0.5


class Scalar(robench.Threat):
    def allows(self, target, u, v):
        return True


@pytest.mark.parametrize(
    ("kind", "method", "advice"),
    [
        ("attack", Trespasser, "locked by the threat"),
        ("attack", Unseeded, "problem.rng"),
        ("threat", FalsePromise, "locks_out_links = False"),
        ("threat", Moody, "the move alone"),
        ("threat", Scalar, "array of booleans"),
    ],
)
def test_a_faulty_attack_or_threat_is_found(kind, method, advice):
    assert advice in " ".join(failures(kind, method).values())


def test_the_command_and_its_exit_status(capsys, tmp_path):
    status, output, _ = cli(capsys, "check", "--plugin", EXAMPLES / "my_defense.py")
    assert (status, "The defense my-gcn keeps the contract." in output) == (0, True)

    robench.register_defense("short")(faulty.FalseHops)
    status, output, _ = cli(capsys, "check", "short")
    assert (status, "FAILED   hops" in output) == (1, True)

    status, _, errors = cli(capsys, "check", "gcn", "--plugin", write(tmp_path / "broken.py", "1 / 0"))
    assert (status, "broken.py" in errors) == (1, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [(["gnc"], "did you mean"), (["gcn:hiden=3"], "'hidden'"), (["--dataset", "absent.npz"], "absent.npz")],
)
def test_bad_usage(capsys, args, message):
    status, output, errors = cli(capsys, "check", *args)
    assert (status, output) == (2, "")
    assert message in errors


def test_a_data_set_is_described(capsys):
    status, output, _ = cli(capsys, "check", "--dataset", "synthetic:nodes=120")
    assert status == 0
    assert output.splitlines()[1].split() == ["nodes", "120"]
