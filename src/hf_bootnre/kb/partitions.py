"""A corpus as Parquet files, and running one function over all of them: in a loop, or on a Dask cluster."""

import functools
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from hf_bootnre.corpus.documents import Corpus, read_documents
from hf_bootnre.messages import InputError, log, progress
from hf_bootnre.output import cache_folder

from .cluster import connect, run_all
from .reading import digest

PARTITION_SIZE = 1_000_000  # Bytes of text.

type Tables = dict[str, pl.DataFrame]
type Job = Callable[[pl.DataFrame], Tables]


@dataclass(frozen=True)
class Partitions:
    """The files of a corpus, each with the columns `document, text`, and the Dask client if there is one."""

    folder: Path
    client: Any

    def paths(self) -> list[Path]:
        return sorted((self.folder / "documents").glob("*.parquet"))

    def take(self, documents: pl.Series) -> pl.DataFrame:
        """Remove these documents from the partitions, and return them in the corpus's order."""
        taken, wanted = [], pl.col("document").is_in(documents.implode())
        for path in self.paths():
            table = pl.read_parquet(path, glob=False)
            taken.append(table.filter(wanted))
            path.unlink()
            if len(rest := table.filter(~wanted)):
                rest.write_parquet(path)
        return pl.concat(taken)

    def map(self, job: Job, identity: str, description: str) -> list[dict[str, pl.LazyFrame]]:
        """Each partition's tables. Those that an interrupted run of a job with this `identity` finished are reused."""
        identity += version("hf-bootnre")
        results = {path: self.folder / "results" / digest(identity, path.read_bytes()) for path in self.paths()}
        waiting = [(path, result) for path, result in results.items() if not result.exists()]
        if len(waiting) < len(results):
            log.info(f"{description}: an earlier run finished {len(results) - len(waiting)} of {len(results)} parts.")
        if self.client is None:
            steps: Iterator[None] = starmap(functools.partial(_run, job), waiting)
        else:  # As a file, the models reach each worker once, and a worker that is replaced finds them again.
            (packed := self.folder / "documents" / uuid.uuid4().hex).write_bytes(pickle.dumps(job))
            steps = run_all(self.client, functools.partial(_run_packed, packed), waiting)
        for _ in progress(steps, description, len(waiting)):
            pass
        return [
            {file.stem: pl.scan_parquet(file, glob=False) for file in result.iterdir()} for result in results.values()
        ]


@contextmanager
def open_partitions(
    corpus: Corpus, out: str | Path | None, size: int, workers: int | None = None, scheduler: str | None = None
) -> Iterator[Partitions]:
    """Copy `corpus` to the cache while the block runs. If it fails, only finished results stay, to resume from."""
    with ExitStack() as stack:
        client = stack.enter_context(connect(workers, scheduler))
        if out is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cache_folder("runs"))))
        else:
            folder = cache_folder("runs") / digest(Path(out).resolve())
            try:
                stack.enter_context(FileLock(folder.with_suffix(".lock"), timeout=0))
            except Timeout:
                raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None
        shutil.rmtree(documents := folder / "documents", ignore_errors=True)
        stack.callback(shutil.rmtree, documents, ignore_errors=True)
        for index, table in enumerate(read_documents(corpus, size)):
            table.write_parquet(documents / f"{index:09}.parquet", mkdir=True)
        yield Partitions(folder, client)
        shutil.rmtree(folder, ignore_errors=True)


def _run(job: Job, path: Path, result: Path) -> None:
    """A result appears whole or not at all, so this can be repeated after a crash at any point."""
    staged = path.with_name(uuid.uuid4().hex)
    for name, table in job(pl.read_parquet(path, glob=False)).items():
        table.write_parquet(staged / f"{name}.parquet", mkdir=True)
    result.parent.mkdir(exist_ok=True)
    if not result.exists():
        staged.rename(result)


def _run_packed(packed: Path, path: Path, result: Path) -> None:
    _run(_unpack(packed), path, result)


@functools.lru_cache(1)
def _unpack(packed: Path) -> Job:
    if not packed.exists():
        raise InputError(f"A worker cannot read {packed.parent}. Set HF_HOME to a folder that all machines share.")
    return pickle.loads(packed.read_bytes())
