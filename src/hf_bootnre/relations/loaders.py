"""The NYT10 and NYT10m benchmarks, by name or from a folder."""

import os
from pathlib import Path

import polars as pl
from datasets import Dataset, DatasetDict

from hf_bootnre.corpus.tables import Table
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.bag_inputs import OFFSETS
from hf_bootnre.output import cache_folder, download

from .bags import PAIR, Bags, read_bags

SOURCE = "https://thunlp.oss-cn-qingdao.aliyuncs.com/opennre/benchmark"
BENCHMARKS = {"nyt10": ("train", "test"), "nyt10m": ("train", "validation", "test")}
FILE_STEMS = {"train": ("train",), "validation": ("val", "valid", "validation", "dev"), "test": ("test",)}


def load_bags(source: str | os.PathLike[str]) -> DatasetDict:
    """Load `nyt10` or `nyt10m`, downloading it once, or a folder with files such as `train.txt` and `nyt10_test.txt`.

    Each row is a bag: `head_id, tail_id, head, tail, relations` (empty for NA) and `sentences`, each with its offsets.
    The number of rows, and of pairs shared with the test set, is logged and kept in each split's `info.description`.
    """
    splits = {split: read_bags(path) for split, path in _files(source).items()}
    datasets = DatasetDict()
    for split, bags in splits.items():
        description = f"{bags.n_rows:,} rows, {len(bags.pairs):,} pairs"
        if split != "test" and "test" in splits:
            shared = bags.pairs.join(splits["test"].pairs, on=PAIR, how="semi")
            description += f", {len(shared):,} of them shared with the test set"
        log.info(f"{bags.name}: {description}.")
        datasets[split] = _as_dataset(bags)
        datasets[split].info.description = description
    return datasets


def resolve(source: Table, split: str) -> Table:
    """The file of one split, if `source` names a benchmark or a folder. Anything else is returned as it is."""
    if not isinstance(source, str | os.PathLike):
        return source
    if Path(source).expanduser().is_dir():
        if split not in (files := _files(source)):
            raise InputError(f"The folder {source} has no {split} file, such as {split}.txt. Name the file itself.")
        return files[split]
    return _download(str(source), split) if source in BENCHMARKS and not Path(source).exists() else source


def _files(source: str | os.PathLike[str]) -> dict[str, Path]:
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if source not in BENCHMARKS:
            raise InputError(f"{source} is neither a folder nor one of {', '.join(BENCHMARKS)}.")
        return {split: _download(str(source), split) for split in BENCHMARKS[str(source)]}
    files = {}
    for split, stems in FILE_STEMS.items():
        found = sorted(path for path in folder.glob("*.*") if path.name.split(".")[0].split("_")[-1] in stems)
        if len(found) > 1:
            raise InputError(f"{source} has several {split} files: {', '.join(p.name for p in found)}. Keep one.")
        if found:
            files[split] = found[0]
    if not files:
        raise InputError(f"The folder {source} has no file such as train.txt, val.txt or test.txt.")
    return files


def _download(benchmark: str, split: str) -> Path:
    folder = cache_folder("bags", benchmark)
    names = {each: f"{benchmark}_{FILE_STEMS[each][0]}.txt" for each in BENCHMARKS[benchmark]}
    try:
        return download(f"{SOURCE}/{benchmark}/{names[split]}", folder / names[split])
    except InputError as error:
        files = ", ".join(names.values())
        raise InputError(f"{error} All of {benchmark} is {files}, in {folder} or a folder that you name.") from None


def _as_dataset(bags: Bags) -> Dataset:
    sentences = bags.sentences.group_by("bag").agg(sentences=pl.struct("text", *OFFSETS))
    table = bags.pairs.with_row_index("bag").join(sentences, on="bag", how="left", maintain_order="left")
    return Dataset.from_polars(table.drop("bag").with_columns(pl.col("sentences").fill_null([])))
