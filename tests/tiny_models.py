"""Every variant of both models at toy size, with a tiny set of inputs for each family."""

import re
from dataclasses import replace

import torch
from transformers import pipeline

from hf_bootnre.expansion import recipes as expansion_recipes
from hf_bootnre.expansion import trainer as expansion_trainer
from hf_bootnre.models.bag_inputs import pack_bags
from hf_bootnre.models.entity_graph import EntityGraph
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

    def trained(self, model):
        return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}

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


CITIES, RIVERS = ["Oslo", "Lima", "New York", "Cairo"], ["Nile", "Rhine", "Danube", "Po"]
PEOPLE = ["Ada Byron", "Ibsen", "Grieg"]


def link(names, *patterns):
    return [[name, pattern] for name in names for pattern in patterns]


class Graphs:
    inputs = (
        {
            "edges": link(CITIES, "mayor of @ENTITY", "@ENTITY airport")
            + link(RIVERS, "down the @ENTITY", "@ENTITY flows")
            + link(["Cairo", "Po"], "near @ENTITY"),
            "seeds": {"city": CITIES[:2], "river": RIVERS[:2]},
        },
        {"edges": link(PEOPLE, "@ENTITY was born"), "seeds": {"person": PEOPLE[:1]}},
    )
    truth = dict.fromkeys(CITIES[2:], "city") | dict.fromkeys(RIVERS[2:], "river")

    def variants(self):
        recipes = expansion_recipes.RECIPES
        return recipes | {"one-encoder": replace(recipes["default"], context_encoder=None)}

    def make(self, recipe, encoder, word_vectors):
        # Passing `encoder` to `new_model` would drop a recipe's second encoder.
        recipe = replace(recipe, encoder=(encoder, None), context_encoder=recipe.context_encoder and (encoder, 1))
        static = recipe.features in {"words", "random"}
        return expansion_trainer.new_model(recipe, word_vectors=word_vectors if static else None)

    def trained(self, model):
        frozen = ("features.encoder.", "features.context_encoder.")
        return {name: weight for name, weight in model.named_parameters() if not name.startswith(frozen)}

    def encode(self, model, edges):
        graph = EntityGraph.from_edges(*zip(*edges, strict=True))
        entities = model.features(model.read_graph(graph))
        return graph.names, model.encoder(entities, model.embed_patterns(graph.patterns), graph.edges)[0]

    def together_and_apart(self, model):
        """Graphs that share no node are this model's batch."""
        first, second = (each["edges"] for each in self.inputs)
        both, *apart = (dict(zip(*self.encode(model, edges), strict=True)) for edges in [first + second, first, second])
        return both, apart[0] | apart[1]

    def loss(self, model):
        names, vectors = self.encode(model, self.inputs[0]["edges"])
        labels = torch.tensor([int(name in RIVERS) for name in names])
        seeds = labels.masked_fill(torch.tensor([name in self.truth for name in names]), -1)
        targets = torch.nn.functional.one_hot(labels, 2 + model.config.background).float()
        return model.decode(vectors, seeds, [1, 1], targets=targets, probes=torch.arange(len(names))).loss

    def answers(self, results):
        return {pick["name"]: pick["category"] for pick in results[0]}


FAMILIES = {"bagre": Bags(), "bootstrapnet": Graphs()}
VARIANTS = {
    f"{name}/{variant}": recipe for name, family in FAMILIES.items() for variant, recipe in family.variants().items()
}
VOCABULARY = sorted({word for each in FAMILIES.values() for word in re.findall(r"\w+", repr(each.inputs).lower())})


def make(variant, encoder, word_vectors, **settings):
    recipe = replace(VARIANTS[variant], model={**VARIANTS[variant].model, **settings})
    torch.manual_seed(0)
    return FAMILIES[variant.split("/")[0]].make(recipe, encoder, word_vectors).eval()


def family_of(model):
    return FAMILIES[model.config.model_type]


def inputs(model):
    return list(family_of(model).inputs)


def task(model):
    return PIPELINES[model.config.model_type][0]


def predict(model):
    """What the model's pipeline returns for each of its family's inputs."""
    return pipeline(task(model), model=model)(inputs(model))
