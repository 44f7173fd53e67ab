import functools
import gzip
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

import huggingface_hub
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_bootnre.expansion import loaders
from hf_bootnre.expansion.loaders import is_conll, load_graph, read_conll
from hf_bootnre.messages import InputError

KEY = "entity_label_counts_emboot.filtered.txt"
MENTIONS = "training_data_with_labels_emboot.filtered.txt"
PUBLISHED = {
    f"CONLL/{MENTIONS}": 'LOC\tOslo\tin @ENTITY\t@ENTITY said\nORG\tOslo\t@ENTITY said\nORG\tNA\t" @ENTITY\n',
    "CONLL/SeedSet.conll.emnlp2017.json": '{"LOC": ["Oslo"]}',
    f"CONLL/{KEY}": "1\tOslo\tORG\n1\tOslo\tLOC\n1\tNA\tORG\n",
    "Ontonotes/entityId.patternId.counts.filtered": "7 4 3\n9 0 1\n",
    "Ontonotes/entity.lexicon.filtered": "2\n7\tNew York\n9\tLima\n",
    "Ontonotes/patterns.lexicon.filtered": "2\n0\t0 2 @\n4\t@ 1\n",
    "Ontonotes/word.lexicon": "3\n0\tflew\n1\t@\n2\tto\n",
    "Ontonotes/SeedSet.ontonotes.json": '{"GPE": ["Lima"]}',
    f"Ontonotes/{KEY}": "3\tNew York\tGPE\n1\tLima\tGPE\n",
}


def rows(dataset):
    return dataset.to_polars().rows()


@pytest.fixture
def published(tmp_path):
    for name, text in PUBLISHED.items():
        (path := tmp_path / "published" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "published"


@pytest.fixture
def requests(published, tmp_path, monkeypatch):
    """Serve the published files on loopback, to an empty cache, and list what is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with TCPServer(("127.0.0.1", 0), functools.partial(Handler, directory=published)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(loaders, "GRAPHS_URL", f"http://127.0.0.1:{server.server_address[1]}")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", tmp_path / "cache")
        yield asked
        server.shutdown()


@pytest.mark.parametrize(("name", "n_entities", "n_patterns"), [("conll", 5522, 8477), ("ontonotes", 19984, 33985)])
def test_the_published_graphs_match_table_1_and_their_plain_tables(shared, name, n_entities, n_patterns):
    graph = load_graph(name, shared / "data/emboot")
    assert len(graph["edges"].unique("entity")) == n_entities
    assert len(graph["edges"].unique("pattern")) == n_patterns
    for part in ["edges", "seeds", "key"]:
        plain = pl.read_csv(shared / "data/graphs" / name / f"{part}.csv")
        assert graph[part].column_names == plain.columns
        assert sorted(rows(graph[part])) == sorted(plain.rows())


def test_mentions_are_counted_and_a_name_keeps_all_its_labels(published):
    graph = load_graph("conll", published / "CONLL")
    assert rows(graph["edges"]) == [("Oslo", "in @ENTITY", 1), ("Oslo", "@ENTITY said", 2), ("NA", '" @ENTITY', 1)]
    assert rows(graph["key"]) == [("NA", "ORG"), ("Oslo", "LOC"), ("Oslo", "ORG")]


def test_a_graph_is_downloaded_once_and_its_key_only_when_wanted(requests):
    graph = load_graph("ontonotes", key=False)
    assert rows(graph["edges"]) == [("New York", "@ENTITY @", 3), ("Lima", "flew to @ENTITY", 1)]
    assert rows(graph["seeds"]) == [("Lima", "GPE")]
    assert "key" not in graph
    assert not any(KEY in path for path in requests)
    requests.clear()
    assert len(load_graph("ontonotes")["key"]) == 2
    assert requests == [f"/Ontonotes/{KEY}"]


def test_a_failed_download_says_which_files_to_put_where(requests, published, tmp_path):
    (published / "CONLL" / MENTIONS).unlink()
    with pytest.raises(InputError, match="404") as caught:
        load_graph("conll")
    place, names = str(caught.value).rsplit(" in ", 1)[1].removesuffix(".").split(": ")
    for name in names.split(", "):
        Path(place, name).write_text(PUBLISHED[f"CONLL/{name}"])
    assert len(load_graph("conll")["edges"]) == 3


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("entityId.patternId.counts.filtered", "7 4 3\n8 0 1\n", r"counts\.filtered, line 2"),
        ("word.lexicon", "", r"word\.lexicon is empty"),
        ("SeedSet.ontonotes.json", "<html>", r"ontonotes\.json is not as published"),
    ],
)
def test_a_damaged_file_is_named(published, file, text, message):
    (published / "Ontonotes" / file).write_text(text)
    with pytest.raises(InputError, match=message):
        load_graph("ontonotes", published)


def test_an_unknown_graph_or_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="conll or ontonotes"):
        load_graph("conll2003")
    with pytest.raises(InputError, match=MENTIONS):
        load_graph("conll", tmp_path)


def test_patterns_are_up_to_four_words_on_one_side_within_the_sentence(tmp_path):
    text = "-DOCSTART- -X- O\n\n# id = 1\n"
    text += "a X O\nb X O\n# X O\nd X O\ne X O\nNew X I-LOC\nYork X I-LOC\n. X O\n\nLima\tB-LOC\n"
    (path := tmp_path / "train.gz").write_bytes(gzip.compress(text.encode()))
    assert is_conll(path)
    patterns = ["# d e @ENTITY", "@ENTITY .", "b # d e @ENTITY", "d e @ENTITY", "e @ENTITY"]
    assert read_conll(path).rows() == [("Lima", "@ENTITY", 1, 1), *[("New York", each, 1, 1) for each in patterns]]


def tags(scheme, kind, length, previous_kind):
    if kind is None:
        return ["O"] * length
    first = "I" if scheme == "IOB1" and kind != previous_kind else "B"
    places = [first, *"I" * (length - 1)]
    if ends := {"BIOES": "SE", "BILOU": "UL"}.get(scheme):
        places[-1] = ends[length > 1]
    return [f"{place}-{kind}" for place in places]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([None, "LOC", "PER"]), st.integers(1, 3)), max_size=6))
def test_every_tag_scheme_gives_the_spans_that_were_written(runs):
    runs = [("LOC", 1), *runs]
    names = [[f"w{run}{word}" for word in range(length)] for run, (_, length) in enumerate(runs)]
    expected = {" ".join(name) for name, (kind, _) in zip(names, runs, strict=True) if kind}
    with tempfile.TemporaryDirectory() as folder:
        for scheme in ["IOB1", "IOB2", "BIOES", "BILOU"]:
            lines, previous = [], None
            for name, (kind, length) in zip(names, runs, strict=True):
                lines += map("{} {}\n".format, name, tags(scheme, kind, length, previous), strict=True)
                previous = kind
            (path := Path(folder, scheme)).write_text("".join(lines))
            assert set(read_conll(path)["entity"]) == expected


def test_conll_2003_holds_every_one_sided_edge_of_the_published_graph(shared):
    edges = read_conll(shared / "data/conll2003/eng.train.gz")
    published = pl.read_csv(shared / "data/graphs/conll/edges.csv")
    published = published.filter(pl.col("pattern").str.contains("^@ENTITY|@ENTITY$"))
    assert published.join(edges, on=["entity", "pattern"], how="anti").is_empty()


@pytest.mark.parametrize(
    "content", [b"", b"Oslo is a city.\nSo am I\nIt is.\n", b"entity\tpattern\tcount\n", b"\xff\0"]
)
def test_other_files_are_not_taken_for_conll(tmp_path, content):
    (path := tmp_path / "file.txt").write_bytes(content)
    assert not is_conll(path)
    assert not is_conll(tmp_path)


@pytest.mark.parametrize(("text", "message"), [("a O\nb B-X\nc\n", "line 3"), ("a O\nb O\n", "tags no name")])
def test_a_bad_conll_file_is_explained(tmp_path, text, message):
    (path := tmp_path / "file.txt").write_text(text)
    assert is_conll(path)
    with pytest.raises(InputError, match=message):
        read_conll(path)
