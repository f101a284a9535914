"""The file formats of the field."""

import gzip
import io
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp

from robench import UsageError, load_dataset

LINKS = [[0, 1], [1, 2], [3, 0]]
FEATURES = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 0, 1]], np.float32)
LABELS = [0, 1, 1, 0]

GEOM_GCN = {
    "out1_node_feature_label.txt": "node_id\tfeature\tlabel\n"
    "2\t1,1,0\t1\n0\t1,0,1\t0\n1\t0,1,1\t1\n3\t0,0,1\t0\n",
    "out1_graph_edges.txt": "node_id\tnode_id\n0\t1\n1\t2\n3\t0\n",
}
LINQS = {
    "tiny.content": "31\t1\t0\t1\tAI\nbob99\t0\t1\t1\tDB\n7\t1\t1\t0\tDB\n007\t0\t0\t1\tAI\n",
    "tiny.cites": "bob99\t31\n7\tbob99\n31\t007\n",
}
OGB = {
    "raw/edge": "0,1\n1,2\n3,0\n",
    "raw/node-feat": "1.0,0.0,1.0\n0.0,1.0,1.0\n1.0,1.0,0.0\n0.0,0.0,1.0\n",
    "raw/node-label": "0\n1\n1\n0\n",
    "raw/num-node-list": "4\n",
    "raw/num-edge-list": "3\n",
    "split/time/train": "0\n1\n",
    "split/time/valid": "2\n",
    "split/time/test": "3\n",
}


def gzipped(files):
    return {f"{name}.csv.gz": gzip.compress(text.encode()) for name, text in files.items()}


def assert_is_the_graph(dataset):
    assert dataset.graph.links.tolist() == LINKS
    assert dataset.graph.labels.tolist() == LABELS
    np.testing.assert_array_equal(dataset.graph.features, FEATURES)


def npz_arrays(joint="_"):
    adjacency = sp.csr_array((np.ones(3), np.transpose(LINKS)), shape=(4, 4))
    matrices = {"adj": adjacency, "attr": sp.csr_array(FEATURES)}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}{joint}{part}": getattr(m, part) for name, m in matrices.items() for part in parts}
    return arrays | {"labels": LABELS}


def save_npz(folder, arrays):
    np.savez(folder / "graph.npz", **{key: value for key, value in arrays.items() if value is not None})
    return folder / "graph.npz"


@pytest.mark.parametrize("joint", ["_", "_matrix."])
def test_npz_in_both_spellings_with_pickles_left_unread(tmp_path, joint):
    assert_is_the_graph(load_dataset(save_npz(tmp_path, npz_arrays(joint) | {"metadata": {"a": 1}})))


def test_npz_names_on_request(tmp_path):
    path = save_npz(tmp_path, npz_arrays() | {"node_names": list("abcd"), "class_names": ["z", "y"]})
    assert load_dataset(path).graph.node_names is None
    named = load_dataset(f"{path}:names=true")
    assert_is_the_graph(named)
    assert (named.graph.node_names, named.graph.class_names) == (list("abcd"), ["z", "y"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": None}, "lacks the array 'labels'"),
        ({"labels": np.array(LABELS, object)}, "never loaded"),
        ({"labels": [0, 1, 1]}, "3 labels"),
        ({"labels": [0, 0, 0, -1]}, "only one class"),
        ({"labels": [0, 1, 0.5, 1]}, "text or a whole number"),
        ({"labels": 3}, "labels"),
        ({"adj_indices": [1, 2, 9]}, "unknown node 9"),
        ({"adj_indices": [1, 2, 0.5]}, "damaged"),
        ({"adj_indptr": [0, 9, 2, 2, 3]}, "damaged"),
        ({"adj_indptr": None}, "lacks the array 'adj_indptr'"),
        ({"adj_data": [1, np.nan, 1]}, "finite weight"),
        ({"adj_shape": [10**12, 10**12]}, "past the limit"),
        ({"attr_shape": [4, 10**12]}, "past the limit"),
        ({"attr_data": [1, 1, np.nan, 1, 1, 1, 1]}, "non-finite value, nan, in feature 1 of node 1"),
        ({"attr_data": list("abcdefg")}, "non-numeric"),
    ],
)
def test_bad_npz(tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        load_dataset(save_npz(tmp_path, npz_arrays() | changes))


@pytest.mark.parametrize(("count", "message"), [(10**13, "past the limit"), (10**8, "cut short")])
def test_a_declared_shape_is_refused_before_it_is_allocated(tmp_path, count, message):
    path, header = save_npz(tmp_path, npz_arrays() | {"labels": None}), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<i8", "fortran_order": False, "shape": (count,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.npy", header.getvalue())
    with pytest.raises(UsageError, match=message):
        load_dataset(path)


def test_an_npz_cut_short_anywhere_is_an_error(tmp_path):
    path = save_npz(tmp_path, npz_arrays())
    whole = path.read_bytes()
    for end in range(0, len(whole), 97):
        path.write_bytes(whole[:end])
        with pytest.raises(UsageError, match=r"empty|cut short"):
            load_dataset(path)


@pytest.mark.parametrize("entry", ["", *GEOM_GCN])
def test_geom_gcn_nodes_are_in_the_order_of_their_ids(write, entry):
    dataset = load_dataset(write(GEOM_GCN) / entry)
    assert_is_the_graph(dataset)
    assert dataset.graph.node_names is None


def test_geom_gcn_features_as_positions(write):
    nodes = "node_id\tfeature(feature_amount:2)\tlabel\n0\t0,2\t0\n1\t1,2,2\t1\n2\t1,0\t1\n3\t2\t0\n"
    assert_is_the_graph(load_dataset(write(GEOM_GCN | {"out1_node_feature_label.txt": nodes})))


@pytest.mark.parametrize("entry", ["", *LINQS])
def test_linqs_links_run_from_the_citing_paper(write, entry):
    dataset = load_dataset(write(LINQS) / entry)
    assert_is_the_graph(dataset)
    assert (dataset.graph.node_names, dataset.graph.class_names) == (
        ["31", "bob99", "7", "007"],
        ["AI", "DB"],
    )


def test_linqs_links_to_missing_papers_are_dropped_only_on_request(write):
    folder = write(LINQS | {"tiny.cites": "lost\t31\n" + LINQS["tiny.cites"]})
    with pytest.raises(UsageError, match=r"line 1: .*unknown node 'lost'.*unknown=drop"):
        load_dataset(folder)
    assert_is_the_graph(load_dataset(folder, unknown="drop"))


def test_ogb_folder_with_its_split(write):
    dataset = load_dataset(write(gzipped(OGB)))
    assert_is_the_graph(dataset)
    assert (dataset.default_split, dataset.graph.own_split.train.tolist()) == ("own", [0, 1])


def test_ogbn_arxiv_by_name_from_its_zip_or_unpacked(write, tmp_path, monkeypatch):
    from robench.data import named

    with zipfile.ZipFile(tmp_path / "arxiv.zip", "w") as archive:
        for name, content in gzipped(OGB).items():
            archive.writestr(f"arxiv/{name}", content)
    monkeypatch.setenv("ROBENCH_DATA", str(tmp_path))
    monkeypatch.setattr(named, "fetch", lambda url, sha256: tmp_path / url.rpartition("/")[2])
    zipped = load_dataset("ogbn-arxiv")
    assert_is_the_graph(zipped)
    (tmp_path / "arxiv.zip").unlink()
    write(gzipped(OGB)).rename(tmp_path / "ogbn_arxiv")
    assert load_dataset("ogbn-arxiv").graph.digest == zipped.graph.digest


def edited(files, old, new):
    return {name: text.replace(old, new) for name, text in files.items()}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (edited(GEOM_GCN, "1,0,1", "1,0"), "line 3: the node has 2 features"),
        (edited(GEOM_GCN, "1,0,1", "1,x,1"), "line 3: a feature is not a number"),
        (edited(GEOM_GCN, "1,0,1", "1,,1"), "line 3: a feature is not a number"),
        (edited(GEOM_GCN, "1,0,1", "1,1e99,1"), "line 3: a feature is not a finite number"),
        (edited(GEOM_GCN, "3\t0\n", "3\t8\n"), "line 4: .*unknown node '8'"),
        (edited(GEOM_GCN, "\tfeature\t", "\tfeature(feature_amount:99999999999)\t"), "past the limit"),
        (edited(LINQS, "\t0\tDB", "\t0"), "line 3: the row has fewer cells"),
        (edited(LINQS, "007\t0", "31\t0"), "line 4: the id '31' is repeated"),
        ({"tiny.cites": LINQS["tiny.cites"]}, "tiny.content cannot be read"),
        (gzipped(OGB | {"raw/num-node-list": "111059956\n"}), "past the limit"),
        (gzipped(OGB | {"raw/num-edge-list": "4\n"}), "3 rows, but the data set declares 4"),
        (gzipped(OGB | {"raw/edge": "0,1\n1,2\n3,4\n"}), "unknown node 4"),
        (gzipped(OGB | {"raw/node-label": "0,1\n" * 4}), "2 columns"),
        (gzipped(OGB | {"split/time/test": "1\n"}), "overlapping splits: node 1 is in train and in test"),
        (gzipped(OGB | {"split/other/test": "1\n"}), "choose one with split=NAME"),
    ],
)
def test_bad_files(write, files, message):
    with pytest.raises(UsageError, match=message):
        load_dataset(write(files))
