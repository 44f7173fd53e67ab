"""Small knowledge bases, written out in memory, for the tests of saving, reviewing and exporting."""

import polars as pl

from hf_bootnre.kb.knowledge_base import KnowledgeBase

AWKWARD_NAMES = [
    'The "Quoted" One',
    "Washington, D.C.",
    "</script><script>document.title='run'</script>",
    "<!--<script> & <b>x</b>",
    "=SUM(A1)",
    "'=already quoted",
    "-ase; @home",
    "奥斯陆",
    "bell\x07and\x1bescape",
    'two\nlines\\"',
    "back\\slash 100% {{ x }} a|b",
    "😀 NA",
]

FACTS = [
    ("Oslo", "capital_of", "Norway", 0.4, True, ["Oslo is the capital of Norway."]),
    ("Lima", "capital_of", "Peru", 0.95, False, ["😀😀 İ Peru's capital is Lima.", "Lima governs Peru."]),
    ("Bogotá", "capital_of", "Colombia", 0.9, False, ["Bogotá is the capital of Colombia."]),
    ("Cusco", "capital_of", "Peru", 0.7, False, ["Cusco lies high in Peru."]),
    ("Cusco", "located_in", "Peru", 0.6, False, ["Cusco lies high in Peru."]),
    ("Bergen", "located_in", "Norway", 0.3, False, ["It rains in Bergen, Norway."]),
    ("Bergen", "located_in", "Peru", 0.05, False, ["Bergen is far from Peru."]),
]

SUMMARY = {
    "command": "build",
    "recipe": "default",
    "seed": 0,
    "encoder": "some/encoder",
    "documents": 7,
    "sentences": 1200,
    "seeds": {"given": 3, "found": 2, "missing": ["Atlantis"]},
    "known_facts": {"given": 2, "found": 1, "missing": [["Rome", "capital_of", "Italy"]]},
    "relations": {"capital_of": {"heads": ["city"], "tails": ["country"]}},
    "estimate": {
        "held_out": 40,
        "cut_off": 0.5,
        "precision": 0.62,
        "recall": 0.7,
        "curve": [
            {"score": 0.5, "precision": 0.62, "recall": 0.7, "facts": 4},
            {"score": 0.8, "precision": 0.85, "recall": 0.3, "facts": 2},
        ],
    },
    "notes": ["Add seeds for country."],
}


def make_kb(facts=FACTS, summary=SUMMARY, categories=("city", "country"), **others):
    """Heads take the first category and tails the second. A fact's later passages weigh less."""
    entities, evidence = {}, []
    for rank, (head, relation, tail, score, known, texts) in enumerate(facts):
        for name, category in zip([head, tail], categories, strict=True):
            row = (
                name,
                category,
                score,
                0 if known else rank + 1,
                2,
                f"{name}|{name.upper()}",
                "in @ENTITY ,|@ENTITY is",
            )
            entities.setdefault(name, row)
        for place, text in enumerate(texts):
            spans = [offset for name in (head, tail) for offset in (text.index(name), text.index(name) + len(name))]
            evidence.append((head, relation, tail, f"doc-{rank}-{place}", text, *spans, 0.8 / (place + 1)))
    offsets = ["head_start", "head_end", "tail_start", "tail_end"]
    return KnowledgeBase(
        pl.DataFrame(
            list(entities.values()),
            ["name", "category", "score", "iteration", "mentions", "spellings", "patterns"],
            orient="row",
        ),
        pl.DataFrame(
            [(*fact[:5], len(fact[5]), fact[5][0] if fact[5] else None) for fact in facts],
            ["head", "relation", "tail", "score", "known", "passages", "evidence"],
            orient="row",
        ),
        pl.DataFrame(
            evidence[::-1], ["head", "relation", "tail", "document", "text", *offsets, "weight"], orient="row"
        ),
        summary,
        **others,
    )


def awkward_kb():
    """Each awkward name is a head and also a relation; two are categories."""
    facts = [(name, name, "挪威", 0.9, False, [f"🎉 {name} lies in 挪威。"]) for name in AWKWARD_NAMES]
    summary = SUMMARY | {"notes": AWKWARD_NAMES, "seeds": {"given": 20, "found": 8, "missing": AWKWARD_NAMES}}
    return make_kb(facts, summary, categories=("<i>a|b</i>", "=国家; x"))
