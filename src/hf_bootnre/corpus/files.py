"""Opening the user's files: gzip, UTF-8, JSON Lines, and errors that name the file."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import chain, dropwhile
from pathlib import Path
from typing import IO, Any, cast

from hf_bootnre.messages import InputError, log

MAX_ROW_CHARACTERS = 100_000_000
_DECODER = json.JSONDecoder(strict=False)


def file_type(path: Path) -> str:
    """The suffix in lower case, looking through `.gz`: `.csv` for `Facts.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Download or pack it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_lines(path: Path) -> Iterator[str]:
    """Stream the lines of a UTF-8 file, gzipped or not. Every kind of line end comes as `\\n`."""
    # Bad bytes are let through as surrogates, so that the error can name their line.
    with open_bytes(path) as file, TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if "\0" in line or not _is_unicode(line):
                cause = " (it holds a NUL byte)" if "\0" in line else ""
                raise InputError(
                    f'{path}, line {number} is not UTF-8 text{cause}. Save the file as UTF-8 (in Excel: "CSV UTF-8").'
                )
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{path}, line {number} is over {MAX_ROW_CHARACTERS:,} characters long. Split it.")
            # Files that were joined end to end have a byte order mark at each seam.
            yield line.removeprefix("\ufeff")


def read_json(path: Path) -> Iterator[tuple[int, Any]]:
    """Stream JSON Lines as (line, value). A file that is one JSON array gives (position, item)."""
    lines = dropwhile(lambda numbered: numbered[1].isspace(), enumerate(read_lines(path), 1))
    number, line = next(lines, (0, ""))
    if line.lstrip().startswith("[") or line.strip() == "{":
        value = _parse(path, number, line + "".join(rest for _, rest in lines))
        yield from enumerate(value if isinstance(value, list) else [value], 1)
    else:
        yield from (
            (row, _parse(path, row, text.rstrip())) for row, text in chain([(number, line)], lines) if text.strip()
        )


def _parse(path: Path, line: int, text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line + error.lineno - 1} is not valid JSON ({error.msg}, column {error.colno}). "
            "Write one JSON object on each line, with double quotes."
        ) from None
    except ValueError, RecursionError:
        raise InputError(f"{path}, line {line} holds too long a number, or too deep a nesting. Remove it.") from None


def _is_unicode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


class Notes:
    """Counts what was skipped or changed while reading, and reports each reason once, with its first places."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._counts: dict[str, int] = {}
        self._places: dict[str, list[str]] = {}

    def add(self, reason: str, place: str) -> None:
        """Count one case, such as `("blank documents skipped", "row 7")`."""
        self._counts[reason] = self._counts.get(reason, 0) + 1
        if self._counts[reason] <= 10:
            self._places.setdefault(reason, []).append(place)

    def report(self) -> None:
        """Log one warning for each reason."""
        for reason, count in self._counts.items():
            places = self._places[reason]
            more = ", ..." if count > len(places) else ""
            log.warning(f"{self._source}: {reason}: {count:,} ({', '.join(places)}{more}).")
