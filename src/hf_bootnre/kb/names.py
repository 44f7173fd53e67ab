"""Finding the names in a text with BootstrapNet: by training it on the given names, or with a trained one."""

from dataclasses import replace

import polars as pl
import torch
from accelerate import Accelerator
from torch import Tensor

from hf_bootnre.corpus.spellings import entity_key
from hf_bootnre.expansion.projection import fit_projection
from hf_bootnre.expansion.recipes import Recipe
from hf_bootnre.expansion.teacher import Nodes
from hf_bootnre.expansion.trainer import Guidance, fit
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion, plan_quotas
from hf_bootnre.training import Checkpoint

from .candidates import Candidates, describe_candidates
from .categories import assign_categories
from .given import Given
from .partitions import Tables
from .reading import States, Text, tensor
from .wholeness import count_shapes, likely_negatives, weigh_names

AMPLE_CANDIDATES = 10_000


def learn_names(
    model: BootstrapNetForSetExpansion,
    text: Text,
    states: States,
    candidates: Candidates,
    known: Given,
    recipe: Recipe | None,
    *,
    project: bool = True,
    seed: int = 0,
    accelerator: Accelerator | None = None,
    checkpoint: Checkpoint | None = None,
) -> tuple[pl.DataFrame, Tables]:
    """Expand the known names among the candidates, after training `model` on them if there is a `recipe`.

    Returns `node, category, score, iteration` for each candidate that is a name, and the state for `recognise_names`.
    """
    raw = describe_candidates(text, states, candidates, model.config.context_pieces or [])
    if recipe and project:
        fit_projection(model.features, raw, candidates.edges, recipe)
    nodes = _nodes(model, raw, candidates)

    def on_nodes(table: pl.DataFrame) -> pl.DataFrame:
        keyed = table.with_columns(key=entity_key(pl.col("name"))).drop("name")
        return candidates.names.select("key", node=pl.int_range(pl.len())).join(keyed, "key").drop("key").sort("node")

    is_given = candidates.names["given"].is_not_null().arg_true().cast(pl.Int64).implode()
    seeds, roles = (on_nodes(table).filter(pl.col("node").is_in(is_given)) for table in (known.seeds, known.roles()))
    given = assign_categories(raw, model.features.widths, seeds, roles)
    del raw
    rejected = on_nodes(known.rejected_names)
    given = given.join(rejected, ["node", "category"], "anti", maintain_order="left")
    labels = given.filter("sure")["category"].unique().sort()
    number = pl.col("category").replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Int64)

    n_nodes = len(candidates.names)
    sure, doubtful = given.filter("sure"), tensor(given.filter(~pl.col("sure"))["node"])
    seed_labels = torch.full((n_nodes,), -1).index_put_((tensor(sure["node"]),), tensor(sure.select(number))[:, 0])
    barred = torch.zeros(n_nodes, len(labels), dtype=torch.bool)
    refused = tensor(rejected.select("node", number).drop_nulls())
    barred[refused[:, 0], refused[:, 1]] = True
    barred[doubtful] = True  # A name of doubtful category would teach its mistakes, as a seed or as a pick.
    negatives = likely_negatives(text, candidates, (seed_labels >= 0).index_fill(0, doubtful, True))
    # A rejection is sure, so together they count for at least a tenth of the likely negatives.
    negatives = torch.cat([negatives, refused[:, 0].repeat(1 + len(negatives) // (10 * len(refused) + 100))])
    guidance = Guidance(
        seed_labels.to(model.device),
        plan_quotas(n_nodes),
        barred.to(model.device),
        negatives.to(model.device),
    )
    if recipe:
        recipe = _for_size(recipe, n_nodes)
        fit(model, nodes, guidance, recipe, seed=seed, accelerator=accelerator, checkpoint=checkpoint)
    with torch.no_grad():
        vectors, _ = model.eval().encoder(**vars(nodes))
        output = model.decode(vectors, guidance.seeds, guidance.quotas, guidance.barred)
        # The last states judge all picks alike, as they will judge the names in new text.
        scores = model.classify(vectors[output["entities"]], output["states"]).gather(1, output["categories"][:, None])
    picked = output.to_dict()
    picks = pl.DataFrame(
        {
            "node": picked["entities"],
            "category": labels.gather(picked["categories"]),
            "score": scores[:, 0].exp().cpu().numpy(),
            "iteration": picked["iterations"],
        }
    )
    given = given.drop("sure")
    categories = labels.extend_constant(None, len(picked["states"]) - len(labels))
    state = {
        "categories": pl.DataFrame({"category": categories, "state": picked["states"].tolist()}),
        "shapes": count_shapes(text, candidates, given),
    }
    found = [given.with_columns(score=1.0, iteration=0), weigh_names(text, candidates, picks, state["shapes"])]
    return pl.concat(found, how="vertical_relaxed"), state


@torch.no_grad()
def recognise_names(
    model: BootstrapNetForSetExpansion, text: Text, states: States, candidates: Candidates, state: Tables
) -> pl.DataFrame:
    """Classify candidates by the `state` that an earlier expansion ended with, as `node, category, score`."""
    nodes = _nodes(model, describe_candidates(text, states, candidates, model.config.context_pieces or []), candidates)
    # oneDNN would keep a kernel for every partition's sizes, and memory would grow with the corpus.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        vectors, _ = model.encoder(**vars(nodes))
    labels = state["categories"]["category"].drop_nulls()
    last_states = torch.tensor(state["categories"]["state"].to_list(), device=model.device)
    scores, best = model.classify(vectors, last_states)[:, : len(labels)].exp().cpu().max(1)
    table = pl.DataFrame({"node": range(len(best)), "category": labels.gather(best.numpy()), "score": scores.numpy()})
    return weigh_names(text, candidates, table.filter(pl.col("score") >= model.config.min_score), state["shapes"])


def _for_size(recipe: Recipe, n_candidates: int) -> Recipe:
    """In a small text many other candidates are names, and the encoder would learn by heart that they are not."""
    share = min(1, n_candidates / AMPLE_CANDIDATES)
    encoder_rate, classifier_rate, decoder_rate = recipe.learning_rates
    rates = share * encoder_rate, classifier_rate, decoder_rate
    return replace(recipe, learning_rates=rates, unlabelled_weight=recipe.unlabelled_weight * share**0.5)


@torch.no_grad()
def _nodes(model: BootstrapNetForSetExpansion, raw: Tensor, candidates: Candidates) -> Nodes:
    patterns = model.embed_patterns(candidates.patterns.to_list())
    return Nodes(model.features(raw), patterns, candidates.edges.to(model.device))
