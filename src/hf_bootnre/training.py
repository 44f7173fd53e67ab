"""What both trainers share: recipes by name, the accelerator, seeding, and checkpoints that survive a crash."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from .messages import InputError, log
from .output import cache_folder


def choose_recipe[R](recipe: str | R, recipes: Mapping[str, R]) -> R:
    """The recipe of that name, or the one given."""
    if not isinstance(recipe, str):
        return recipe
    if recipe not in recipes:
        raise InputError(f"There is no recipe {recipe!r}. Choose one of {', '.join(recipes)}.")
    return recipes[recipe]


def start_run(accelerator: Accelerator | None, seed: int) -> Accelerator:
    """Seed torch alike in every process, and return the caller's accelerator or else one that suits the machine."""
    reseed(seed)
    return accelerator or Accelerator()


def reseed(seed: int, *position: int) -> None:
    """Seed torch for one position in a run, such as a stage and an epoch.

    Called at each boundary, it makes a resumed run draw the same numbers as an unbroken one.
    """
    entropy = [seed % 2**64, len(position), *position]
    torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class Checkpoint:
    """The latest state of the run that will write to `out`. It lies in the cache, apart from the result.

    out: Where the result will go. With `None`, nothing is kept.
    settings: Anything whose `repr` identifies the recipe, seed and data. A run resumes only with the same.
    resume: Whether `load` returns what an earlier run left.
    """

    def __init__(
        self, out: str | os.PathLike[str] | None, settings: object, accelerator: Accelerator, resume: bool = False
    ):
        if resume and out is None:
            raise InputError("Resuming needs the `out` of the interrupted run, by which its checkpoint is found.")
        self.out, self.accelerator, self.resume = out, accelerator, resume
        self.settings = _digest(repr(settings))
        self.path = None if out is None else cache_folder("checkpoints") / f"{_digest(str(Path(out).resolve()))}.pt"

    def load(self) -> dict[str, Any] | None:
        """Return what was last saved, or `None` if the run starts from the beginning."""
        if not self.resume or self.path is None:
            return None
        if not self.path.exists():
            log.warning(f"No interrupted run was found for {self.out}, so training starts from the beginning.")
            return None
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        if saved["settings"] != self.settings:
            raise InputError(
                f"The interrupted run for {self.out} had other data or settings. "
                "Repeat its command exactly, or leave out --resume to start again."
            )
        return saved["state"]

    def save(self, **state: Any) -> None:
        """Keep `state`: tensors, state dicts and plain Python values. A crash leaves the previous state whole."""
        if self.path is None or not self.accelerator.is_main_process:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            torch.save({"settings": self.settings, "state": state}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)

    def clear(self) -> None:
        """Delete the checkpoint. Call this once the result is written."""
        if self.path is not None and self.accelerator.is_main_process:
            self.path.unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
