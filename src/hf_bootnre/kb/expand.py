"""`expand`: from a few seeds of each category to a list of entities, on a graph or on raw text."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from accelerate import Accelerator

from hf_bootnre import hub
from hf_bootnre.corpus.inputs import read_seeds
from hf_bootnre.corpus.tables import Table, describe
from hf_bootnre.expansion.recipes import RECIPES, Recipe
from hf_bootnre.expansion.run import load_model, origins, recipe_for, train_and_expand, write_card
from hf_bootnre.expansion.sources import GraphSource, read_graph
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion, plan_quotas
from hf_bootnre.output import check_output
from hf_bootnre.training import Checkpoint, choose_recipe, start_run

from .decisions import read_decisions
from .graph_seeds import guide_graph
from .knowledge_base import MANIFEST, KnowledgeBase
lazy from .expand_text import expand_text

type ModelSource = str | Path | BootstrapNetForSetExpansion | KnowledgeBase

RESULT_FILES = [MANIFEST, "entities.csv", "report.html", "README.md", "data/entities.parquet", "models/expansion/"]


def expand(
    source: Table,
    seeds: Table | Mapping[str, Iterable[str]] | None = None,
    *,
    out: str | Path | None = None,
    recipe: str | Recipe = "default",
    iterations: int | None = None,
    per_iteration: int | None = None,
    model: ModelSource | None = None,
    init_from: ModelSource | None = None,
    decisions: Table | None = None,
    seed: int = 0,
    encoder: str | Path | None = None,
    word_vectors: str | Path | None = None,
    resume: bool = False,
    push_to_hub: str | None = None,
    accelerator: Accelerator | None = None,
) -> KnowledgeBase:
    """Find more names of each category of `seeds` in `source`, and save the result in `out` if that is given.

    source: A corpus, a CoNLL-format file, a table `entity,pattern,count`, or `conll` or `ontonotes`.
    seeds: A table `name,category`, or `{category: [names]}`. The two named graphs bring their own.
    iterations, per_iteration: Fix the quotas. Without both, a category grows while it has plausible candidates.
    model: A saved model, or a result that holds one, to expand with as it is.
    init_from: The same, to go on training.
    decisions: Accepted and rejected names. Those of an earlier result in `out` apply too.
    resume: Go on from the last whole round of an interrupted run with the same arguments.
    push_to_hub: A repository to upload the result to, privately.
    """
    chosen = choose_recipe(recipe, RECIPES)
    _check_options(iterations, per_iteration, model, init_from, encoder, word_vectors)
    accelerator = start_run(accelerator, seed)
    with accelerator.main_process_first():  # Only one process should download.
        if out is not None:
            check_output(out, RESULT_FILES)
        if push_to_hub is not None:
            hub.check_token(push_to_hub)
        given = None if seeds is None else read_seeds(seeds)
        decided = read_decisions(decisions, earlier=out)
        source = list(source) if isinstance(source, Iterator) else source  # Its first row is read twice.
        data = read_graph(source)
        if given is None:
            if data is None or data.seeds is None:
                raise InputError(f"{describe(source, 'The source')} needs seeds. Give --seeds, a table name,category.")
            given = read_seeds(data.seeds)
        options: dict[str, Any] = {"model": _load(model), "init_from": _load(init_from)}

    options |= {"out": out, "seed": seed, "encoder": encoder, "word_vectors": word_vectors}
    options |= {"resume": resume, "accelerator": accelerator}
    if data is None:
        result = expand_text(
            source, given, decided, recipe=recipe, iterations=iterations, per_iteration=per_iteration, **options
        )
    else:
        quotas = plan_quotas(len(data.graph.names), iterations, per_iteration)
        result = _expand_graph(source, data, given, decided, chosen, quotas, options)

    if accelerator.is_main_process:
        if out is not None:
            result.save_pretrained(out)
            Checkpoint(out, None, accelerator).clear()
        if push_to_hub is not None:
            log.info(f"Uploaded to {hub.push(out, push_to_hub) if out else result.push_to_hub(push_to_hub)}")
    accelerator.wait_for_everyone()
    return result


def _check_options(
    iterations: int | None,
    per_iteration: int | None,
    model: object,
    init_from: object,
    encoder: object,
    word_vectors: object,
) -> None:
    for option, number in {"--iterations": iterations, "--per-iteration": per_iteration}.items():
        if number is not None and number < 1:
            raise InputError(f"{option} must be at least 1, not {number}.")
    if model is not None and init_from is not None:
        raise InputError("Give --model to use a model as it is, or --init-from to train it further, but not both.")
    if (model is not None or init_from is not None) and (encoder is not None or word_vectors is not None):
        log.warning("--encoder and --word-vectors are not used: the saved model brings its own features.")
    elif encoder is not None and word_vectors is not None:
        log.warning("--encoder is not used: the features come from --word-vectors.")


def _load(source: ModelSource | None) -> BootstrapNetForSetExpansion | None:
    """A folder or a Hub id may be a model's, or that of a result that holds one."""
    if source is None or isinstance(source, BootstrapNetForSetExpansion):
        return source
    if isinstance(source, KnowledgeBase):
        try:
            return source.models["expansion"]  # type: ignore[return-value]
        except (KeyError, OSError, ValueError) as error:
            raise InputError(f"Cannot load the result's expansion model: {error}") from error
    if Path(source, MANIFEST).expanduser().is_file():
        return _load(KnowledgeBase.from_pretrained(source))
    try:
        return load_model(source)
    except InputError:
        with suppress(InputError):
            return _load(KnowledgeBase.from_pretrained(source))
        raise


def _expand_graph(
    source: Table,
    data: GraphSource,
    seeds: pl.DataFrame,
    decisions: pl.DataFrame,
    recipe: Recipe,
    quotas: list[int],
    options: dict[str, Any],
) -> KnowledgeBase:
    graph, start = data.graph, options["model"] or options["init_from"]
    sizes = {"entities": len(graph.names), "patterns": len(graph.patterns), "edges": graph.edges.shape[1]}
    log.info(f"The graph has {', '.join(f'{size:,} {name}' for name, size in sizes.items())}.")
    categories, guidance, summary = guide_graph(graph.names, seeds, decisions, quotas)
    recipe = recipe_for(start, recipe) if options["init_from"] else recipe
    model, members = train_and_expand(graph, guidance, recipe, **options)
    encoders = [] if start else origins(recipe, options["encoder"], options["word_vectors"])
    if options["model"] is None:
        counts = sizes | {"categories": len(categories), "seeds": int((guidance.seeds >= 0).sum())}
        write_card(model, recipe, source, encoders, counts, options["seed"])

    names = pl.Series([graph.names[entity] for entity in members["entity"]])
    entities = members.select(
        name=names,
        category=pl.Series(categories).gather(members["category"]),
        score="score",
        iteration="iteration",
        mentions=data.mentions.gather(members["entity"]),
        spellings=names,
        patterns="patterns",
    )
    made: dict[str, Any] = {"command": "expand", "recipe": model.config.recipe if options["model"] else recipe.name}
    made |= {"seed": options["seed"], "encoder": next(iter(encoders), None), "graph": sizes}
    return KnowledgeBase(entities, summary=made | summary, models={"expansion": model}, state={"decisions": decisions})
