"""The `entity-set-expansion` pipeline."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import torch

from .entity_graph import EntityGraph
from .modeling_bootstrapnet import plan_quotas
from .pretrained import BootNREPipeline


class EntitySetExpansionPipeline(BootNREPipeline):
    """Takes `{"edges": [[entity, pattern], ...], "seeds": {category: [names]}}`; `@ENTITY` marks a pattern's gap.

    Returns `{"name", "category", "score", "iteration"}` for each new entity, in the order found.
    `iterations` and `per_iteration` fix the quotas; without them it goes on while there are plausible candidates.
    """

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {name: options[name] for name in ("iterations", "per_iteration") if name in options}, {}

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        """Expand one graph or many. `batch_size` is not needed: each graph is a batch of its own."""
        return super().__call__(inputs, **options | {"batch_size": 1})

    def preprocess(self, input_: Mapping[str, Any], **_: Any) -> dict[str, Any]:
        """Number the graph's nodes and find the seeds among them."""
        if not isinstance(input_, Mapping) or not input_.get("edges") or not input_.get("seeds"):
            raise ValueError('Give {"edges": [[entity, pattern], ...], "seeds": {category: [names]}}, neither empty.')
        graph = EntityGraph.from_edges(*([edge[side] for edge in input_["edges"]] for side in (0, 1)))
        numbers = {name: number for number, name in enumerate(graph.names)}
        seeds = torch.full((len(numbers),), -1)
        for category, (label, names) in enumerate(input_["seeds"].items()):
            if isinstance(names, str) or not names:
                raise ValueError(f"Give the seeds of {label!r} as a list of one or more names.")
            for name in names:
                if name not in numbers:
                    raise ValueError(f"The seed {name!r} is in no edge. Nearest: {get_close_matches(name, numbers)}.")
                if seeds[numbers[name]] not in (-1, category):
                    raise ValueError(f"The seed {name!r} is in two categories. Keep one of them.")
                seeds[numbers[name]] = category
        return {"graph": graph, "seeds": seeds, "labels": list(input_["seeds"])}

    def _forward(self, input_tensors: dict[str, Any], **options: Any) -> Any:
        model: Any = self.model
        graph = input_tensors["graph"]
        return input_tensors | dict(
            model(
                entities=model.features(model.read_graph(graph)),
                patterns=model.embed_patterns(graph.patterns),
                edges=graph.edges.to(model.device),
                seeds=input_tensors["seeds"],
                quotas=plan_quotas(len(graph.names), **options),
            )
        )

    def postprocess(self, model_outputs: Any, **_: Any) -> list[dict[str, Any]]:
        """Name what was picked."""
        names, labels = model_outputs["graph"].names, model_outputs["labels"]
        columns = (model_outputs[key].tolist() for key in ("entities", "categories", "scores", "iterations"))
        return [
            {"name": names[entity], "category": labels[category], "score": score, "iteration": iteration}
            for entity, category, score, iteration in zip(*columns, strict=True)
        ]
