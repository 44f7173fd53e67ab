"""Cumulative precision against throughput, the measure of the BootstrapNet paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from datasets import Features, List, Value
from evaluate import Metric, MetricInfo
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hf_bootnre.corpus.tables import Table, describe, read_table
from hf_bootnre.expansion.loaders import GRAPHS, load_graph
from hf_bootnre.messages import InputError, log
from hf_bootnre.output import staged_file

REPORTED_ITERATIONS = (10, 20)  # The columns of the paper's Table 2.


class ExpansionPrecision(Metric):
    """The precision of all picks up to each iteration, overall and per category.

    Args:
        predictions: the category that each entity was given.
        references: each entity's true categories. Any of them is right; an empty list makes the pick wrong.
        iterations: when each entity was picked. Seeds have 0, and count towards throughput alone.

    Returns:
        precision, picks: over all iterations. Precision is None without picks.
        p@10, picks@10, p@20, picks@20: the same up to that iteration.
        curve: `{iteration, picks, throughput, precision}` for each iteration that picked something.
        categories: all of the above for each category.
    """

    def _info(self) -> MetricInfo:
        return MetricInfo(
            description="Cumulative precision against throughput of an entity set expansion.",
            citation="Yan, Han, He and Sun (2020): End-to-End Bootstrapping Neural Network for Entity Set Expansion.",
            inputs_description=ExpansionPrecision.__doc__,
            features=Features(predictions=Value("string"), references=List(Value("string")), iterations=Value("int64")),
        )

    def _compute(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]], iterations: Sequence[int]
    ) -> dict[str, Any]:
        right = [category in truth for category, truth in zip(predictions, references, strict=True)]
        rows = pl.DataFrame({"category": list(predictions), "iteration": list(iterations), "right": right})
        by_category = sorted(rows.partition_by("category", as_dict=True).items())
        return _summarise(rows) | {"categories": {category: _summarise(part) for (category,), part in by_category}}


def _summarise(rows: pl.DataFrame) -> dict[str, Any]:
    picks = rows.filter(pl.col("iteration") > 0)
    result: dict[str, Any] = {"precision": picks["right"].mean(), "picks": len(picks)}
    for last in REPORTED_ITERATIONS:
        right = picks.filter(pl.col("iteration") <= last)["right"]
        result |= {f"p@{last}": right.mean(), f"picks@{last}": len(right)}
    so_far = pl.col("len").cum_sum()
    curve = (
        picks.group_by("iteration")
        .agg(pl.len(), pl.sum("right"))
        .sort("iteration")
        .select(
            "iteration",
            picks=so_far,
            throughput=so_far + (len(rows) - len(picks)),
            precision=pl.col("right").cum_sum() / so_far,
        )
    )
    return result | {"curve": curve.to_dicts()}


def evaluate(expansion: Table, key: Table, *, plot: str | Path | None = None) -> dict[str, Any]:
    """Score an expansion with `ExpansionPrecision`. `not_in_key` counts the picks that are wrong for that reason.

    expansion: a folder that `expand` or `build` wrote, or a table `name,category,iteration`.
    key: a table `name,category` with a row for each true category of a name, or "conll" or "ontonotes".
    plot: an image file (.png, .svg or .pdf) for the overall curve and those of the categories.
    """
    if plot is not None and Path(plot).suffix.lower() not in {".png", ".svg", ".pdf"}:
        raise InputError(f"Cannot draw a plot as {plot}. Give a name that ends in .png, .svg or .pdf.")
    entities = _read_entities(expansion)
    if isinstance(key, str) and key in GRAPHS and not Path(key).is_file():
        key = load_graph(key)["key"]
    truth = read_table(key, ["name", "category"], name="key")
    if unknown := sorted(set(entities["category"]) - set(truth["category"])):
        problem = f"{describe(key, 'key')} has no row for the categories {unknown}"
        if len(unknown) == entities["category"].n_unique():
            raise InputError(f"{problem}. Its own are {sorted(set(truth['category']))}: use the same names in both.")
        log.warning("%s, so all their picks count as wrong.", problem)

    entities = entities.join(truth.group_by("name").agg(truth="category"), on="name", how="left")
    result = ExpansionPrecision(keep_in_memory=True).compute(
        predictions=entities["category"].to_list(),
        references=[categories or [] for categories in entities["truth"].to_list()],
        iterations=entities["iteration"].to_list(),
    )
    result["not_in_key"] = entities.filter(pl.col("iteration") > 0)["truth"].null_count()
    if plot is not None:
        figure = Figure(figsize=(12, 4.2), layout="constrained")
        overall, by_category = figure.subplots(1, 2)
        plot_precision({"all categories": result}, overall)
        plot_precision(result["categories"], by_category)
        with staged_file(plot) as file:
            figure.savefig(file, format=Path(plot).suffix[1:].lower(), dpi=150)
    return result


def _read_entities(source: Table) -> pl.DataFrame:
    if isinstance(source, str | Path) and Path(source).is_dir():
        source = Path(source, "entities.csv")
    label = describe(source, "expansion")
    rows = read_table(source, ["name", "category", "iteration"], name="expansion")
    if rows.is_empty():
        raise InputError(f"{label} has no entities. Give a result of `expand`.")
    for row, iteration in rows.filter(~pl.col("iteration").str.contains(r"^[0-9]{1,9}$"))["row", "iteration"].rows():
        raise InputError(f"{label}, row {row}: the iteration is {iteration!r}. Give 0 for a seed, or 1 and up.")
    entities = rows.cast({"iteration": pl.Int64}).sort("iteration", "row").unique("name", keep="first")
    if repeats := len(rows) - len(entities):
        log.warning("%s: %d rows repeat a name, which counts once, at its first iteration.", label, repeats)
    return entities


def plot_precision(results: Mapping[str, Mapping[str, Any]], axes: Axes | None = None) -> Figure:
    """Draw the `curve` of each named result as in the paper's Figure 3, on `axes` or on a new figure."""
    axes = axes or Figure(figsize=(7, 4.2), layout="constrained").subplots()
    lines = [
        axes.plot(
            [point["throughput"] for point in result["curve"]],
            [point["precision"] for point in result["curve"]],
            marker="os^vDP*"[index % 7],  # Colours repeat after ten lines.
            markersize=3,
        )[0]
        for index, result in enumerate(results.values())
    ]
    axes.set(xlabel="Throughput (entities, with seeds)", ylabel="Cumulative precision", ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    labels = [name.replace("$", r"\$") for name in results]
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    return axes.get_figure(root=True)  # type: ignore[return-value]
