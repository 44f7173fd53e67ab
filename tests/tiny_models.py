"""Every variant of both models at toy size, with inputs that suit them."""

import re
from dataclasses import replace

import torch
from transformers import pipeline

from hf_bootnre.models.pretrained import PIPELINES
from hf_bootnre.relations import recipes as relation_recipes
from hf_bootnre.relations import trainer as relation_trainer

LABELS = ["NA", "capital_of", "born_in"]
BAGS = [
    {"head": "Oslo", "tail": "Norway", "sentences": ["Oslo is the capital of Norway.", "Norway's capital is Oslo"]},
    {"head": "Ada Byron", "tail": "London", "sentences": ["Ada Byron was born in London."]},
    {"head": "Lima", "tail": "Peru", "sentences": ["Lima Peru", "From Lima to Peru.", "Peru and Lima"]},
]
BAG_LABELS = [1, 2, 0]
INPUTS = {"bagre": BAGS}
VOCABULARY = sorted(set(re.findall(r"\w+", repr(INPUTS).lower())))

_DEFAULT_BAGS = relation_recipes.RECIPES["default"]
_FOLDED = {"trained_layers": 0, "hidden_size": 16, "num_folds": 3, "pair_features": 2}
VARIANTS = {
    **{f"bagre/{name}": recipe for name, recipe in relation_recipes.RECIPES.items()},
    "bagre/folded": replace(_DEFAULT_BAGS, model={**_DEFAULT_BAGS.model, **_FOLDED}),
}


def make(variant, encoder, word_vectors):
    recipe = VARIANTS[variant]
    sources = {"word_vectors": word_vectors} if recipe.features == "words" else {"encoder": encoder}
    torch.manual_seed(0)
    return relation_trainer.new_model(recipe, LABELS, **sources).eval()


def task(model):
    return PIPELINES[model.config.model_type][0]


def predict(model):
    """What the model's pipeline returns for each of its family's inputs."""
    return [pipeline(task(model), model=model)(each) for each in INPUTS[model.config.model_type]]
