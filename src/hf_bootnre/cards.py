"""A trained model's README.md, filled from its run. It holds no text of the corpus and no path of this machine."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_bootnre.models.pretrained import PIPELINES, BootNREModel

LIBRARIES = ["hf-bootnre", "transformers", "torch"]


def model_card(
    model: BootNREModel,
    *,
    recipe: str,
    data: str | os.PathLike[str] | None = None,
    encoders: Sequence[str | os.PathLike[str]] = (),
    settings: Mapping[str, object] | None = None,
    counts: Mapping[str, int] | None = None,
    scores: Mapping[str, object] | None = None,
    scored_on: str | os.PathLike[str] | None = None,
) -> str:
    """The card of `model` as Markdown with Hub metadata, to be kept as `model.card`.

    data, scored_on: the name or path of the training data and of the test data. A path is cut to its last part.
    encoders: the Hub ids or folders that the model started from.
    settings: the recipe's values and the random seed.
    counts: the sizes of the training data, such as `{"sentences": 1864}`.
    scores: what was measured on `scored_on`; see `with_scores`.
    """
    family = model.config.model_type
    task, _ = PIPELINES[family]
    metadata = ModelCardData(
        library_name="transformers",
        tags=["hf-bootnre", task, "custom_code"],
        base_model=[str(encoder) for encoder in encoders if _is_hub_id(encoder)] or None,
        model_name=f"{family}-{recipe}",
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hf_bootnre", "card_templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"code": _as_code, "number": "{:,}".format}
    card = environment.get_template(f"{family}.md").render(
        metadata=metadata.to_yaml(),
        task=task,
        config=model.config,
        n_parameters=model.num_parameters(),
        recipe=recipe,
        data=data and _without_path(data),
        encoders=[encoder if _is_hub_id(encoder) else _without_path(encoder) for encoder in encoders],
        settings=dict(_flatten(settings or {})),
        counts=counts or {},
        versions=", ".join(f"{library} {version(library)}" for library in LIBRARIES),
    )
    return with_scores(card, scores or {}, scored_on or "held-out data")


def with_scores(card: str, scores: Mapping[str, object], scored_on: str | os.PathLike[str]) -> str:
    """Add a measurement to one of our cards, above any earlier ones, as a table and as `model-index`.

    scores: what an `evaluate` function returned, or a part of it. Only its plain numbers are used.
    """
    numbers = {
        name: round(value, 4)
        for name, value in scores.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
    if not numbers:
        return card
    page, data = ModelCard(card), _without_path(scored_on)
    task = next(task for task, _ in PIPELINES.values() if task in page.data["tags"])
    data_id = re.sub(r"[^A-Za-z0-9_]+", "-", data).strip("-") or "unnamed"  # The Hub wants the shape of an id.
    results = [EvalResult(task, data_id, data, name, value) for name, value in numbers.items()]
    page.data["eval_results"] = results + (page.data["eval_results"] or [])
    rows = "".join(f"| {_as_code(name)} | {value:,} |\n" for name, value in numbers.items())
    section = f"## Scores\n\nMeasured on {_as_code(data)}.\n\n| Measure | Value |\n|---|---:|\n{rows}\n"
    page.text = re.sub(r"(?m)^## Scores\n\n(None was measured.*\n\n)?", lambda _: section, page.text, count=1)
    return page.content


def _is_hub_id(source: object) -> bool:
    return isinstance(source, str) and bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) and not Path(source).exists()


def _without_path(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_without_path, value))
    return Path(value).name if isinstance(value, str | os.PathLike) else str(value)


def _flatten(settings: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", text) for inner, text in _flatten(value))
        else:
            yield name, _without_path(value)


def _as_code(text: object) -> str:
    """The user's own words, as Markdown that is safe inside a table."""
    return "`" + (" ".join(str(text).split()).replace("`", "'").replace("|", r"\|") or " ") + "`"
