"""Every variant of both models at toy size, with a tiny set of inputs for each family."""

import re
from dataclasses import replace

import torch
from transformers import pipeline

from hf_bootnre.models.bag_inputs import pack_bags
from hf_bootnre.models.pretrained import PIPELINES
from hf_bootnre.relations import recipes as relation_recipes
from hf_bootnre.relations import trainer as relation_trainer


class Bags:
    inputs = (
        {"head": "Oslo", "tail": "Norway", "sentences": ["Oslo is the capital of Norway.", "Norway's capital is Oslo"]},
        {"head": "Ada Byron", "tail": "London", "sentences": ["Ada Byron was born in London."]},
        {"head": "Lima", "tail": "Peru", "sentences": ["Lima Peru", "From Lima to Peru.", "Peru and Lima"]},
    )
    truth = ("capital_of", "born_in", "NA")

    def variants(self):
        default = relation_recipes.RECIPES["default"]
        folds = {"trained_layers": 0, "hidden_size": 16, "num_folds": 3, "pair_features": 2}
        return relation_recipes.RECIPES | {"folded": replace(default, model={**default.model, **folds})}

    def make(self, recipe, encoder, word_vectors):
        sources = {"word_vectors": word_vectors} if recipe.features == "words" else {"encoder": encoder}
        return relation_trainer.new_model(recipe, self.truth, **sources)

    def together_and_apart(self, model):
        outputs = [model(**pack_bags(model.tokenizer, model.config, [bag])) for bag in self.inputs]
        together = model(**pack_bags(model.tokenizer, model.config, self.inputs))
        return dict(together), {name: torch.cat([output[name] for output in outputs]) for name in together}

    def loss(self, model):
        labels = torch.arange(len(self.inputs))
        loss = model(**pack_bags(model.tokenizer, model.config, self.inputs), labels=labels).loss
        if model.config.group_size > 1:
            grouped = pack_bags(model.tokenizer, model.config, [*self.inputs, self.inputs[-1]])
            loss += model(**grouped, labels=labels[[0, 1, 2, 2]], group_sizes=torch.tensor([1, 1, 2])).loss
        return loss

    def answers(self, results):
        return tuple(ranking[0]["label"] for ranking in results)


FAMILIES = {"bagre": Bags()}
VARIANTS = {
    f"{name}/{variant}": recipe for name, each in FAMILIES.items() for variant, recipe in each.variants().items()
}
VOCABULARY = sorted({word for each in FAMILIES.values() for word in re.findall(r"\w+", repr(each.inputs).lower())})


def make(variant, encoder, word_vectors):
    torch.manual_seed(0)
    return FAMILIES[variant.split("/")[0]].make(VARIANTS[variant], encoder, word_vectors).eval()


def family_of(model):
    return FAMILIES[model.config.model_type]


def inputs(model):
    return list(family_of(model).inputs)


def task(model):
    return PIPELINES[model.config.model_type][0]


def predict(model):
    """What the model's pipeline returns for each of its family's inputs."""
    return [pipeline(task(model), model=model)(each) for each in inputs(model)]
