"""Reading a corpus, in any of its forms, as partitions of clean documents."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any

lazy import datasets
lazy import polars as pl

from hf_bootnre.corpus.files import Notes, file_type
from hf_bootnre.corpus.formats import READERS, DamagedFileError, document_lines
from hf_bootnre.corpus.paragraphs import read_paragraphs
from hf_bootnre.corpus.sentences import cut
from hf_bootnre.corpus.sheets import MissingColumnsError
from hf_bootnre.corpus.tables import TABLE_TYPES, Table, describe, stream_table
from hf_bootnre.messages import InputError
from hf_bootnre.output import result_files

type Corpus = Table
"""A folder, a file, a Hub dataset's id, a table in memory with a `text` column, or a list of strings."""

type _Documents = Iterator[tuple[str, Iterable[str]]]  # Each document's id and paragraphs.

MAX_DOCUMENT_CHARACTERS = 100_000
_TEXT_TYPES = {".txt", ".text", ".rst"}
_DOCUMENT_TYPES = _TEXT_TYPES | READERS.keys()
_HIDDEN = (".", "~$", "__MACOSX")  # The second starts the lock files of Word and Excel.
_UNREADABLE_TYPES = {".doc", ".rtf", ".odt", ".xml", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".epub", ".pptx"}


def read_documents(source: Corpus, partition_size: int = 1_000_000) -> Iterator[pl.DataFrame]:
    """Stream partitions of about `partition_size` bytes, with the columns document (a unique id) and text.

    Text is in NFC, with single spaces, hard wraps joined and `\\n` between paragraphs. A document of over 100,000
    characters comes in parts: `id`, `id#2` and so on. Blank and repeated documents are skipped and reported.
    """
    label = describe(source, "the corpus")
    notes = Notes(label)
    rows: list[tuple[str, str]] = []
    size = total = 0
    for document, text in _distinct(_read(source, notes), notes):
        if size >= partition_size:
            yield pl.DataFrame(rows, ["document", "text"], orient="row")
            rows, size = [], 0
        rows.append((document, text))
        size, total = size + len(text.encode()), total + 1
    notes.report()
    if not total:
        raise InputError(
            f"{label} is empty: no text was found. Give a folder of documents (.txt, .md, .html, .pdf, .docx), "
            "a text file, or a table with a `text` column."
        )
    yield pl.DataFrame(rows, ["document", "text"], orient="row")


def _distinct(documents: _Documents, notes: Notes) -> Iterator[tuple[str, str]]:
    digests: set[bytes] = set()
    uses: dict[str, int] = {}
    for given, paragraphs in documents:
        part = 0
        for part, text in enumerate(_parts(paragraphs), 1):
            if (digest := blake2b(text.encode(), digest_size=12).digest()) in digests:
                notes.add("repeated documents skipped", given)
                continue
            digests.add(digest)
            if part == 1 and given in uses:
                notes.add("repeated ids given a suffix such as #2", given)
            document = given
            while document in uses:
                uses[given] += 1
                document = f"{given}#{uses[given]}"
            uses[document] = 1
            yield document, text
        if not part:
            notes.add("blank documents skipped", given)


def _parts(paragraphs: Iterable[str]) -> Iterator[str]:
    pieces: list[str] = []
    size = 0
    for paragraph in paragraphs:
        for start, end in cut(paragraph, 0, len(paragraph), MAX_DOCUMENT_CHARACTERS):
            if size + end - start > MAX_DOCUMENT_CHARACTERS:
                yield "\n".join(pieces)
                pieces, size = [], 0
            pieces.append(paragraph[start:end])
            size += end - start + 1
    if pieces:
        yield "\n".join(pieces)


def _read(source: Corpus, notes: Notes) -> _Documents:
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source)
    path = Path(source).expanduser()
    if not os.path.exists(path) or source == "":  # noqa: PTH110 (unlike Path, it accepts a name of any length)
        return _from_memory(_load_from_hub(source))
    if (path / "dataset_dict.json").exists() or ((path / "state.json").exists() and any(path.glob("*.arrow"))):
        return _from_memory(datasets.load_from_disk(str(path)))
    if path.is_dir():
        return _from_folder(path, notes)
    if (kind := file_type(path)) in TABLE_TYPES:
        return _from_table(path)
    if kind in READERS:
        return iter([(_printable(path.name), _from_document(path, path.name, notes))])
    if kind in _UNREADABLE_TYPES:
        raise InputError(f"{path}: {kind} files cannot be read. Unpack it, or save it as .txt, .docx or .pdf.")
    # A text file that is the whole corpus holds many documents, each on a line or between blank lines.
    return ((f"{_printable(path.name)}:{line}", [text]) for line, text in read_paragraphs(document_lines(path)))


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    return (paragraph for _, paragraph in read_paragraphs(lines))


def _printable(file_name: str) -> str:
    """A file name can hold bytes that are not text."""
    return file_name.encode(errors="replace").decode()


def _from_table(source: Table, prefix: str = "") -> _Documents:
    for row, (text, given) in stream_table(source, ["text"], ["id"], name="the corpus"):
        yield given or f"{prefix}{row}", _paragraphs(text.splitlines())


def _from_memory(source: Any) -> _Documents:
    if isinstance(source, Mapping) and source and all(hasattr(split, "features") for split in source.values()):
        for name, split in source.items():
            yield from _from_table(split, f"{name}:")
    elif isinstance(source, Mapping) and all(isinstance(text, str) for text in source.values()):
        yield from _from_table([(text, given) for given, text in source.items()])
    else:
        yield from _from_table(source)


def _from_folder(folder: Path, notes: Notes) -> _Documents:
    for path in _files(folder, notes):
        name, kind = _printable(path.relative_to(folder).as_posix()), file_type(path)
        try:
            if kind in TABLE_TYPES:
                yield from _from_table(path, f"{name}:")
            elif kind not in _DOCUMENT_TYPES:
                notes.add("files of other types skipped", name)
            else:
                yield name, _from_document(path, name, notes)
        except MissingColumnsError:
            notes.add("tables skipped for having no `text` column", name)
        except DamagedFileError:
            notes.add("damaged or locked files skipped", name)


def _from_document(path: Path, name: str, notes: Notes) -> Iterator[str]:
    lines = document_lines(path)
    if file_type(path) == ".pdf" and not any(lines):
        notes.add("PDF files without text, which need OCR first", name)
    return _paragraphs(lines)


def _files(folder: Path, notes: Notes) -> Iterator[Path]:
    """The user's files in a fixed order, following links but entering each folder once."""
    visited: set[Path] = set()
    results: set[Path] = set()
    for parent, folders, files in folder.walk(
        on_error=lambda error: notes.add("unreadable folders skipped", str(error.filename)), follow_symlinks=True
    ):
        if parent.resolve() in visited:
            folders.clear()
            continue
        visited.add(parent.resolve())
        # An earlier result quotes the corpus, and must not become part of it.
        results.update(parent / name for name in result_files(parent))
        for name in sorted(folders + files):
            if name.startswith(_HIDDEN):
                notes.add("hidden files and folders skipped", _printable(name))
            elif parent / name in results:
                notes.add("files of an earlier result skipped", name)
            elif (parent / name).is_file():
                yield parent / name
            elif not (parent / name).is_dir():
                notes.add("broken links and special files skipped", _printable(name))
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))


def _load_from_hub(source: str | os.PathLike[str]) -> Any:
    # Only what can hardly be a mistyped path goes over the network.
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", source) if isinstance(source, str) else None
    known_types = TABLE_TYPES | _DOCUMENT_TYPES | _UNREADABLE_TYPES
    if not match or Path(match[1]).exists() or file_type(Path(source)) in known_types:
        raise InputError(
            f"{os.fspath(source)!r:.200} does not exist. Give the path of a folder or file, a Hub dataset as "
            "owner/name or, in Python, a list of texts."
        )
    try:
        return datasets.load_dataset(match[0])
    except Exception as error:  # datasets and its HTTP client share no base class.
        raise InputError(
            f"{source} is not a file or folder here, and could not be loaded as a Hub dataset ({error}). "
            "Check the path, or download the dataset and give its folder."
        ) from None
