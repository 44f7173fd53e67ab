"""A whole run on a graph: from names and seeds to a trained model and its picks."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import polars as pl
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn import functional

from hf_bootnre.cards import model_card
from hf_bootnre.encoders import GLOVE_REPOSITORY
from hf_bootnre.messages import InputError, log, progress
from hf_bootnre.models.entity_graph import EntityGraph
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion
from hf_bootnre.training import Checkpoint, start_run

from .projection import fit_projection
from .recipes import RECIPES, Recipe
from .teacher import Nodes
from .trainer import Guidance, expand_graph, fit, new_model, uses_word_vectors

N_PATTERNS = 3  # Shown for each entity.


def train_and_expand(
    graph: EntityGraph,
    guidance: Guidance,
    recipe: Recipe,
    *,
    out: str | Path | None = None,
    model: BootstrapNetForSetExpansion | None = None,
    init_from: BootstrapNetForSetExpansion | None = None,
    seed: int = 0,
    encoder: str | Path | None = None,
    word_vectors: str | Path | None = None,
    resume: bool = False,
    accelerator: Accelerator | None = None,
) -> tuple[BootstrapNetForSetExpansion, pl.DataFrame]:
    """Train a model, unless one is given, and return it with its seeds and picks, best first.

    Their columns are `entity` and `category` (both numbers), `score`, `iteration` and `patterns`.
    out: Where the result will go, by which an interrupted run is found. Nothing is written there.
    """
    accelerator = start_run(accelerator, seed)
    checkpoint = Checkpoint(
        out, (recipe, seed, str(encoder), str(word_vectors), _digest(graph, guidance, init_from)), accelerator, resume
    )
    with accelerator.main_process_first():  # Only one process should download.
        network = model or init_from or new_model(recipe, encoder, word_vectors)
    network.to(accelerator.device)
    guidance = guidance.to(accelerator.device)
    nodes = embed_graph(network, graph, read_names(network, graph, accelerator), None if model or init_from else recipe)
    if model is None:
        fit(network, nodes, guidance, recipe, seed=seed, accelerator=accelerator, checkpoint=checkpoint)
    found = expand_graph(network, nodes, guidance).to_dict()

    given = (guidance.seeds >= 0).nonzero()[:, 0].cpu()
    seeds = pl.DataFrame({"entity": given.numpy(), "category": guidance.seeds.cpu()[given].numpy()})
    picks = pl.DataFrame(
        [found[key] for key in ("entities", "categories", "scores", "iterations")],
        {"entity": pl.Int64, "category": pl.Int64, "score": pl.Float64, "iteration": pl.Int64},
    )
    members = pl.concat([seeds.with_columns(score=1.0, iteration=pl.lit(0, pl.Int64)), picks])
    members = members.join(_telling_patterns(graph, members), "entity", "left")
    return network, members.sort("score", "iteration", "entity", descending=[True, False, False])


def read_names(model: BootstrapNetForSetExpansion, graph: EntityGraph, accelerator: Accelerator) -> Tensor:
    """The raw features of all names, `(n_entities, raw width)`. Each process reads its share of them."""
    size = -(-len(graph.names) // accelerator.num_processes)
    part = slice(accelerator.process_index * size, (accelerator.process_index + 1) * size)
    with accelerator.autocast():
        raw = model.read_graph(graph, part, progress)
    if accelerator.num_processes == 1:
        return raw
    return accelerator.gather(functional.pad(raw, (0, 0, 0, size - len(raw))))[: len(graph.names)]


@torch.no_grad()
def embed_graph(model: BootstrapNetForSetExpansion, graph: EntityGraph, raw: Tensor, recipe: Recipe | None) -> Nodes:
    """Project `raw` features. With a `recipe`, the projection is first fitted to this graph, as a new model needs."""
    edges = graph.edges.to(raw.device)
    if recipe:
        fit_projection(model.features, raw, edges, recipe)
    return Nodes(model.features(raw), model.embed_patterns(graph.patterns), edges)


def load_model(source: str | Path) -> BootstrapNetForSetExpansion:
    """The model in a folder or on the Hub."""
    try:
        return BootstrapNetForSetExpansion.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load an expansion model from {source}: {error}") from error


def recipe_for(model: BootstrapNetForSetExpansion, recipe: Recipe) -> Recipe:
    """The recipe by which a saved model goes on training: its own, if `recipe` is for another kind of network."""
    if recipe.model.get("residual", False) == model.config.residual or model.config.recipe not in RECIPES:
        return recipe
    log.info(f"The model was made by the recipe {model.config.recipe}, so it trains by that.")
    return RECIPES[model.config.recipe]


def origins(recipe: Recipe, encoder: str | Path | None, word_vectors: str | Path | None) -> list[str]:
    """Where the pretrained features of `new_model` come from."""
    if uses_word_vectors(recipe, encoder, word_vectors):
        return [os.fspath(word_vectors or GLOVE_REPOSITORY)]
    if encoder is not None:
        return [os.fspath(encoder)]
    second = recipe.context_encoder if recipe.features == "transformer" else None
    return [source for source, _ in filter(None, [recipe.encoder, second])]


def write_card(
    model: BootstrapNetForSetExpansion,
    recipe: Recipe,
    source: object,
    encoders: list[str],
    counts: Mapping[str, int],
    seed: int,
) -> None:
    """Set the card of a model that was trained on `source`."""
    omitted = {"name", "model", "encoder", "context_encoder"}
    settings = {key: value for key, value in asdict(recipe).items() if key not in omitted}
    model.card = model_card(
        model,
        recipe=recipe.name,
        data=source if isinstance(source, str | os.PathLike) else None,
        encoders=encoders,
        settings={**recipe.model, **settings, "seed": seed},
        counts=counts,
    )


def _telling_patterns(graph: EntityGraph, members: pl.DataFrame) -> pl.DataFrame:
    """For each member, the patterns whose other entities are most surely of its category, joined by `|`."""
    entities, patterns = graph.edges
    edges = pl.DataFrame(
        {"entity": entities.numpy(), "pattern": patterns.numpy(), "count": graph.counts.numpy()}
    ).with_columns(size=pl.len().over("pattern"))
    support = pl.sum("score").over("pattern", "category") - pl.col("score")
    best = (
        edges.join(members, "entity")
        .with_columns(merit=(support / (pl.col("size") + 1)).round(4))
        .sort("merit", "count", "pattern", descending=[True, True, False])
        .group_by("entity", maintain_order=True)
        .head(N_PATTERNS)
    )
    texts = pl.Series([graph.patterns[pattern] for pattern in best["pattern"]], dtype=pl.String)
    return best.with_columns(patterns=texts).group_by("entity").agg(pl.col("patterns").str.join("|"))


def _digest(graph: EntityGraph, guidance: Guidance, start: BootstrapNetForSetExpansion | None) -> str:
    digest = hashlib.sha256(repr(list(guidance.quotas)).encode())
    for texts in (graph.names, graph.patterns):
        digest.update("\0".join(texts).encode())
    projection = None if start is None else start.features.projection.weight
    for tensor in (graph.edges, graph.counts, guidance.seeds, guidance.barred, guidance.negatives, projection):
        if tensor is not None:
            digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()
