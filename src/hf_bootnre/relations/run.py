"""A whole training run: from a file of bags to a saved model."""

import hashlib
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from hf_bootnre import hub
from hf_bootnre.cards import model_card
from hf_bootnre.corpus.tables import Table
from hf_bootnre.encoders import DEFAULT_ENCODER, GLOVE_REPOSITORY
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.configuration_bagre import NA
from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.output import check_output, staged_folder
from hf_bootnre.training import Checkpoint, choose_recipe, start_run

from .bags import Bags, read_bags
from .loaders import resolve
from .packed_bags import ModelSource, PackedBags, TrainingBags, load_model
from .ranking import Ranking
from .recipes import RECIPES, Recipe
from .trainer import fit, new_model, uses_word_vectors

MIN_HELD_OUT, MAX_HELD_OUT = 20, 5000  # Fewer pairs would choose a checkpoint by chance; more would only cost time.
MODEL_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "README.md"]


@dataclass(frozen=True)
class TrainingResult:
    """The trained model, and what `hf-bootnre train` prints about the run."""

    model: BagREForRelationClassification
    summary: dict[str, Any]


def train(
    bags: Table,
    out: str | os.PathLike[str] | None = None,
    *,
    recipe: str | Recipe = "default",
    epochs: int | None = None,
    init_from: ModelSource | None = None,
    resume: bool = False,
    seed: int = 0,
    encoder: str | Path | None = None,
    word_vectors: str | Path | None = None,
    push_to_hub: str | None = None,
    accelerator: Accelerator | None = None,
) -> TrainingResult:
    """Train a relation classifier on `bags`, and save it in `out` if that is given.

    bags: A file, a folder, data in memory, or `nyt10` or `nyt10m`.
    epochs: Exactly this many passes in each stage, in place of the recipe's.
    init_from: A model to go on training. It keeps its shape and its relations, and gains the new ones.
    resume: Go on from the last whole epoch of an interrupted run with the same arguments.
    push_to_hub: A repository to upload the model to, privately.
    """
    started, recipe = time.perf_counter(), choose_recipe(recipe, RECIPES)
    if epochs is not None and epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}.")
    accelerator = start_run(accelerator, seed)
    with accelerator.main_process_first():  # Only one process should download.
        if out is not None:
            check_output(out, MODEL_FILES)
        if push_to_hub is not None:
            hub.check_token(push_to_hub)
        data = read_bags(resolve(bags, "train"))
        if not data.relations():
            raise InputError(
                f"Every row of {data.name} is NA, so there is nothing to learn. Add pairs with a relation."
            )
        if init_from is None:
            model = new_model(recipe, [NA, *data.relations()], encoder, word_vectors)
        else:
            model, recipe = _continued(load_model(init_from), recipe, data.relations())
    origin = _origin(recipe, encoder, word_vectors, init_from)

    packed = PackedBags.pack(data, model)
    truth = data.truth(model.config.labels)[packed.pairs]
    is_fact = torch.tensor([label != NA for label in model.config.labels])
    held_out = _hold_out(truth, is_fact, recipe.held_out, seed)
    notes = _notes(model.config.labels, truth, held_out)
    examples = _examples(model, packed, truth, ~held_out, recipe)
    if model.config.multi_label and init_from is None:
        # Starting each sigmoid at its relation's share spares a short run from having to learn how rare that is.
        model.relations.bias.data[:] = ((examples.labels.sum(0) + 1) / (len(examples) + 2)).logit()
    # Sampled once, so that one huge bag cannot dominate the cost of every epoch.
    checked = packed.select(held_out.nonzero()[:, 0]).sample(8 * recipe.max_sentences)

    def validate() -> float:
        return Ranking.of(checked.score(model)[:, is_fact], truth[held_out][:, is_fact]).auc()

    checkpoint = Checkpoint(out, (recipe, epochs, seed, str(origin), _digest(packed, truth)), accelerator, resume)
    history = fit(
        model,
        examples,
        recipe,
        epochs=epochs,
        seed=seed,
        accelerator=accelerator,
        validate=validate if held_out.any() else None,
        checkpoint=checkpoint,
        group_labels=None if model.config.multi_label else examples.labels * is_fact[examples.labels],
    )

    _remember_pairs(model, data)
    counts = {"rows": data.n_rows, "sentences": len(packed.members), "bags": len(packed.sizes)}
    counts |= {"held_out_bags": int(held_out.sum()), "sentences_seen": history.sentences_seen, "steps": history.steps}
    scores = {"held_out_auc": history.chosen["held_out"]} if held_out.any() else {}
    settings = {key: value for key, value in asdict(recipe).items() if key not in {"name", "model"}}
    model.card = model_card(
        model,
        recipe=recipe.name,
        data=bags if isinstance(bags, str | os.PathLike) else None,
        encoders=[] if origin is None else [origin],
        settings={**recipe.model, **settings, "epochs": len(history.epochs), "seed": seed},
        counts=counts,
        scores=scores,
        scored_on="pairs held out from training, on which the checkpoint was chosen",
    )
    if accelerator.is_main_process:
        _save(model, out, checkpoint, push_to_hub)
    accelerator.wait_for_everyone()
    summary = {"recipe": recipe.name, "seed": seed, **counts, "skipped": data.skipped, "labels": model.config.labels}
    summary |= scores | {"chosen": history.chosen, "epochs": len(history.epochs), "notes": notes}
    return TrainingResult(model, summary | {"seconds": round(time.perf_counter() - started, 1)})


def _continued(
    model: BagREForRelationClassification, recipe: Recipe, relations: list[str]
) -> tuple[BagREForRelationClassification, Recipe]:
    """Give `model` rows for the relations that it lacks, and choose a recipe that suits its encoder."""
    config = model.config
    if recipe.model.get("sentence_encoder") != config.sentence_encoder and config.recipe in RECIPES:
        recipe = RECIPES[config.recipe]
        log.info(f"The model has a {config.sentence_encoder} encoder, so it trains by its own recipe, {recipe.name}.")
    if new := [relation for relation in relations if relation not in config.labels]:
        for name, weight in list(model.relations.named_parameters()):
            rows = weight.new_zeros(config.num_folds, len(new), *weight.shape[2:])
            setattr(model.relations, name, nn.Parameter(torch.cat([weight.detach(), rows], 1)))
        config.id2label = dict(enumerate(config.labels + new))
        config.label2id = {label: index for index, label in config.id2label.items()}
    return model, recipe


def _origin(
    recipe: Recipe, encoder: str | Path | None, word_vectors: str | Path | None, init_from: ModelSource | None
) -> str | Path | None:
    """Where the model's first weights came from. Warns of a source that was given in vain."""
    origin: str | Path | None
    if init_from is not None:
        origin = os.fspath(init_from) if isinstance(init_from, str | os.PathLike) else None
    elif uses_word_vectors(recipe, encoder, word_vectors):
        origin = word_vectors or GLOVE_REPOSITORY
    else:
        origin = encoder or DEFAULT_ENCODER
    for option, given in {"--encoder": encoder, "--word-vectors": word_vectors}.items():
        if given not in {None, origin}:
            log.warning(f"{option} is not used: the model starts from {origin or 'the one given'}.")
    return origin


def _hold_out(truth: Tensor, is_fact: Tensor, share: float, seed: int) -> Tensor:
    """Choose the pairs that do not train, `(n_bags,)`. Each label keeps at least one pair for training."""
    order = torch.randperm(len(truth), generator=torch.Generator().manual_seed(seed))
    spare = torch.ones(len(truth), dtype=torch.bool)
    spare[truth[order].byte().argmax(0)] = False
    held_out = torch.zeros_like(spare)
    held_out[order[spare][: min(round(share * len(truth)), MAX_HELD_OUT)]] = True
    return held_out & (held_out.sum() >= MIN_HELD_OUT) & truth[held_out][:, is_fact].any()


def _examples(
    model: BagREForRelationClassification, packed: PackedBags, truth: Tensor, trains: Tensor, recipe: Recipe
) -> TrainingBags:
    if model.config.multi_label:
        bags, labels = trains.nonzero()[:, 0], truth[trains]
    else:  # A softmax takes one label at a time, so a pair with two relations is two bags.
        bags, labels = (truth & trains[:, None]).nonzero().unbind(1)
    tokenizer: Any = model.tokenizer
    return TrainingBags(packed.select(bags), labels, recipe, tokenizer.mask_token_id or tokenizer.unk_token_id or 0)


def _notes(labels: list[str], truth: Tensor, held_out: Tensor) -> list[str]:
    absent = [label for label, present in zip(labels, truth.any(0), strict=True) if not present]
    notes = []
    if NA in absent:
        notes.append("No pair is labelled NA, so the model will tend to give every pair some relation.")
    if relations := [label for label in absent if label != NA]:
        notes.append(f"There is no usable example of {', '.join(relations)}.")
    if not held_out.any():
        notes.append("No pairs were held out, so the last epoch is kept.")
    for note in notes:
        log.warning(note)
    return notes


def _digest(packed: PackedBags, truth: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in (packed.sentences.ids, packed.sentences.spans, packed.sizes, truth):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def _remember_pairs(model: BagREForRelationClassification, data: Bags) -> None:
    model.trained_pairs = torch.cat([model.trained_pairs, data.digests().to(model.device)]).unique()
    model.config.num_trained_pairs = len(model.trained_pairs)


def _save(
    model: BagREForRelationClassification, out: str | os.PathLike[str] | None, checkpoint: Checkpoint, repo: str | None
) -> None:
    if out is not None:
        with staged_folder(out) as folder:
            model.save_pretrained(folder)
        checkpoint.clear()
    if repo is not None:
        with TemporaryDirectory() as temporary:
            if out is None:
                model.save_pretrained(temporary)
            log.info(f"Uploaded to {hub.push(Path(out or temporary), repo)}")
