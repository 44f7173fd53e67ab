"""How the package speaks to its user: errors, notes and progress, all on standard error."""

import logging
from collections.abc import Iterable

lazy from tqdm.auto import tqdm

log = logging.getLogger("hf_bootnre")


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar for work that lasts over a second. `TQDM_DISABLE=1` hides it."""
    return tqdm(items, description, total, leave=False, delay=1, mininterval=1)
