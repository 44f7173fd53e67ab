"""Reading bags in every format, and finding and tokenising their names."""

import json
import random

import polars as pl
import pytest
import torch
from datasets import ClassLabel, Dataset
from polars.testing import assert_frame_equal

from hf_bootnre.encoders import load_encoder, load_word_vectors
from hf_bootnre.messages import InputError
from hf_bootnre.models.bag_inputs import SentencePacker
from hf_bootnre.models.configuration_bagre import BagREConfig
from hf_bootnre.models.name_spans import find_pair
from hf_bootnre.relations.bags import read_bags

ROWS = [
    {"head": "Oslo", "relation": "capital", "tail": "Norway", "text": "Norway 's capital is Oslo"},
    {"head": "Lima", "relation": "NA", "tail": "Chile", "text": '" Lima is far from Chile'},
    {"head": "Oslo", "relation": "in", "tail": "Norway", "text": "Oslo , Norway"},
]


def opennre(row, tokens=False):
    words = row["text"].split()
    ends = {}
    for key, name in {"h": row["head"], "t": row["tail"]}.items():
        start = words.index(name) if tokens else row["text"].index(name)
        ends[key] = {"id": name, "name": name, "pos": [start, start + (1 if tokens else len(name))]}
    return ends | {"relation": row["relation"]} | ({"token": words} if tokens else {"text": row["text"]})


def lin(row, end):
    return "\t".join(row[key] for key in ("head", "tail", "head", "tail", "relation", "text")) + end


def written(tmp_path, lines, name="bags.txt"):
    (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / name


FORMS = {
    "lin": lambda folder: written(folder, [lin(row, " ###END### ") for row in ROWS]),
    "lin with a tab": lambda folder: written(folder, [lin(row, "\t###END###") for row in ROWS]),
    "lin with a remark": lambda folder: written(folder, [lin(row, " ###END###\tchecked") for row in ROWS]),
    "opennre": lambda folder: written(folder, [json.dumps(opennre(row)) for row in ROWS]),
    "opennre tokens": lambda folder: written(folder, [json.dumps(opennre(row, tokens=True)) for row in ROWS]),
    "csv": lambda folder: written(folder, pl.DataFrame(ROWS).write_csv().splitlines(), "bags.csv"),
    "dataset": lambda _: Dataset.from_list(ROWS).cast_column("relation", ClassLabel(names=["in", "capital", "NA"])),
    "opennre dataset": lambda _: Dataset.from_list([opennre(row) for row in ROWS]),
    "tuples": lambda _: [tuple(row.values()) for row in ROWS],
    "scattered and repeated": lambda _: ROWS[::-1] + ROWS,
    "no_relation": lambda _: [row | {"relation": row["relation"].replace("NA", "no_relation")} for row in ROWS],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bags(form, tmp_path):
    bags = read_bags(FORMS[form](tmp_path))
    assert bags.pairs.drop("head", "tail").rows() == [("Lima", "Chile", []), ("Oslo", "Norway", ["capital", "in"])]
    assert bags.sentences.drop("bag", "row").row(1)[:4] == (ROWS[0]["text"], 21, 25, 0)
    assert_frame_equal(bags.sentences.drop("row"), read_bags(ROWS).sentences.drop("row"))


def test_a_row_may_carry_a_list_of_relations():
    assert read_bags([opennre(ROWS[0]) | {"anno_relation_list": ["b", "a"]}]).relations() == ["a", "b"]


def test_given_offsets_choose_the_occurrence_and_survive_accents(tmp_path):
    text = " 😀 İ e\u0301 Georgia borders Florida, unlike Georgia"
    offsets = {"head_start": text.rindex("G"), "head_end": len(text), "tail_start": 24, "tail_end": 31}
    pl.DataFrame([{"head": "Georgia", "tail": "Florida", "text": text, **offsets}]).write_csv(
        tmp_path / "bags.csv", quote_style="always"
    )
    row = read_bags(tmp_path / "bags.csv", labelled=False).sentences.row(0, named=True)
    assert row["text"][row["head_start"] :] == "Georgia"
    assert row["text"][row["tail_start"] : row["tail_end"]] == "Florida"


def test_offsets_may_be_floats_or_absent_as_pandas_stores_them():
    offsets = {"head_start": 14, "head_end": 18, "tail_start": 5, "tail_end": 9}
    rows = [{"head": "Oslo", "tail": "Lima", "text": "Oslo Lima and Oslo"} | each for each in (offsets, {})]
    frame = pl.DataFrame(rows).to_pandas()
    assert frame["head_start"].dtype == float
    for source in (frame, frame.to_dict("records")):
        assert read_bags(source, labelled=False).sentences["head_start"].to_list() == [0, 14]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            json.dumps(opennre(ROWS[0], tokens=True) | {"text": ROWS[0]["text"]}),
            r"row 2: .*'a', but the name is 'Oslo'",
        ),
        ("{'text': __import__('os').getcwd()}", "line 2 is not valid JSON"),
        (json.dumps({"text": "x", "h": {"name": "x"}}), "row 2 has no 't'"),
        (json.dumps(opennre(ROWS[0]) | {"relation": None}), "row 2 has no relation"),
        (json.dumps(opennre(ROWS[0]) | {"h": {"name": "Oslo", "pos": ["a", 2]}}), "row 2: pos is"),
    ],
)
def test_bad_rows_are_named(line, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_bags(written(tmp_path, [json.dumps(opennre(ROWS[1])), line]))


def test_a_short_row_of_lins_format_is_named(tmp_path):
    with pytest.raises(InputError, match="row 2 has 2 cells"):
        read_bags(written(tmp_path, [lin(ROWS[0], ""), "a\tb"]))


def test_rows_without_a_name_are_counted_and_their_facts_kept(caplog):
    bags = read_bags([*ROWS, {"head": "US", "relation": "in", "tail": "Mars", "text": "BUSY on Mars"}])
    assert bags.skipped == {"the text does not hold both names": 1}
    assert "(4)" in caplog.text
    assert bags.pairs["relations"][-1].to_list() == ["in"]


@pytest.mark.parametrize(
    ("marked", "head", "tail"),
    [
        ("<Norway>'s capital is ([Oslo])", "Oslo", "Norway"),
        ("Georgia is far, but [Georgia] borders <Florida>", "Georgia", "Florida"),
        ("[University of Bergen] lies well away from <Bergen>", "University of Bergen", "Bergen"),
        ("[奥斯陆]是<挪威>的首都。", "奥斯陆", "挪威"),
        ("İ 😀 [Cisplatin]-induced <kidney injury>", "cisplatin", "kidney_injury"),
        ("[Zoe\u0308] left <São Paulo>", "Zoë", "Sa\u0303o Paulo"),
        ("new_york has [york] and <paris>", "york", "paris"),
        ("BUSY with us in Oslo", "US", "Oslo"),
        ("The WHO in Oslo", "who", "Oslo"),
    ],
)
def test_names_are_found_as_whole_words(marked, head, tail):
    def place(mark):
        return len(marked[: marked.index(mark)].translate(dict.fromkeys(b"[]<>")))

    expected = tuple(map(place, "[]<>")) if "[" in marked else None
    assert find_pair(marked.translate(dict.fromkeys(b"[]<>")), head, tail) == expected


@pytest.mark.parametrize("markers", [False, True])
def test_any_window_keeps_both_names_whole_or_the_sentence_is_skipped(tiny_encoder, markers):
    tokenizer, transformer = load_encoder(tiny_encoder)
    settings = {"max_length": 40, "context": 12, "entity_markers": markers}
    config = BagREConfig(sentence_encoder="transformer", encoder_config=transformer.config, **settings)
    draw, sentences, gaps = random.Random(0), [], []
    for _ in range(100):
        before, gap, after = (draw.choice([0, 1, 5, 27, 850]) for _ in range(3))
        names = draw.sample(["city of a river", "capital"], 2)
        text = "the " * before + names[0] + " and" * gap + " " + names[1] + " to" * after
        sentences.append((text, *find_pair(text, "city of a river", "capital")))
        gaps.append(gap)
    packed = SentencePacker(tokenizer, config)(sentences)
    assert (packed.sizes == 0).tolist() == [gap == 850 for gap in gaps]
    for index in packed.sizes.nonzero():
        one = packed.select(index)
        tokens, (a, b, c, d) = tokenizer.convert_ids_to_tokens(one["input_ids"]), one["spans"][0].tolist()
        assert (tokens[0], tokens[-1], len(tokens) <= 40) == ("[CLS]", "[SEP]", True)
        assert " ".join(tokens[a:b]) == ("@ city of a river @" if markers else "city of a river")
        assert " ".join(tokens[c:d]) == ("# capital #" if markers else "capital")

    nested = SentencePacker(tokenizer, config)([("the city of river", 4, 17, 12, 17)]).select(torch.tensor([0]))
    tokens, (a, b, c, d) = tokenizer.convert_ids_to_tokens(nested["input_ids"]), nested["spans"][0].tolist()
    assert [word for word in tokens[a:b] if word.isalpha()] == ["city", "of", "river"]
    assert [word for word in tokens[c:d] if word.isalpha()] == ["river"]


def test_words_tokenised_one_by_one_give_the_tokenizers_own_ids(tiny_encoder, toy_vectors):
    text = "Oslo , the unheard-of capital (is) qxzzy born in 1,969 's 奥斯陆 Norway"
    for tokenizer, _ in (load_encoder(tiny_encoder), load_word_vectors(toy_vectors)):
        packed = SentencePacker(tokenizer, BagREConfig())([(text, *find_pair(text, "Oslo", "Norway"))] * 2)
        assert packed.ids.tolist() == 2 * tokenizer(text, add_special_tokens=False).input_ids
