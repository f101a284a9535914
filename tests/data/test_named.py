"""The generator, the public graphs and their download."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from robench import UsageError, load_dataset
from robench.data.download import fetch

CONTENT = b"a graph" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def test_the_default_graph_is_like_cora_ml():
    dataset = load_dataset("synthetic")
    graph = dataset.graph
    assert (graph.num_nodes, len(graph.links), graph.num_classes) == (3000, 8400, 7)
    assert dataset.homophily == pytest.approx(0.79, abs=0.02)
    assert dataset.reciprocity == pytest.approx(0.06, abs=0.005)
    out_degree, in_degree = (np.bincount(end).max() for end in graph.links.T)
    assert in_degree > 100 > 2 * out_degree
    assert graph.features.nnz < 0.03 * graph.num_nodes * graph.num_features
    assert (dataset.default_split, dataset.default_setting, dataset.notes) == ("ratio", "inductive", ())


@pytest.mark.parametrize("spec", ["nodes=21", "nodes=6,classes=2", "nodes=120,homophily=0,reciprocity=1"])
def test_tiny_graphs_are_seeded(spec):
    first, again, other = (load_dataset(f"synthetic:{spec},seed={seed}").graph for seed in (1, 1, 2))
    assert first.digest == again.digest != other.digest
    assert np.bincount(first.labels).min() >= 3


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("synthetic:nodes=5", "at least 21"),
        ("synthetic:nodes=1e12", "past the limit"),
        ("synthetic:nodes=many", "whole number"),
        ("synthetic:node=100", "did you mean 'nodes'"),
        ("synthetic:homophily=2", "between 0 and 1"),
        ("cora_ml", "did you mean 'cora-ml'"),
        ("no/such/folder:label=x", "no data set, file or folder named 'no/such/folder'"),
        ("", "no data set"),
    ],
)
def test_bad_names_and_parameters(spec, message):
    with pytest.raises(UsageError, match=message):
        load_dataset(spec)


def test_any_named_graph_can_be_reversed():
    forward, backward = (load_dataset(f"synthetic:nodes=50,reverse={r}").graph for r in ("false", "true"))
    assert sorted(forward.links[:, ::-1].tolist()) == backward.links.tolist()


@pytest.mark.parametrize(
    ("name", "sizes", "split", "setting", "dropped"),
    [
        ("cora-ml", (2995, 8416, 2879, 7), "per-class", "inductive", ()),
        ("citeseer", (3312, 4591, 3703, 6), "per-class", "inductive", ("dropped 124 loops",)),
        ("polblogs", (1490, 19022, 1490, 2), "ratio", "transductive", ("dropped 3 loops, 65 link weights",)),
    ],
)
def test_public_graphs(real_data, name, sizes, split, setting, dropped):
    dataset = load_dataset(name)
    graph = dataset.graph
    assert (graph.num_nodes, len(graph.links), graph.num_features, graph.num_classes) == sizes
    assert (dataset.default_split, dataset.default_setting, dataset.notes) == (split, setting, dropped)


def test_the_other_spelling_of_the_keys_gives_the_same_citeseer(real_data):
    if not (path := real_data / "citeseer_dotted_keys.npz").exists():
        pytest.skip("ROBENCH_DATA does not hold this file")
    assert load_dataset(path).graph.digest == load_dataset("citeseer").graph.digest


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server whose folder names say how it misbehaves."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "hang-up" in self.path:
                return
            self.send_response(404 if "missing" in self.path else 200)
            if "unsized" not in self.path:
                self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:100] if "short" in self.path else CONTENT)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("ROBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_file_is_downloaded_once(server):
    assert fetch(f"{server}/good/g.npz", SHA256).read_bytes() == CONTENT
    assert fetch(f"{server}/missing/g.npz", SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "404"),
        ("short", "cut short"),
        ("short-unsized", "cut short"),
        ("hang-up", "not be reached"),
    ],
)
def test_a_failed_download_says_what_to_put_where_and_leaves_nothing(server, tmp_path, fault, cause):
    with pytest.raises(UsageError, match=cause) as error:
        fetch(f"{server}/{fault}/g.npz", SHA256)
    assert f"save {server}/{fault}/g.npz as {tmp_path / 'data' / 'g.npz'}" in str(error.value)
    assert list((tmp_path / "data").iterdir()) == []


def test_a_damaged_file_is_reported_and_kept(server, tmp_path):
    path = fetch(f"{server}/good/g.npz", SHA256)
    path.write_bytes(CONTENT[:50])
    with pytest.raises(UsageError, match="checksum is wrong"):
        fetch(f"{server}/good/g.npz", SHA256)
    assert path.read_bytes() == CONTENT[:50]


def test_a_folder_that_cannot_be_written(server, tmp_path):
    (tmp_path / "data").write_text("a file in the way")
    with pytest.raises(UsageError, match="cannot be written"):
        fetch(f"{server}/good/g.npz", SHA256)
