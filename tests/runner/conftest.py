import pytest
from runner.harness import DATA, GCN, measured, small_run

from robench.cli.main import main
from robench.runner.perform import Workbench


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def performed(monkeypatch):
    """The jobs that run in this process."""
    jobs, perform = [], Workbench.perform
    monkeypatch.setattr(Workbench, "perform", lambda self, r: jobs.append(r.job) or perform(self, r))
    return jobs


@pytest.fixture
def cli(capsys):
    """Call the command line in this process: its exit status, output and messages."""

    def call(*words):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, words)))
        return stopped.value.code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def long_run(tmp_path_factory):
    """A command's words, the same as options, and what it measures when nothing disturbs it."""
    words = ["run", "--attack", "random", "--defense", GCN, "--dataset", DATA, "--splits", 12, "--targets", 6]
    return words, {"splits": 12}, measured(small_run(tmp_path_factory.mktemp("calm"), splits=12).cells)
