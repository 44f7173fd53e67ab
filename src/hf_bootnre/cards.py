"""A trained model's README.md, filled from its run. It holds no text of the corpus and no path of this machine."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2
from huggingface_hub import EvalResult, ModelCardData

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
    scores: what was measured on `scored_on`. Those that are plain numbers are shown, and go into `model-index`.
    """
    family = model.config.model_type
    task, _ = PIPELINES[family]
    numbers = {
        name: round(value, 4)
        for name, value in (scores or {}).items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
    test_data = _without_path(scored_on or "held-out data")
    test_id = re.sub(r"[^A-Za-z0-9_]+", "-", test_data).strip("-") or "unnamed"
    metadata = ModelCardData(
        library_name="transformers",
        tags=["hf-bootnre", task, "custom_code"],
        base_model=[str(encoder) for encoder in encoders if _is_hub_id(encoder)] or None,
        model_name=f"{family}-{recipe}",
        eval_results=[
            EvalResult(task, test_id, test_data, metric_type=name, metric_value=value)
            for name, value in numbers.items()
        ]
        or None,
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hf_bootnre", "card_templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"code": _as_code, "number": "{:,}".format}
    return environment.get_template(f"{family}.md").render(
        metadata=metadata.to_yaml(),
        task=task,
        config=model.config,
        n_parameters=model.num_parameters(),
        recipe=recipe,
        data=data and _without_path(data),
        encoders=[encoder if _is_hub_id(encoder) else _without_path(encoder) for encoder in encoders],
        settings=dict(_flatten(settings or {})),
        counts=counts or {},
        scores=numbers,
        scored_on=test_data,
        versions=", ".join(f"{library} {version(library)}" for library in LIBRARIES),
    )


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
