"""A small graph with known categories, and word vectors that reflect them."""

import random
from dataclasses import replace

from hf_bootnre.expansion import RECIPES

PATTERNS = {
    "city": ["mayor of @ENTITY", "@ENTITY airport", "streets of @ENTITY"],
    "river": ["down the @ENTITY", "@ENTITY flows", "@ENTITY basin"],
    "poet": ["poems by @ENTITY", "@ENTITY wrote", "@ENTITY rhymed"],
}
NAMES = {
    "city": ["Oslo", "Lima", "New York", "Cairo", "Bergen", "Quito", "Perth", "Delhi"],
    "river": ["Nile", "Rhine", "Danube", "Po", "Volga", "Ganges", "Seine", "Elbe"],
    "poet": ["Ibsen", "Keats", "Rumi", "Basho", "Sappho", "Neruda", "Goethe", "Dante"],
}
TRUTH = {name: category for category, names in NAMES.items() for name in names}
SEEDS = {category: names[:2] for category, names in NAMES.items()}
EDGES = [
    (name, pattern, 1 + place % 3)
    for category, names in NAMES.items()
    for place, name in enumerate(names)
    for pattern in [PATTERNS[category][place % 3], PATTERNS[category][(place + 1) % 3], "about @ENTITY"]
]


def write_vectors(path):
    rng = random.Random(0)
    with path.open("w") as file:
        for axis, category in enumerate(NAMES):
            for word in " ".join(NAMES[category] + PATTERNS[category]).lower().split():
                print(word, *(f"{rng.gauss(2 * (index == axis), 0.4):.3f}" for index in range(8)), file=file)
    return str(path)


def brief(name, **changes):
    """The recipe with a schedule of a few steps."""
    return replace(RECIPES[name], **{"pretraining": (4, 3), "rounds": 2, "per_round": (3, 2)} | changes)
