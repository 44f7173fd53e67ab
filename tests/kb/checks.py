"""What holds for every result."""

import json

from hf_bootnre.kb.demo import EXAMPLE

DOCUMENTS = [json.loads(line) for line in (EXAMPLE / "corpus.jsonl").read_text(encoding="utf-8").splitlines()]
TRIPLE = ["head", "relation", "tail"]


def check_result(kb, documents=None):
    """The tables agree with each other and with the text, and each evidence span slices out a spelling of its name."""
    entities, facts, evidence = kb.tables().values()
    assert entities["name"].is_unique().all()
    assert facts.select(TRIPLE).is_unique().all()
    for table in (entities, facts):
        assert table["score"].is_between(0, 1).all()
        assert table["score"].is_sorted(descending=True)
    assert sorted(evidence.group_by(TRIPLE).len().rows()) == sorted(facts.select(*TRIPLE, "passages").rows())
    spellings = {name: set(each.lower().split("|")) for name, each in entities["name", "spellings"].rows()}
    texts = documents and {document["id"]: document["text"] for document in documents}
    for row in evidence.iter_rows(named=True):
        assert not texts or row["text"] in texts[row["document"]]
        for end in ("head", "tail"):
            assert row["text"][row[f"{end}_start"] : row[f"{end}_end"]].lower() in spellings[row[end]]


def scores(kb):
    return {(row["head"], row["relation"], row["tail"]): row["score"] for row in kb.facts}
