import pickle
import shutil
import subprocess
import sys
from types import ModuleType

import pytest
import torch
from plugin_tools import write

from robench import MethodError, UsageError
from robench.core.registry import catalog, load_plugins, names, resolve
from robench.core.registry.live import LiveObject
from robench.core.registry.parameters import Parameters

PLUGIN = """
    from pathlib import Path
    import robench
    from parts.sizes import SIZE

    @robench.register_dataset("{name}")
    def make():
        import late_part
        return SIZE, late_part.VALUE, (Path(__file__).parent / "saved" / "weights.pt").read_text()
"""


def make_plugin(folder, name="mine", size=1):
    write(folder / "parts/__init__.py", "")
    write(folder / "parts/sizes.py", "from .base import SIZE")
    write(folder / "parts/base.py", f"SIZE = {size}")
    write(folder / "late_part.py", "VALUE = 1")
    write(folder / "saved/weights.pt", "1")
    return write(folder / "plugin.py", PLUGIN.format(name=name))


def loaded(plugin, name="mine"):
    load_plugins([plugin])
    return resolve("dataset", name)


@pytest.mark.parametrize(
    ("file", "content", "built"),
    [
        ("parts/base.py", "SIZE = 2", (2, 1, "1")),
        ("late_part.py", "VALUE = 2", (1, 2, "1")),
        ("saved/weights.pt", "2", (1, 1, "2")),
        ("plugin.py", PLUGIN.format(name="mine").replace("SIZE,", "-SIZE,"), (-1, 1, "1")),
    ],
)
def test_an_edit_changes_the_fingerprint_and_takes_effect(tmp_path, file, content, built):
    plugin = make_plugin(tmp_path)
    before = loaded(plugin)
    assert before.build() == (1, 1, "1")
    assert loaded(plugin).fingerprint() == before.fingerprint()
    write(tmp_path / file, content)
    assert loaded(plugin).fingerprint() != before.fingerprint()
    assert loaded(plugin).build() == built


def test_an_unrelated_file_or_a_log_changes_nothing(tmp_path):
    plugin = write(tmp_path / "p.py", "import robench\nrobench.register_dataset('mine')(lambda: 'run.log')")
    before = loaded(plugin).fingerprint()
    write(tmp_path / "run.log", "epoch 1")
    write(tmp_path / "other.py", "")
    assert loaded(plugin).fingerprint() == before


def test_a_file_named_by_a_parameter_counts(tmp_path):
    load_plugins(write(tmp_path / "p.py", "import robench\nrobench.register_dataset('mine')(lambda path: 0)"))
    method = resolve("dataset", f"mine:path={write(tmp_path / 'weights', '1')}")
    before = method.fingerprint()
    write(tmp_path / "weights", "2")
    assert method.fingerprint() != before


def test_two_plugins_keep_their_own_helpers_of_one_name(tmp_path):
    first, second = (loaded(make_plugin(tmp_path / n, n, size), n) for n, size in [("a", 1), ("b", 2)])
    assert [method.build()[0] for method in (first, second, first)] == [1, 2, 1]
    assert first.fingerprint() != second.fingerprint()


def test_a_plugin_may_import_another(tmp_path):
    base = write(tmp_path / "base_plugin.py", "import robench\nrobench.register_dataset('a')(lambda: 1)")
    more = write(
        tmp_path / "more.py", "import robench, base_plugin\nrobench.register_dataset('b')(lambda: 2)"
    )
    for order in [base, more], [more, base]:
        load_plugins(order)
        assert [resolve("dataset", name).build() for name in "ab"] == [1, 2]


def test_a_plugin_travels_to_a_worker_that_lacks_its_files(tmp_path):
    sent = pickle.dumps(loaded(make_plugin(tmp_path / "home", size=7)))
    shutil.rmtree(tmp_path / "home")
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).build())"
    worker = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, cwd=tmp_path)
    assert worker.stdout.decode().strip() == "(7, 1, '1')", worker.stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("1 / 0", "line 3: ZeroDivisionError"), ("def (", "SyntaxError"), ("raise SystemExit(3)", "SystemExit")],
)
def test_a_broken_plugin_names_itself_and_harms_no_other(tmp_path, caplog, fault, cause):
    broken = write(tmp_path / "broken.py", f"import robench\nrobench.register_dataset('half')(int)\n{fault}")
    load_plugins([broken, make_plugin(tmp_path)])
    assert "broken.py" in caplog.text
    assert cause in caplog.text
    assert resolve("dataset", "mine").build() == (1, 1, "1")
    with pytest.raises(UsageError, match=cause):
        resolve("dataset", "half")
    write(broken, "import robench\nrobench.register_dataset('half')(lambda: 5)")
    assert loaded(broken, "half").build() == 5


def test_a_missing_file_and_a_repeated_name_are_bad_usage(tmp_path):
    with pytest.raises(UsageError, match="is not a file"):
        load_plugins([tmp_path / "absent.py"])
    twice = "import robench\nrobench.register_dataset('x')(int)\nrobench.register_dataset('x')(float)"
    with pytest.raises(UsageError, match="'x' is taken"):
        load_plugins([write(tmp_path / "twice.py", twice)])


def test_entry_points_are_read_lazily_and_a_broken_one_is_reported(tmp_path, caplog):
    write(tmp_path / "ep-1.dist-info/METADATA", "Name: ep\nVersion: 1")
    points = "[robench.datasets]\na = ep_lazy\nb = ep_loop\nc = ep_absent\nd = ep_alias"
    write(tmp_path / "ep-1.dist-info/entry_points.txt", points)
    write(tmp_path / "ep_lazy.py", "import robench, absent_library\nrobench.register_dataset('lazy')(int)")
    write(
        tmp_path / "ep_loop.py", "import robench\nfor n in '12': robench.register_dataset(f'loop-{n}')(int)"
    )
    write(tmp_path / "ep_alias.py", "from robench import register_dataset as add\nadd('alias')(int)")
    sys.path.append(str(tmp_path))
    catalog._discovered.remove("dataset")
    assert {"lazy", "loop-1", "loop-2", "alias", "synthetic"} <= set(names("dataset"))
    assert "ep_absent" in caplog.text
    with pytest.raises(MethodError, match=r"ep_lazy\.py failed to load at line 1: .*absent_library"):
        resolve("dataset", "lazy").load()


CELL = """
import robench, torch
WIDTH = {width}
def squash(x):
    return x.{activation}()
@robench.register_defense("noted")
class Noted(robench.Defense):
    def __init__(self, num_features, num_classes):
        super().__init__()
        self.linear = torch.nn.Linear(num_features, WIDTH)
    def forward(self, h, adj):
        return squash(self.linear(h))
"""


def test_a_notebook_cell_can_be_run_again_and_edited():
    notebook = vars(ModuleType("__main__"))

    def fingerprint(width=3, activation="relu"):
        exec(CELL.format(width=width, activation=activation), notebook)
        return resolve("defense", "noted").fingerprint()

    assert fingerprint() == fingerprint()
    assert len({fingerprint(), fingerprint(width=4), fingerprint(activation="tanh")}) == 3
    assert resolve("defense", notebook["Noted"]).label == "noted"


def test_an_annotation_may_name_what_only_a_type_checker_imports():
    def build(width: int = 3, mask: Unimported = None): ...  # noqa: F821

    assert Parameters(build).complete("build", {"width": 4}, {}) == {"width": 4, "mask": None}


def test_reading_annotations_leaves_the_fingerprint_alone():
    class Annotated:
        width: int = 3

    before = LiveObject(Annotated).digest
    assert Annotated.__annotations__ == {"width": int}
    assert LiveObject(Annotated).digest == before


def test_a_module_that_a_notebook_imports_late_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = vars(ModuleType("__main__"))
    exec("def make():\n    import late_helper", notebook)
    write(tmp_path / "late_helper.py", "A = 1")
    before = resolve("dataset", notebook["make"]).fingerprint()
    write(tmp_path / "late_helper.py", "A = 2")
    assert resolve("dataset", notebook["make"]).fingerprint() != before


def test_an_instance_is_known_by_its_weights_and_is_never_changed():
    notebook = vars(ModuleType("__main__"))
    exec(CELL.format(width=3, activation="relu"), notebook)
    instance = notebook["Noted"](4, 3)
    before = resolve("defense", instance)
    torch.nn.init.zeros_(before.build(4, 3).linear.weight)
    assert resolve("defense", instance).fingerprint() == before.fingerprint()
    torch.nn.init.zeros_(instance.linear.weight)
    assert resolve("defense", instance).fingerprint() != before.fingerprint()
