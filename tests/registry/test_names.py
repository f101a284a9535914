import json
import re
import subprocess
import sys
from typing import Literal

import pytest
from plugin_tools import cli

import robench
from robench import UsageError
from robench.core.registry import KINDS, names, parse_spec, resolve


@pytest.mark.parametrize(
    ("text", "params"),
    [
        ("gcn", {}),
        ("gcn:", {}),
        ("gcn:beta=0.8, hidden=32", {"beta": 0.8, "hidden": 32}),
        ("gcn:a=5e-4,b=.5,c=-3", {"a": 5e-4, "b": 0.5, "c": -3}),
        ("gcn:a=True,b=none", {"a": True, "b": None}),
        ("gcn:a=007,b=nan,c=1e999", {"a": "007", "b": "nan", "c": "1e999"}),
        ("gcn:owned=[1,b,3],path=C:/a=b", {"owned": [1, "b", 3], "path": "C:/a=b"}),
    ],
)
def test_parse_spec(text, params):
    assert parse_spec(text) == ("gcn", params)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bbrw-gnc", "did you mean 'bbrw-gcn'"),
        ("GCN", "did you mean 'gcn'"),
        ("bbrw-gcn:bta=1", "did you mean 'beta'"),
        ("gcn:hidden", "Expected key=value"),
        ("gcn:hidden=1,hidden=2", "set twice"),
        ("gcn:hidden=1.5", "must be a whole number"),
        ("gcn:dropout=true", "must be a number"),
        ("gcn:lr=nan", "must be a number"),
        ("gcn:epochs=-1", "must not be negative"),
        ("bbrw-gcn:self_loops=some", "must be all or dangling"),
        ("gcn-rw-out:beta=0.5", "fixes beta at 1.0"),
    ],
)
def test_a_mistake_is_named(spec, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        resolve("defense", spec).full_params()


def test_values_take_the_type_of_their_parameter():
    def make(a: int = 1, b: float = 1.0, c: str = "", d: int | None = 3, e: Literal["x", "y"] = "x", f=0):
        return a, b, c, d, e, f

    robench.register_dataset("typed")(make)
    built = resolve("dataset", "typed:a=1e3,b=2,c=5,d=none,e=y,f=0.5").build()
    assert repr(built) == "(1000, 2.0, '5', None, 'y', 0.5)"


def test_typed_and_fixed_values_win_over_tuned_ones():
    method = resolve("defense", "gcn-rw-out:hidden=8").with_defaults({"hidden": 4, "beta": 0.3, "lr": 0.05})
    assert method.full_params().items() >= {"hidden": 8, "beta": 1.0, "lr": 0.05, "patience": 50}.items()
    assert method.build(5, 2).lr == 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_reading_the_source_finds_what_importing_it_registers(kind):
    before = {name: resolve(kind, name) for name in names(kind) if resolve(kind, name).is_builtin}
    for name, method in before.items():
        method.load()
        after = resolve(kind, name)
        assert method.summary
        assert (after.summary, after.fixed) == (method.summary, method.fixed)


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(UsageError, match="taken by a built-in"):
        robench.register_defense("gcn")(robench.Defense)


@pytest.mark.parametrize("name", ["all", "a:b", "a b", "", robench.Defense])
def test_an_unusable_name_is_refused(name):
    with pytest.raises(UsageError, match="name"):
        robench.register_defense(name)


def test_a_plain_torch_module_is_pointed_to_the_adapter():
    from torch import nn

    with pytest.raises(UsageError, match="from_pyg"):
        resolve("defense", nn.Linear(2, 2)).full_params()


def test_list_help_and_fingerprints_import_no_torch():
    script = """
import sys
from robench.cli.main import app
from robench.core.registry import KINDS, names, resolve
app(["list"], standalone_mode=False)
app(["check", "--help"], standalone_mode=False)
[resolve(kind, name).fingerprint() for kind in KINDS for name in names(kind)]
print(sorted({"torch", "numba", "pandas", "sklearn"} & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "bbrw-gcn" in output
    assert output.endswith("[]\n")


def test_list_keeps_a_summary_as_text(capsys):
    robench.register_threat("odd", "[bold]x\x1b[2J")(robench.Threat)
    status, output, _ = cli(capsys, "list", "threats")
    assert (status, "gcn" in output) == (0, False)
    assert r"[bold]x\x1b[2J" in output
    listed = json.loads(cli(capsys, "list", "--format", "json")[1])
    assert {"kind": "threat", "name": "odd", "summary": "[bold]x\x1b[2J"} in listed
    assert cli(capsys, "list", "defences")[0] == 2
