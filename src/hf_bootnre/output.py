"""Writing results whole or not at all, and never over the user's own files."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import urllib.request
lazy from http.client import HTTPException

lazy import datasets
lazy import filelock
lazy import huggingface_hub
lazy import polars as pl

from hf_bootnre import swap
from hf_bootnre.messages import InputError, log

type PathLike = str | os.PathLike[str]

MANIFEST = ".hf-bootnre.json"
"""Lists a result's files with their SHA-256. A file is ours to replace only while it matches this list."""

_WORK = ".hf-bootnre-partial"


def result_files(folder: Path) -> dict[str, str]:
    """The relative paths and digests of the result that was written to `folder`; empty if there is none."""
    try:
        files = json.loads((folder / MANIFEST).read_bytes())["files"]
        # A folder from elsewhere must not direct us to files outside it.
        return {
            name: digest for name, digest in files.items() if not Path(name).anchor and ".." not in Path(name).parts
        }
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}


def check_output(out: PathLike, names: Iterable[str] = ()) -> None:
    """Refuse, before any work is done, a folder that `staged_folder` would refuse afterwards.

    names: the files that the result will hold, relative to `out`. A name that ends in `/` is a folder that the result
        fills, so that any file of the user's in it is in the way.
    """
    folder = _absolute(out)
    _check_writable(folder, out)
    if (folder / _WORK / swap.PLAN).exists():
        with _workspace(folder / _WORK):
            pass
    names, earlier = list(names), _unchanged_files(folder)
    _check_same_kind(names, earlier, out)
    paths = []
    for name in names:
        inside = _list_files(folder / name)
        paths += (
            [f"{name}{inner}" for inner in inside if not Path(inner).name.startswith(".")]
            if name.endswith("/")
            else [name]
        )
    _check_clashes(folder, paths, earlier, out)


def check_output_file(out: PathLike) -> None:
    """Refuse, before any work is done, a path that `staged_file` would refuse afterwards."""
    if _absolute(out).is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file to write.")
    if not _is_stream(out):
        path = _absolute(out)
        if any(path.relative_to(folder).as_posix() in result_files(folder) for folder in path.parents):
            raise InputError(f"{out} is part of an earlier result. Choose another --out.")
        _check_writable(path.parent, out)


@contextmanager
def staged_folder(out: PathLike) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files take the place of the earlier result in `out`.

    The user's files in `out` stay as they are. If one has the name of a new file, nothing is written.
    """
    folder = _absolute(out)
    _check_writable(folder, out)
    is_new = not folder.exists()
    with _workspace(_beside(folder) if is_new else folder / _WORK) as work:
        (staged := work / "new").mkdir()
        yield staged
        names = [name for name in _list_files(staged) if name != MANIFEST]
        (staged / MANIFEST).write_text(
            json.dumps({"files": {name: _digest(staged / name) for name in names}}, indent=1)
        )
        for name in [*names, MANIFEST]:
            _settle(staged / name, mode=staged.stat().st_mode & 0o666)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(folder)
        elif is_new:  # The folder appeared meanwhile.
            with _workspace(folder / _WORK) as inner:
                staged.rename(inner / "new")
                _replace_result(folder, names, out)
        else:
            _replace_result(folder, names, out)


@contextmanager
def staged_file(out: PathLike) -> Iterator[Path]:
    """Yield a path with the same name as `out`. If the block succeeds, the file written there replaces `out`."""
    check_output_file(out)
    if _is_stream(out):
        yield Path(out)
        return
    path = _absolute(out)
    with _workspace(_beside(path)) as work:
        (work / "new").mkdir()
        yield (staged := work / "new" / path.name)
        _settle(staged, mode=(path if path.exists() else staged.parent).stat().st_mode & 0o666)
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)


def write_csv(frame: pl.DataFrame, path: PathLike) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a `'`, which `read_table` takes off."""
    frame = frame.with_columns(pl.col(pl.String).str.replace(r"^('*[=+\-@])", "'${1}"))
    # Excel garbles whatever is not ASCII unless the file starts with a byte order mark.
    needs_mark = any(column.str.contains(r"[^\x00-\x7f]").any() for column in frame.select(pl.col(pl.String)))
    frame.write_csv(Path(path), include_bom=needs_mark)


def as_dataset(table: datasets.Dataset | pl.DataFrame) -> datasets.Dataset:
    """The table as a `Dataset`, with a random fingerprint: left to itself, it would copy and hash every row."""
    if isinstance(table, pl.DataFrame):
        return datasets.Dataset(table.to_arrow(), fingerprint=os.urandom(8).hex())
    return table


def cache_folder(*parts: str) -> Path:
    """A folder, created if need be, for this package in the Hugging Face assets cache (under `HF_HOME`)."""
    folder = Path(huggingface_hub.constants.HF_ASSETS_CACHE, "hf_bootnre", *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def download(url: str, path: Path) -> Path:
    """Fetch `url` to `path` unless it is there already. A download that breaks off leaves nothing behind."""
    if path.exists():
        return path
    advice = f"Download {url} on a machine that can reach it, and save it as {path}."
    if huggingface_hub.constants.HF_HUB_OFFLINE:
        raise InputError(f"{path.name} is not cached, and HF_HUB_OFFLINE is set. {advice}")
    log.info(f"Downloading {url}")
    try:
        with staged_file(path) as staged, urllib.request.urlopen(url, timeout=60) as reply, staged.open("wb") as file:
            shutil.copyfileobj(reply, file)
            if file.tell() != int(reply.headers.get("Content-Length", file.tell())):
                raise OSError("the connection closed early")
    except (OSError, HTTPException) as error:
        raise InputError(f"The download of {path.name} failed ({error}). {advice}") from None
    return path


def _absolute(out: PathLike) -> Path:
    return Path(out).expanduser().resolve()


def _is_stream(out: PathLike) -> bool:
    """A pipe or a device, such as `/dev/stdout`, is written to and never replaced."""
    return Path(out).is_fifo() or Path(out).is_char_device()


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def _beside(path: Path) -> Path:
    """A place to work on the same file system as `path`, which need not exist, nor its parent."""
    return _nearest_existing(path.parent) / f"{_WORK}-{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def _list_files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _settle(path: Path, mode: int) -> None:
    """Put a file on the disk, where a late "disk full" shows, with ordinary permissions: safetensors writes 0600."""
    with suppress(PermissionError):  # Some network and FAT drives have no permissions to set.
        path.chmod(mode | 0o600)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _unchanged_files(folder: Path) -> list[str]:
    files = result_files(folder).items()
    return [name for name, digest in files if (folder / name).is_file() and _digest(folder / name) == digest]


def _check_writable(folder: Path, out: PathLike) -> None:
    place = _nearest_existing(folder)
    if not place.is_dir():
        raise InputError(f"Cannot write to {out}: {place} is a file, not a folder. Choose another --out.")
    try:
        tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None


def _check_same_kind(names: Iterable[str], earlier: Iterable[str], out: PathLike) -> None:
    """A model or an export that is written to a knowledge base's folder must not take its place."""
    new, old = ({name.partition("/")[0] for name in files} - {"README.md"} for files in (names, earlier))
    if new and old and new.isdisjoint(old):
        raise InputError(
            f"{out} holds a result of another kind ({', '.join(sorted(old)[:5])}), which would be lost. "
            "Choose another --out, or delete that result first."
        )


def _check_clashes(folder: Path, names: Iterable[str], ours: list[str], out: PathLike) -> None:
    clashes = set()
    for name in names:
        if (folder / name).exists(follow_symlinks=False) and name not in ours:
            clashes.add(name)
        elif (parent := _nearest_existing((folder / name).parent)).is_file():
            clashes.add(parent.relative_to(folder).as_posix())
    if clashes:
        edited = clashes <= result_files(folder).keys()
        whose = "were changed after they were written" if edited else "are not part of an earlier result"
        raise InputError(
            f"{out} holds files that {whose}, and would be overwritten: {', '.join(sorted(clashes)[:10])}. "
            "Move or rename them, or choose another --out."
        )


@contextmanager
def _workspace(work: Path) -> Iterator[Path]:
    """Lock a scratch folder, after completing or clearing what a killed run left in it."""
    work.mkdir(exist_ok=True)
    lock = filelock.FileLock(work / "lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing the same output in {work.parent}. Wait for it to end.") from None
    try:
        if (work / swap.PLAN).exists():
            swap.swap(work)
        for name in ("new", "old"):
            shutil.rmtree(work / name, ignore_errors=True)
        yield work
    finally:
        lock.release()
        # A plan that is still there has renames to go, and needs its files.
        if not (work / swap.PLAN).exists():
            shutil.rmtree(work, ignore_errors=True)


def _replace_result(folder: Path, names: list[str], out: PathLike) -> None:
    work, earlier = folder / _WORK, _unchanged_files(folder)
    _check_same_kind(names, earlier, out)
    _check_clashes(folder, names, earlier, out)
    leaving = [*earlier, MANIFEST] if (folder / MANIFEST).exists() else earlier
    plan = [(name, f"{_WORK}/old/{name}") for name in leaving]
    plan += [(f"{_WORK}/new/{name}", name) for name in [*names, MANIFEST]]
    (draft := work / "plan.draft").write_text(
        json.dumps([(source, target, (folder / source).stat().st_mtime_ns) for source, target in plan])
    )
    _settle(draft, mode=0o600)
    draft.rename(work / swap.PLAN)
    command = [sys.executable, "-I", "-S", swap.__file__, str(work)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True) as process:
        problem = process.communicate()[1].decode(errors="replace").strip()
    if (work / swap.PLAN).exists():
        swap.swap(work)
    elif process.returncode:
        raise InputError(f"The result in {out} could not be replaced, and is as it was: {problem}")
    for parent in sorted({parent for name in earlier for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # Only folders that are now empty go.
            (folder / parent).rmdir()
