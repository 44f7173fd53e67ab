"""Making a BootstrapNet from a recipe, and Algorithm 1 of Yan et al. (2020), which trains it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from hf_bootnre.encoders import load_encoder, load_static_vectors, load_word_vectors
from hf_bootnre.messages import progress
from hf_bootnre.models.configuration_bootstrapnet import BootstrapNetConfig
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion, BootstrapNetOutput
from hf_bootnre.models.node_features import NodeFeatures
from hf_bootnre.models.segments import segment_mean
from hf_bootnre.training import Checkpoint, reseed, start_run

from .recipes import Recipe
from .teacher import Neighbourhoods, Nodes, Teacher


@dataclass(frozen=True)
class Guidance:
    """What is known of a graph's entities.

    seeds: `(n_entities,)`, a category from 0 up, or -1.
    quotas: The most picks of a category in each iteration.
    barred: `(n_entities, n_categories)`, true where an entity must not be picked.
    negatives: `(n_negatives,)`, entities that are likely to be in no category. Repeats count as weight.
    """

    seeds: Tensor
    quotas: Sequence[int]
    barred: Tensor | None = None
    negatives: Tensor | None = None

    def to(self, device: torch.device) -> Guidance:
        """The same on another device."""
        moved: dict[str, Any] = {name: each.to(device) for name, each in vars(self).items() if torch.is_tensor(each)}
        return replace(self, **moved)


def uses_word_vectors(recipe: Recipe, encoder: str | Path | None, word_vectors: str | Path | None) -> bool:
    """Whether `new_model` reads word vectors, and no transformer."""
    return word_vectors is not None or (recipe.features in {"words", "random"} and encoder is None)


def new_model(
    recipe: Recipe, encoder: str | Path | None = None, word_vectors: str | Path | None = None
) -> BootstrapNetForSetExpansion:
    """An untrained model with its tokenizers and its pretrained features."""
    settings: dict[str, Any] = {"recipe": recipe.name, **recipe.model}
    weights: dict[str, Any] = {}
    context_tokenizer = None
    if recipe.features == "transformer" and word_vectors is None:
        tokenizer, transformer = load_encoder(encoder or recipe.encoder[0], recipe.encoder[1])
        settings["encoder_config"], weights["encoder"] = transformer.config, transformer.state_dict()
        if recipe.context_encoder and encoder is None:
            context_tokenizer, transformer = load_encoder(*recipe.context_encoder)
            settings["context_encoder_config"], weights["context_encoder"] = (
                transformer.config,
                transformer.state_dict(),
            )
    else:
        if uses_word_vectors(recipe, encoder, word_vectors):
            tokenizer, table = load_word_vectors(word_vectors)
        else:
            tokenizer, table = load_static_vectors(encoder or recipe.encoder[0], recipe.static_width)
        weights["encoder"] = {"weight": torch.randn_like(table) if recipe.features == "random" else table}
        settings["vocab_size"], settings["word_size"] = table.shape

    config = BootstrapNetConfig(**settings)
    with torch.device("meta"):
        widths = NodeFeatures(config).widths
    config.hidden_size = sum(map(min, zip(widths, recipe.block_sizes or widths, strict=True))) + config.entity_numbers
    model = BootstrapNetForSetExpansion(config)
    for name, state in weights.items():
        getattr(model.features, name).load_state_dict(state)
    model.tokenizer, model.context_tokenizer = tokenizer, context_tokenizer
    return model.eval()


def fit(
    model: BootstrapNetForSetExpansion,
    nodes: Nodes,
    guidance: Guidance,
    recipe: Recipe,
    *,
    seed: int = 0,
    accelerator: Accelerator | None = None,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Train `model` in place, and leave it in evaluation mode. Round 0 is the pre-training.

    The examples of each of the teacher's steps are divided among the processes and accumulated passes.
    The decoder is small, and every process trains its own alike.
    """
    run = _Run(model, nodes, guidance, recipe, start_run(accelerator, seed))
    parts: dict[str, Any] = {"teacher": run.teacher, "decoder": model.decoder} | run.optimizers
    first = 0
    if saved := checkpoint.load() if checkpoint else None:
        first = saved.pop("round") + 1
        for name, state in saved.items():
            parts[name].load_state_dict(state)
    for round_ in progress(range(first, recipe.rounds + 1), "Training BootstrapNet"):
        teacher_steps, decoder_steps = recipe.per_round if round_ else recipe.pretraining
        reseed(seed, round_)
        teacher_loss = run.train_teacher(teacher_steps, round(recipe.teaching * round_ / max(1, recipe.rounds)))
        reseed(seed, round_, 1)
        decoder_loss = run.train_decoder(decoder_steps)
        run.accelerator.log({"teacher_loss": teacher_loss, "decoder_loss": decoder_loss}, step=round_)
        if checkpoint:
            checkpoint.save(round=round_, **{name: part.state_dict() for name, part in parts.items() if part})
    model.eval()


@torch.no_grad()
def expand_graph(model: BootstrapNetForSetExpansion, nodes: Nodes, guidance: Guidance) -> BootstrapNetOutput:
    """Run the model over a whole graph."""
    return model.eval()(**vars(nodes), seeds=guidance.seeds, quotas=guidance.quotas, barred=guidance.barred)


class _Run:
    """The two phases of Algorithm 1. Teacher and model hold the same encoder, so nothing is copied between them."""

    def __init__(
        self,
        model: BootstrapNetForSetExpansion,
        nodes: Nodes,
        guidance: Guidance,
        recipe: Recipe,
        accelerator: Accelerator,
    ):
        self.model, self.nodes, self.guidance = model, nodes, guidance
        self.recipe, self.accelerator = recipe, accelerator
        self.given = (guidance.seeds >= 0).nonzero()[:, 0]
        self.n_categories = int(guidance.seeds.max()) + 1
        self.noise = recipe.noise * min(1, (50 / len(self.given)) ** 0.25)
        sampled = nodes.edges.shape[1] > recipe.whole_graph
        self.sampler = Neighbourhoods(nodes, model.config.num_layers, recipe.fanout) if sampled else None

        self.vectors: Tensor | None = None
        vectors = self._encode()
        classes = segment_mean(vectors[self.given], guidance.seeds[self.given], self.n_categories)
        classes = torch.cat([classes, vectors.mean(0, keepdim=True)[: model.config.background]])
        self.teacher = Teacher(model.encoder, classes, model.config.scale)
        encoder_rate, classifier_rate, decoder_rate = recipe.learning_rates
        adam = partial(torch.optim.Adam, weight_decay=recipe.weight_decay, fused=True)
        groups: Any = [{"params": model.encoder.parameters(), "lr": encoder_rate}, {"params": [self.teacher.classes]}]
        self.optimizers = {"teacher_optimizer": adam(groups, classifier_rate)}
        if model.decoder is not None:
            self.optimizers["decoder_optimizer"] = adam(model.decoder.parameters(), decoder_rate)
        self.prepared, self.optimizer = accelerator.prepare(self.teacher, self.optimizers["teacher_optimizer"])

    def train_teacher(self, n_steps: int, n_picks: int) -> float:
        """Lines 7 and 8: learn from the seeds, and from each category's first `n_picks` by the decoder."""
        examples = self._examples(n_picks)
        accelerator, total = self.accelerator, 0.0
        n_passes = accelerator.gradient_accumulation_steps
        n_parts = n_passes * accelerator.num_processes
        self.prepared.train()
        for _ in range(n_steps):
            batch = [torch.cat(column) for column in zip(*map(self._draw, examples), strict=True)]
            step_seed = int(torch.randint(2**31, ()))
            for index in range(n_passes):
                part = accelerator.process_index * n_passes + index
                reseed(step_seed, part)
                rows, labels, weights = (column[part % len(column) :: n_parts] for column in batch)
                nodes, rows = self.sampler.around(rows) if self.sampler else (self.nodes, rows)
                if self.noise:
                    wanted = int(rows.max()) + 1
                    noisy = nodes.entities[:wanted] + self.noise * torch.randn_like(nodes.entities[:wanted])
                    nodes = replace(nodes, entities=torch.cat([noisy, nodes.entities[wanted:]]))
                with accelerator.no_sync(self.prepared) if index < n_passes - 1 else nullcontext():
                    loss = self.prepared(nodes, rows, labels, weights * n_parts, self.recipe.graph_weight)
                    accelerator.backward(loss)
                total += loss.item() / n_passes
            reseed(step_seed)
            self.optimizer.step()
            self.optimizer.zero_grad()
        self.vectors = None
        return total / max(1, n_steps)

    def train_decoder(self, n_steps: int) -> float:
        """Lines 5 and 6: learn to expand as the teacher classifies. The encoder is fixed, so it runs once."""
        if self.model.decoder is None:
            return 0.0
        vectors, guidance = self._encode(), self.guidance
        with torch.no_grad():
            targets = self.teacher.classify(vectors).softmax(1)
        ranks = targets[:, : self.n_categories].topk(min(len(targets), self.recipe.shortlist // self.n_categories), 0)
        others = torch.randint(len(targets), (self.recipe.shortlist // 4,), device=vectors.device)
        kept = torch.cat([self.given, ranks.indices.flatten(), others]).unique()
        background = vectors.mean(0, keepdim=True)
        vectors, targets, seeds = vectors[kept], targets[kept], guidance.seeds[kept]
        barred = None if guidance.barred is None else guidance.barred[kept]
        optimizer, total = self.optimizers["decoder_optimizer"], 0.0
        for _ in range(n_steps):
            n_probes = self.recipe.probes
            probes = torch.randint(len(kept), (n_probes,), device=vectors.device) if n_probes else None
            loss = self.model.decode(vectors, seeds, guidance.quotas, barred, targets, probes, background)["loss"]
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total += loss.item()
        return total / max(1, n_steps)

    @torch.no_grad()
    def _encode(self) -> Tensor:
        if self.vectors is None:
            self.vectors, _ = self.model.encoder.eval()(**vars(self.nodes))
        return self.vectors

    @torch.no_grad()
    def _examples(self, n_picks: int) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Groups of (entities, labels, weights). The weights of a group sum to its share of the loss."""
        recipe, guidance = self.recipe, self.guidance

        def balanced(entities: Tensor, labels: Tensor, weight: float) -> tuple[Tensor, Tensor, Tensor]:
            return entities, labels, weight / (self.n_categories * labels.bincount()[labels])

        def background(entities: Tensor, weight: float) -> tuple[Tensor, Tensor, Tensor]:
            return balanced(entities, torch.full_like(entities, self.n_categories), weight * self.n_categories)

        groups = [balanced(self.given, guidance.seeds[self.given], 1)]
        free = guidance.seeds < 0
        if n_picks:
            found = self.model.decode(self._encode(), guidance.seeds, guidance.quotas, guidance.barred)
            picked, categories = found["entities"], found["categories"]
            places = torch.nn.functional.one_hot(categories, self.n_categories).cumsum(0)
            early = places.gather(1, categories[:, None])[:, 0] <= n_picks
            groups.append(balanced(picked[early], categories[early], recipe.pick_weight))
            free[picked[early]] = False
        if self.model.config.background:
            groups.append(background(free.nonzero()[:, 0], recipe.unlabelled_weight))
            if guidance.negatives is not None:
                groups.append(background(guidance.negatives[free[guidance.negatives]], recipe.negative_weight))
        return [group for group in groups if len(group[0])]

    def _draw(self, group: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        entities, labels, weights = group
        if len(entities) <= self.recipe.batch_size or self.sampler is None:
            return group
        drawn = torch.randint(len(entities), (self.recipe.batch_size,), device=entities.device)
        return entities[drawn], labels[drawn], weights[drawn] * len(entities) / len(drawn)
