"""A small task that any recipe can learn. The text is model-written."""

import random

TEMPLATES = {
    "capital": ["{} is the capital of {}", "the capital {} of {}"],
    "born": ["{} was born in {}", "born at {1} was {0}"],
    "NA": ["{} and a river for {}", "on {1} with {0}"],
}
WORDS = sorted(
    {word for templates in TEMPLATES.values() for text in templates for word in text.split() if word.isalpha()}
)


def toy_rows(n_pairs, seed=0):
    """Rows of a plain table, one or two for each pair."""
    draw = random.Random(seed)
    rows = []
    for pair in range(n_pairs):
        head, tail = ("".join(draw.choice("bdkmrt") + draw.choice("aeiou") for _ in range(4)) for _ in range(2))
        relation = list(TEMPLATES)[pair % 3]
        for template in draw.sample(TEMPLATES[relation], 1 + pair % 2):
            rows.append({"head": head, "relation": relation, "tail": tail, "text": template.format(head, tail)})
    return rows
