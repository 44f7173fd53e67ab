"""Making a bag model from a recipe, and the loop that trains it on any source of bags."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from accelerate import Accelerator
from torch import Tensor

from hf_bootnre.encoders import DEFAULT_ENCODER, load_encoder, load_static_vectors, load_word_vectors
from hf_bootnre.messages import InputError, log, progress
from hf_bootnre.models.configuration_bagre import BagREConfig
from hf_bootnre.models.convolution_encoder import ConvolutionEncoder
from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.training import Checkpoint, reseed, start_run

from .batches import Batch, grouped_batches, plain_batches
from .recipes import Recipe

WORD_VECTOR_SCALE = 0.5  # The deviation of GloVe's numbers. A transformer's embeddings are far smaller.


class BagSource(Protocol):
    """Training bags. If it has `set_epoch(epoch)`, that is called with torch seeded alike in every process."""

    def __len__(self) -> int: ...

    def __getitem__(self, bags: Tensor) -> dict[str, Tensor]:
        """The model's keyword arguments, labels included, for the bags with these indices."""


@dataclass
class History:
    """What a run has done. `epochs` has a row for each: stage, epoch, loss, and held_out if that was measured."""

    sentences_seen: int = 0
    steps: int = 0
    epochs: list[dict[str, float]] = field(default_factory=list)
    chosen: dict[str, float] = field(default_factory=dict)


def new_model(
    recipe: Recipe, labels: Sequence[str], encoder: str | Path | None = None, word_vectors: str | Path | None = None
) -> BagREForRelationClassification:
    """An untrained model for `labels`, with its tokenizer and its pretrained features."""
    settings: dict[str, Any] = {
        "id2label": dict(enumerate(labels)),
        "label2id": {label: n for n, label in enumerate(labels)},
    }
    settings |= {"recipe": recipe.name, **recipe.model}
    if recipe.features == "transformer":
        tokenizer, transformer = load_encoder(encoder or DEFAULT_ENCODER, recipe.encoder_layers)
        model = BagREForRelationClassification(BagREConfig(**settings, encoder_config=transformer.config))
        model.get_submodule("encoder.transformer").load_state_dict(transformer.state_dict())
    else:
        if uses_word_vectors(recipe, encoder, word_vectors):
            tokenizer, table = load_word_vectors(word_vectors)
        else:
            tokenizer, table = load_static_vectors(encoder or DEFAULT_ENCODER, recipe.static_width)
            table = table * (WORD_VECTOR_SCALE / table.std())
        config = BagREConfig(**settings, vocab_size=table.shape[0], word_size=table.shape[1])
        model = BagREForRelationClassification(config)
        model.get_submodule("encoder.words").load_state_dict({"weight": table})
    model.tokenizer = tokenizer
    return model


def uses_word_vectors(recipe: Recipe, encoder: str | Path | None, word_vectors: str | Path | None) -> bool:
    """A convolution takes whichever of the two sources is given. With both or neither, the recipe decides."""
    if recipe.features == "transformer" or (encoder is None) == (word_vectors is None):
        return recipe.features == "words"
    return word_vectors is not None


def fit(
    model: BagREForRelationClassification,
    bags: BagSource,
    recipe: Recipe,
    *,
    epochs: int | None = None,
    seed: int = 0,
    accelerator: Accelerator | None = None,
    validate: Callable[[], float] | None = None,
    checkpoint: Checkpoint | None = None,
    group_labels: Tensor | None = None,
) -> History:
    """Train `model` in place, and leave it in evaluation mode.

    Each step's bags are divided among the processes and accumulated passes, so their number does not change the step.

    epochs: Exactly this many passes in each stage, in place of the recipe's.
    validate: Scores the model after each epoch, higher being better. A stage ends with its best weights.
    group_labels: `(n_bags,)`, the relations, with 0 for NA. A model with groups needs them for its second stage.
    """
    accelerator = start_run(accelerator, seed)
    model.encoder.freeze(model.config.trained_layers)
    optimizer = _optimizer(model, recipe, accelerator.device)
    prepared, optimizer = accelerator.prepare(model, optimizer)
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}

    history, best = History(), {}
    if saved := checkpoint.load() if checkpoint else None:
        history, best = History(**saved["history"]), saved["best"]
        model.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])

    stages = [(recipe.epochs, 1.0, lambda: plain_batches(len(bags), recipe.batch_size))]
    if model.config.group_size > 1 and group_labels is not None:
        rate = recipe.group_learning_rate / recipe.learning_rate
        sizes = model.config.group_size, recipe.group_batch_size
        stages.append((recipe.group_epochs, rate, lambda: grouped_batches(group_labels, *sizes)))

    for stage, (n_epochs, rate, draw_batches) in enumerate(stages, 1):
        n_steps = len(draw_batches())
        n_epochs = epochs or max(n_epochs, math.ceil(recipe.min_steps / n_steps))
        for epoch in range(1 + sum(row["stage"] == stage for row in history.epochs), n_epochs + 1):
            reseed(seed, stage, epoch)
            if hasattr(bags, "set_epoch"):
                bags.set_epoch(epoch)
            batches = draw_batches()
            reseed(seed, stage, epoch, accelerator.process_index)
            rates = [rate * _schedule(recipe, (epoch - 1) * n_steps + n, n_epochs * n_steps) for n in range(n_steps)]
            shown = progress(batches, f"Epoch {epoch} of {n_epochs}") if accelerator.is_main_process else batches
            steps = zip(shown, rates, strict=True)
            totals, candidate = _run_epoch(prepared.train(), trained, optimizer, bags, steps, recipe, accelerator)

            latest = {name: weight.detach().clone() for name, weight in trained.items()}
            candidate = candidate or latest
            model.load_state_dict(candidate, strict=False)
            prepared.eval()
            row = _close_epoch(history, stage, epoch, n_steps, totals, validate, accelerator)
            if (validate or checkpoint) and accelerator.is_main_process:  # A fit within a larger job stays quiet.
                log.info(", ".join(f"{name.replace('_', '-')} {value:.4g}" for name, value in row.items()))
            # Of equal scores the later wins: it has learnt from the same data for longer.
            if epoch == 1 or row.get("held_out", 0) >= history.chosen.get("held_out", 0):
                history.chosen, best = row, candidate
            weights = best if epoch == n_epochs else latest
            model.load_state_dict(weights, strict=False)
            if checkpoint:
                checkpoint.save(history=asdict(history), best=best, weights=weights, optimizer=optimizer.state_dict())

    accelerator.unwrap_model(prepared, keep_fp32_wrapper=False).eval()
    if isinstance(model.encoder, ConvolutionEncoder):
        model.encoder.words.sparse = False
    return history


def _optimizer(model: BagREForRelationClassification, recipe: Recipe, device: torch.device) -> torch.optim.Optimizer:
    peaks: dict[float, list[Tensor]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            pretrained = name.startswith("encoder.transformer.")
            peaks.setdefault(recipe.encoder_learning_rate if pretrained else recipe.learning_rate, []).append(weight)
    groups = [{"params": weights, "peak": peak} for peak, weights in peaks.items()]
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    if isinstance(model.encoder, ConvolutionEncoder):
        # A step then costs the batch's words, not all words. A GPU has no need of it, and NCCL cannot exchange it.
        model.encoder.words.sparse = device.type == "cpu" and not recipe.weight_decay
    return torch.optim.SGD(groups, weight_decay=recipe.weight_decay)


def _schedule(recipe: Recipe, step: int, n_steps: int) -> float:
    if recipe.schedule == "thirds":
        return 0.1 ** (3 * step // n_steps)
    return min((step + 1) / math.ceil(n_steps / 10), (n_steps - step) / (0.9 * n_steps), 1)


def _run_epoch(
    model: Any,
    trained: Mapping[str, Tensor],
    optimizer: torch.optim.Optimizer,
    bags: BagSource,
    steps: Iterable[tuple[Batch, float]],
    recipe: Recipe,
    accelerator: Accelerator,
) -> tuple[Tensor, dict[str, Tensor]]:
    """Take each step at its share of the peak learning rates. Returns the totals, and the mean weights if asked for."""
    totals = torch.zeros(2, dtype=torch.float64)
    means = {name: torch.zeros_like(weight) for name, weight in trained.items()} if recipe.average_weights else {}
    for count, (batch, rate) in enumerate(steps, 1):
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * rate
        totals += _accumulate_gradients(model, bags, batch, accelerator)
        accelerator.clip_grad_norm_(list(trained.values()), recipe.max_gradient_norm)
        optimizer.step()
        optimizer.zero_grad()
        for name, mean in means.items():
            mean.lerp_(trained[name].detach(), 1 / count)
    return totals, means


def _accumulate_gradients(model: Any, bags: BagSource, batch: Batch, accelerator: Accelerator) -> Tensor:
    """Add the gradient of this process's share of `batch`, and return that share's loss and number of sentences."""
    n_passes, totals = accelerator.gradient_accumulation_steps, torch.zeros(2, dtype=torch.float64)
    n_parts = n_passes * accelerator.num_processes
    for index in range(n_passes):
        part = batch.part(accelerator.process_index * n_passes + index, n_parts)
        share = len(part.bags) / len(batch.bags)
        if not share:  # Every process must still take part in the exchange of gradients.
            part = batch.part(0, n_parts)
        inputs = bags[part.bags] | ({} if part.group_sizes is None else {"group_sizes": part.group_sizes})
        with accelerator.no_sync(model) if index < n_passes - 1 else nullcontext():
            loss = model(**{name: tensor.to(accelerator.device) for name, tensor in inputs.items()}).loss * share
            accelerator.backward(loss * n_parts)  # Both the processes and the passes are averaged.
        totals += totals.new_tensor([loss.item(), int(inputs["bag_sizes"].sum()) if share else 0])
    return totals


def _close_epoch(
    history: History,
    stage: int,
    epoch: int,
    n_steps: int,
    totals: Tensor,
    validate: Callable[[], float] | None,
    accelerator: Accelerator,
) -> dict[str, float]:
    """Add the epoch to `history`, with the same numbers in every process, and give it to the trackers."""
    score = validate() if validate and accelerator.is_main_process else 0.0
    sums = accelerator.reduce(torch.tensor([*totals.tolist(), score], device=accelerator.device), "sum")
    loss, n_sentences, score = sums.tolist()
    if not math.isfinite(loss):
        raise InputError(f"Training diverged in epoch {epoch}. Use a lower learning rate, or no mixed precision.")
    row = {"stage": stage, "epoch": epoch, "loss": loss / n_steps} | ({"held_out": score} if validate else {})
    history.sentences_seen += round(n_sentences)
    history.steps += n_steps
    history.epochs.append(row)
    accelerator.log(row, step=history.steps)
    return row
