"""The commands and programs in the README and docs, run in order on a small graph with short fits."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from plugin_tools import own_registry  # noqa: F401

import robench
from robench import api
from robench.cli.main import main
from robench.runner.store import Store

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = robench.load_dataset("synthetic:nodes=120,classes=3,features=20")
NOT_RUN_HERE = "dask_jobqueue", "from model import"  # needs Slurm; is run by tests/data/test_recipe.py
EARLIER_RUNS = {
    "reports.md": [
        "robench run --attack rdga --defense gcn --defense mlp --defense bbrw-gcn --dataset cora-ml",
        "robench run --attack rdga --defense bbrw-gcn --sweep beta=0,1 --dataset cora-ml",
    ],
    "running.md": ["robench run --attack rdga --defense gcn"],
}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(text):
    """`reproduce` has tests of its own."""
    return re.findall(r"^(?:\$ )?(robench (?!reproduce).*)", text, re.MULTILINE)


@pytest.fixture
def miniature(tmp_path, monkeypatch):
    def shrunk(function, **small):
        def call(*args, **options):
            if options.get("defense") == ["all"]:
                options["defense"] = ["gcn"]
            return function(*args, **options | {"in_process": True, "scheduler": None, "quiet": True} | small)

        return call

    monkeypatch.setattr(api, "run", shrunk(api.run, splits=1, max_flips=2))
    monkeypatch.setattr(robench, "run", api.run)
    monkeypatch.setattr(api, "tune", shrunk(api.tune, ship=None))
    monkeypatch.setattr(api, "load_dataset", lambda name: replace(SMALL, name=str(name)))
    monkeypatch.setattr("robench.runner.stored.load_dataset", lambda name: SMALL)
    monkeypatch.setattr(robench.Defense, "epochs", 10)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/my_defense.py", "my_gcn.py")
    Path("my_graph").mkdir()
    pd.DataFrame(SMALL.graph.links, columns=["source", "target"]).to_csv("my_graph/edges.csv", index=False)
    pd.DataFrame({"label": SMALL.graph.labels}).to_csv("my_graph/nodes.csv", index_label="id")


def run_command(line):
    words = shlex.split(line, comments=True)[1:]
    words = words[: words.index(">")] if ">" in words else words
    if "--target" in words:  # the page's own target is in a real graph
        with Store("robench-results") as store:
            words[words.index("--target") + 1] = str(store.cells()[0].results[0].outcomes[0].target)
    with pytest.raises(SystemExit) as stopped:
        main(words)
    assert stopped.value.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, miniature):
    for language, text in blocks(page):
        if 'register_defense("sgc")' in text:
            Path("sgc.py").write_text(text, "utf-8")
        elif language == "python" and "print(" in text and not any(word in text for word in NOT_RUN_HERE):
            exec(text, {})
        earlier = EARLIER_RUNS[page.name] if text.startswith(("robench report", "robench export")) else []
        shutil.rmtree("robench-results", ignore_errors=True)
        for line in earlier + commands(text):
            run_command(line)


def test_the_readme_quotes_the_published_board():
    quoted = re.search(r"^\| rank.*\n(\|.*\n)+", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert quoted.group() in (ROOT / "leaderboards" / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
