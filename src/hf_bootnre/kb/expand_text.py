"""`expand` on raw text: the first half of a build."""

from dataclasses import replace
from pathlib import Path

import polars as pl
from accelerate import Accelerator

from hf_bootnre.corpus.documents import Corpus
from hf_bootnre.expansion.recipes import Recipe as NameRecipe
from hf_bootnre.messages import InputError
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion, plan_quotas
from hf_bootnre.training import Checkpoint, choose_recipe, start_run

from .given import apply_decisions
from .knowledge_base import KnowledgeBase
from .learning import Learner, Start
from .merging import merge_findings
from .partitions import PARTITION_SIZE, open_partitions
from .reading import digest
from .recipes import RECIPES
from .survey import survey


def expand_text(
    source: Corpus,
    seeds: pl.DataFrame,
    decisions: pl.DataFrame,
    *,
    out: str | Path | None,
    recipe: str | NameRecipe,
    iterations: int | None,
    per_iteration: int | None,
    model: BootstrapNetForSetExpansion | None,
    init_from: BootstrapNetForSetExpansion | None,
    seed: int,
    encoder: str | Path | None,
    word_vectors: str | Path | None,
    resume: bool,
    accelerator: Accelerator | None,
) -> KnowledgeBase:
    """The result, unsaved. The arguments are those of `expand`."""
    loaded = model or init_from
    if loaded is not None and not loaded.config.entity_numbers:
        raise InputError(
            "This model was trained on a graph, so it cannot tell names from other words. "
            "Give it a graph or a CoNLL file, or leave it out to train on this text."
        )
    settings = choose_recipe(recipe, RECIPES) if isinstance(recipe, str) else replace(RECIPES["default"], names=recipe)
    start, given = (
        Start(settings, seed, encoder, word_vectors, loaded),
        apply_decisions(seeds, None, decisions).unified(),
    )
    accelerator = start_run(accelerator, seed)
    with open_partitions(source, out if accelerator.is_main_process else None, PARTITION_SIZE) as partitions:
        surveyed = survey(partitions, given, decisions, settings.sample_size)
        learner = Learner(start, surveyed.sample, given, accelerator)
        inputs = digest(*surveyed.sample["text"], given.seeds.rows(), given.rejected_names.rows())
        checkpoint = Checkpoint(out, (settings, start.describe(), inputs), accelerator, resume)
        learner.learn_names(train=model is None, checkpoint=checkpoint)
        tables, counts = merge_findings(learner.read_all(partitions))
    entities = tables["entities"]
    if iterations or per_iteration:
        entities = _within_quotas(entities, plan_quotas(len(entities), iterations, per_iteration))
    summary = {"command": "expand", **start.describe(), **surveyed.summary, **counts}
    state = learner.finder.state | {"decisions": decisions}
    return KnowledgeBase(entities, summary=summary, models=learner.finder.models, state=state)


def _within_quotas(entities: pl.DataFrame, quotas: list[int]) -> pl.DataFrame:
    """The decoder picks spellings and pieces of names, while a quota counts entities. So it is applied afterwards."""
    is_new = pl.col("iteration") > 0
    rank = is_new.cast(pl.Int64).cum_sum().over("category")
    ranked = entities.with_columns(iteration=pl.when(is_new).then((rank - 1) // quotas[0] + 1).otherwise(0))
    return ranked.filter(pl.col("iteration") <= len(quotas))
