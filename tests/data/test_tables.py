"""Folders of tables: files as people save them give the clean graph, and bad ones a clear error."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from robench import UsageError, load_dataset
from robench.data import limits
from robench.data.tables import text

NODES = """id,label,split,age,score
007,spam,train,1,0.5
NA,ham,train,2,-1.25
7,spam,val,3,1.125
Zoë,ham,test,4,0.001
e,,,5,2
"""
EDGES = "source,target\n007,NA\nNA,7\n7,007\nZoë,007\n007,Zoë\n"
BARE_EDGES = EDGES.partition("\n")[2]
FEATURES = np.array([[1, 0.5], [2, -1.25], [3, 1.125], [4, 0.001], [5, 2]], np.float32)
NO_FEATURES = "".join(",".join(line.split(",")[:3]) + "\n" for line in NODES.splitlines())


@pytest.fixture
def load(write):
    def load_files(nodes=NODES, edges=EDGES, options=""):
        return load_dataset(f"{write({'nodes.csv': nodes, 'edges.csv': edges})}{options}")

    return load_files


def assert_is_the_graph(dataset):
    graph = dataset.graph
    assert graph.node_names == ["007", "NA", "7", "Zoë", "e"]
    assert graph.links.tolist() == [[0, 1], [0, 3], [1, 2], [2, 0], [3, 0]]
    assert (graph.class_names, graph.labels.tolist()) == (["ham", "spam"], [1, 0, 1, 0, -1])
    np.testing.assert_array_equal(graph.features, FEATURES)
    split = graph.own_split
    assert [split.train.tolist(), split.val.tolist(), split.test.tolist()] == [[0, 1], [2], [3]]


def each_line(table, change):
    return "".join(change(line) + "\n" for line in table.splitlines())


def with_header(table, change):
    header, _, rows = table.partition("\n")
    return f"{change(header)}\n{rows}"


def frame(table):
    return pd.read_csv(
        io.StringIO(table), dtype={"id": str, "source": str, "target": str}, keep_default_na=False
    )


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


HABITS = {
    "clean": lambda t: t,
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs and decimal commas": lambda t: t.replace(",", "\t").replace(".", ","),
    "bars": lambda t: t.replace(",", "|"),
    "byte-order mark": lambda t: "\ufeff" + t,
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "capitals": lambda t: with_header(t, str.upper),
    "padding": lambda t: t.replace(",", " , "),
    "blank rows": lambda t: "\n\n" + t.replace("\n", "\n\n  \n"),
    "rows of delimiters": lambda t: ",,\n" + t.replace("\n", "\n,\n"),
    "trailing delimiters": lambda t: each_line(t, lambda line: line + ",,,"),
    "title": lambda t: 'Links from 007 to 7, by "id and label\n\n' + t,
    "padded title": lambda t: "Accounts,,,,\n,,,,\n" + t,
    "comments": lambda t: "# id, label, source, target, and so on, etc\n# 007,7\n" + t,
    "commented header": lambda t: "# " + t,
    "Excel's hint": lambda t: "sep=;\n" + t.replace(",", ";"),
    "all quoted": lambda t: each_line(t, lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted decimal commas": lambda t: each_line(
        t, lambda x: '"' + x.replace(",", '","').replace(".", ",") + '"'
    ),
    "pandas index": lambda t: frame(t).to_csv(),
    "pandas index, twice": lambda t: pd.read_csv(
        io.StringIO(frame(t).to_csv()), dtype=str, na_filter=False
    ).to_csv(),
    "label first": lambda t: each_line(t, lambda x: ",".join([*x.split(",")[1::-1], *x.split(",")[2:]])),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_file_as_people_save_it_gives_the_same_graph(load, habit):
    assert_is_the_graph(load(HABITS[habit](NODES), HABITS[habit](EDGES)))


@pytest.mark.parametrize(
    "habit", ["clean", "blank rows", "trailing delimiters", "semicolons and decimal commas"]
)
def test_chunks_do_not_change_the_graph(load, monkeypatch, habit):
    monkeypatch.setattr(text, "CELLS_PER_CHUNK", 1)
    assert_is_the_graph(load(HABITS[habit](NODES), HABITS[habit](EDGES)))


@pytest.mark.parametrize(
    "edges",
    [
        BARE_EDGES,
        BARE_EDGES.replace(",", "   "),
        "Who follows whom\n" + BARE_EDGES,
        "# Directed graph\n# Nodes: 5 Edges: 5\n" + BARE_EDGES.replace(",", " "),
        each_line(BARE_EDGES, lambda line: line + ",0.5"),
    ],
)
def test_an_edge_list_needs_no_header(load, edges):
    dataset = load(edges=edges)
    assert_is_the_graph(dataset)
    assert "no header" in dataset.summary()


@pytest.mark.parametrize("header", ["From,To", "src,dst", "# FromNodeId,ToNodeId", "Source ID,Target ID"])
def test_usual_names_for_the_ends(load, header):
    assert_is_the_graph(load(edges=f"{header}\n{BARE_EDGES}"))


def test_ids_may_look_like_comments(load):
    graph = load("id,label\n#a,x\n#b,y\nc,x\n", "#a,#b\n#b,c\n").graph
    assert (graph.node_names, graph.links.tolist()) == (["#a", "#b", "c"], [[0, 1], [1, 2]])


def test_ids_that_a_tool_respelled_are_matched_and_pointed_out(load):
    dataset = load(edges="7.0,007\n007,NA\nNA,7.000000e+00\nZoe\u0308,007\n007,Zoë\n")
    assert_is_the_graph(dataset)
    assert "spelled in two ways" in dataset.summary()


@pytest.mark.parametrize("number", ["1,234,567.5", "1.234.567,5", "1\xa0234\xa0567,5", "1'234'567.5"])
def test_thousands_that_can_be_read_in_one_way_only(load, number):
    assert load(f"id;label;x\na;p;7\nb;q;{number}\n", "a;b\n").graph.features[1, 0] == 1234567.5


def test_a_footer_and_labels_that_look_alike_are_pointed_out(load):
    summary = load(NODES.replace("7,spam,val", "7,Spam,val") + "Total,,,15,2.4\n").summary()
    assert "the last row, 'Total'" in summary
    assert "different classes ('spam', 'Spam')" in summary


def test_other_containers(write):
    files = {"Nodes.TSV.gz": gzip.compress(NODES.replace(",", "\t").encode()), "._edges.csv": "junk"}
    assert_is_the_graph(load_dataset(write(files | {"edges.parquet": frame(EDGES).to_parquet()})))


def test_parquet_with_an_index_and_a_column_of_vectors(write):
    nodes = frame(NO_FEATURES).assign(vector=list(FEATURES)).set_index("id").replace({"label": {"": None}})
    assert_is_the_graph(load_dataset(write({"nodes.parquet": nodes.to_parquet(), "edges.csv": EDGES})))


def test_parquet_numbers_keep_their_names(write):
    nodes = pd.DataFrame({"id": [2**60 + 1, 5, 6], "label": [10, np.nan, 9], "flag": [True, False, True]})
    graph = load_dataset(write({"nodes.parquet": nodes.to_parquet(), "edges.csv": f"{2**60 + 1},6"})).graph
    assert (graph.node_names[0], graph.class_names) == (str(2**60 + 1), ["9", "10"])
    assert (graph.labels.tolist(), graph.features.ravel().tolist()) == ([1, -1, 0], [1, 0, 1])


@pytest.mark.parametrize("name", ["features.npy", "embeddings.npy"])
def test_features_in_an_array(write, name):
    dataset = load_dataset(write({"nodes.csv": NO_FEATURES, "edges.csv": EDGES, name: npy(FEATURES)}))
    assert_is_the_graph(dataset)
    assert name in dataset.summary()


def test_options_name_files_and_columns(write):
    nodes = each_line(with_header(NODES, lambda _: "Account No,kind,fold,age,score"), lambda x: x + ",words")
    folder = write(
        {"accounts.csv": nodes.encode("cp1252"), "pays.csv": ("payer,payee\n" + BARE_EDGES).encode("cp1252")}
    )
    options = (
        "nodes=accounts.csv,id=account no,label=kind,split=fold,source=payer,target=payee,encoding=cp1252"
    )
    assert_is_the_graph(load_dataset(f"{folder}:edges=pays.csv,ignore=words,{options}"))
    assert_is_the_graph(load_dataset(f"{folder}/pays.csv:features=[age,score],{options}"))


def test_options_set_the_order_of_features_and_classes(write):
    folder = write({"nodes.csv": NODES, "edges.csv": EDGES})
    dataset = load_dataset(folder, features=["score", "age"], classes=["spam", "unseen", "ham"], reverse=True)
    assert dataset.graph.labels.tolist() == [0, 2, 0, 2, -1]
    assert dataset.graph.links.tolist() == [[0, 2], [0, 3], [1, 0], [2, 1], [3, 0]]
    np.testing.assert_array_equal(dataset.graph.features, FEATURES[:, ::-1])
    assert load_dataset(dataset.name).graph.digest == dataset.graph.digest


def test_masks_are_a_split_and_not_features(load):
    masks = {f"{part}_mask": frame(NODES)["split"] == part for part in ("train", "val", "test")}
    assert_is_the_graph(load(frame(NODES).drop(columns="split").assign(**masks).to_csv(index=False)))


def test_what_is_dropped_is_said(load):
    dataset = load(
        NO_FEATURES, "source,target,weight\n7,7,1\n7,e,2\n7,e,1\ne,7,1\n7,who,1\n", ":unknown=drop"
    )
    assert dataset.graph.links.tolist() == [[2, 4], [4, 2]]
    np.testing.assert_array_equal(dataset.graph.features.toarray(), np.eye(5))
    assert dataset.default_setting == "transductive"
    for text_ in (dataset.summary(), dataset.describe()):
        for phrase in ("1 loop", "1 repeated link", "'weight'", "1 link to unknown", "identity", "symmetric"):
            assert phrase in text_
    assert "3 isolated, 1 unlabelled" in dataset.summary()
    assert "\n" not in dataset.summary()


def test_a_label_that_may_mean_none_is_kept_and_pointed_out(load):
    nodes = NODES.replace("e,,,", "e,NA,,")
    assert load(nodes).graph.class_names == ["NA", "ham", "spam"]
    assert "unlabelled=NA" in load(nodes).summary()
    assert_is_the_graph(load(nodes, options=":unlabelled=NA"))


@pytest.mark.parametrize(("decimal", "value"), [("comma", 1.5), ("point", 1500)])
def test_an_ambiguous_number_needs_an_option(load, decimal, value):
    files = "id;label;x\na;p;7\nb;q;1,500\n", "a;b\n"
    with pytest.raises(UsageError, match=r"nodes.csv, line 3: .*'1,500'.*decimal=comma"):
        load(*files)
    assert load(*files, f":decimal={decimal}").graph.features[1, 0] == value


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("", "nodes.csv is empty"),
        ("id,label\n\n", "nodes.csv is empty"),
        ("Title\n\n" + NODES + "\nNA,ham,test,1,1\n", "line 10: the id 'NA' is repeated, from line 5"),
        (NODES + ",ham,test,1,1\n", "line 7: the node has no id"),
        (NODES.replace("1.125", "high"), "line 4: column 'score' holds 'high'"),
        (NODES.replace("1.125", "inf"), "line 4: column 'score' holds inf"),
        (NODES.replace("1.125", "1e300"), "line 4: .* not a finite"),
        (NODES.replace("1.125", "NaN"), "line 4: .* not a finite"),
        (NODES.replace(",1.125", ""), "line 4: column 'score' is empty"),
        (NODES.replace("1.125", '"1,125"'), "line 4: .*decimals or thousands"),
        (NODES.replace("1.125", "1,125"), "line 4: the row has more cells"),
        (NODES.replace("1.125", "1,1,2,5"), "line 4: the row has more cells"),
        (NODES.replace("0.5", "0,5"), "line 2: the row has more cells"),
        (NODES.replace("Zoë", '"Zoë'), "line 5: a quotation mark is never closed"),
        (NODES.replace("007,spam", '007,"sp\nam"').replace("1.125", "x"), "line 5: column 'score'"),
        (NODES.replace("ham", "spam"), "only one class"),
        (NODES.replace("val", "train|test"), r"line 4: the split is 'train\|test'"),
        (NODES.replace("label", "kind"), "no column 'label'.*label=NAME"),
        (NODES.replace("age", "Label").replace("label", "LABEL"), "more than one column"),
        ("id,label\n007,a\nid,label\nNA,b\n", "line 3: the header appears a second time"),
        (NODES.encode("cp1252"), "not UTF-8 text.*encoding="),
        (NODES.replace("ë", "e").encode("utf-16-le"), "zero bytes"),
    ],
)
def test_bad_nodes_get_one_sentence(load, nodes, message):
    with pytest.raises(UsageError, match=message) as error:
        load(nodes)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("\n", "edges.csv is empty"),
        ("source,target\n", "edges.csv is empty"),
        (EDGES + "\n7,07\n", "line 8: the link names the unknown node '07'"),
        ("7,who\n" + BARE_EDGES, "line 1: the link names the unknown node 'who'"),
        ("7,who\n", "line 1: the link names the unknown node 'who'"),
        ("#N/A,7\n" + BARE_EDGES, "line 1: the link names the unknown node '#N/A'"),
        (EDGES + "e,7.000\n", "line 7: the link names the unknown node '7.000'"),
        ("7\n" + BARE_EDGES, "line 1: the link has no target"),
        (EDGES + "7\n", "line 7: the link has no target"),
        ("payer,payee\n" + BARE_EDGES, "line 1: 'payer', 'payee' is not a header.*source=NAME"),
        ("payer,payee,amount\n" + BARE_EDGES, "line 1: .* is not a header"),
        ("day,payer,payee\nMonday,7,e\n", "line 1: .* is not a header"),
        ("target,other\n" + BARE_EDGES, "line 1: .* is not a header"),
        ("7\ne\n", "needs two cells"),
    ],
)
def test_bad_edges_get_one_sentence(load, edges, message):
    with pytest.raises(UsageError, match=message):
        load(edges=edges)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"links.csv": EDGES}, "no edges.csv.*edges=FILE"),
        ({"edges.csv": EDGES, "edges.tsv": EDGES}, "say which one"),
        ({"edges.csv.gz": gzip.compress(EDGES.encode())[:-12]}, "edges.csv.gz cannot be read"),
        ({"edges.parquet": frame(EDGES).to_parquet()[:-12]}, "edges.parquet cannot be read"),
        ({"edges.csv": EDGES, "features.npy": npy(FEATURES[:4])}, r"5 nodes but features of shape \(4, 2\)"),
        ({"edges.csv": EDGES, "features.npy": npy(FEATURES.astype(object))}, "never loaded"),
        ({"edges.csv": EDGES, "features.npy": npy(FEATURES * np.inf)}, "non-finite.*node '007'"),
        ({"edges.csv": EDGES, "features.npy": npy(FEATURES)[:-8]}, "features.npy cannot be read"),
    ],
)
def test_bad_files_get_one_sentence(write, files, message):
    with pytest.raises(UsageError, match=message):
        load_dataset(write({"nodes.csv": NODES} | files))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (":lable=x", "did you mean 'label'"),
        (":classes=[spam]", "'ham', which is not in classes"),
        (":features=[label]", "not a feature"),
        (":source=a,target=b", "not a header with 'a' and 'b'"),
        (":encoding=nonsense", "Unknown encoding"),
        (":decimal=dot", "comma or point"),
        (":reverse=maybe", "true or false"),
    ],
)
def test_bad_options_get_one_sentence(load, options, message):
    with pytest.raises(UsageError, match=message):
        load(options=options)


@pytest.mark.parametrize("what", ["nodes", "links", "features", "feature values", "classes", "bytes"])
def test_a_table_past_a_limit_is_refused(load, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    with pytest.raises(UsageError, match=f"{what}.*past the limit"):
        load()
