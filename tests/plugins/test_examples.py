import shlex

import pytest
from plugin_tools import EXAMPLES, ROOT, TINY, cli


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_passes_the_check_and_its_own_command_runs(example, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    status, output, _ = cli(capsys, "check", "--plugin", example)
    assert (status, "keeps the contract" in output) == (0, True)

    _, *command = shlex.split(example.read_text().splitlines()[0].strip('"'))
    small = "--dataset", TINY, "--splits", 1, "--targets", 6, "--in-process", "--store", tmp_path / "store"
    status, output, errors = cli(capsys, *command, *small)
    assert status == 0, errors
    assert command[command.index("--defense") + 1] in output


def test_a_defense_fits_in_25_lines():
    assert len((EXAMPLES / "my_defense.py").read_text().splitlines()) <= 25
