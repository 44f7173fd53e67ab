"""The result of `build`, `extract` and `expand`, and its folder on disk or on the Hub (docs/output.md)."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import polars as pl
from datasets import Dataset
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
lazy from transformers import PreTrainedModel

from hf_bootnre.kb.card import render_card
from hf_bootnre.kb.report import render_report
from hf_bootnre.messages import InputError
from hf_bootnre.output import as_dataset, result_files, staged_folder, write_csv
lazy from hf_bootnre.hub import push
lazy from hf_bootnre.kb.export import export
lazy from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
lazy from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion

FORMAT_VERSION = 1
MANIFEST = "kb.json"
RESULT_FILES = [
    MANIFEST,
    "README.md",
    "report.html",
    "entities.csv",
    "facts.csv",
    "models/expansion/",
    "models/relations/",
]


class KnowledgeBase:
    """Entities, facts and the evidence for them, with the models that found them.

    entities, facts, evidence: `datasets.Dataset`s; the last two are None in a result of `expand`.
    summary: what went in, what was matched and the estimated precision, as plain JSON values.
    models: "expansion" and "relations". Those of a saved knowledge base load when first used.
    state: the tables that `extract` and a rebuild need, by name.
    """

    def __init__(
        self,
        entities: Dataset | pl.DataFrame,
        facts: Dataset | pl.DataFrame | None = None,
        evidence: Dataset | pl.DataFrame | None = None,
        summary: Mapping[str, Any] | None = None,
        models: Mapping[str, PreTrainedModel] | None = None,
        state: Mapping[str, pl.DataFrame] | None = None,
    ) -> None:
        self.entities = as_dataset(entities)
        self.facts = None if facts is None else as_dataset(facts)
        self.evidence = None if evidence is None else as_dataset(evidence)
        self.summary = dict(summary or {})
        self.models = models or {}
        self.state = dict(state or {})

    def __repr__(self) -> str:
        return f"KnowledgeBase({', '.join(f'{name}: {len(table):,}' for name, table in self._datasets().items())})"

    @property
    def cut_off(self) -> float | None:
        """The lowest score worth keeping, as estimated by the build that trained the models."""
        return (self.summary.get("estimate") or self.summary).get("cut_off")

    def tables(self) -> dict[str, pl.DataFrame]:
        """Those of "entities", "facts" and "evidence" that are present, as polars frames."""
        return {name: dataset.to_polars() for name, dataset in self._datasets().items()}

    def save_pretrained(self, out: str | Path) -> None:
        """Write tables, report, card and models to the folder `out`, whole or not at all."""
        tables, summary = self.tables(), _without_paths(self.summary)
        manifest = {
            "format_version": FORMAT_VERSION,
            "tables": list(tables),
            "models": list(self.models),
            "state": list(self.state),
            "summary": summary,
        }
        with staged_folder(out) as folder:
            for part, frames in {"data": tables, "state": self.state}.items():
                for name, frame in frames.items():
                    frame.write_parquet(folder / part / f"{name}.parquet", mkdir=True)
            for name in tables.keys() - {"evidence"}:
                write_csv(tables[name].with_columns(pl.col("score").round(6)), folder / f"{name}.csv")
            for name in self.models:
                if isinstance(self.models, SavedModels) and name not in self.models.loaded:
                    shutil.copytree(self.models.folder(name), folder / "models" / name, copy_function=shutil.copyfile)
                else:
                    self.models[name].save_pretrained(folder / "models" / name)
            texts = {
                MANIFEST: json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
                "README.md": render_card(tables, summary, FORMAT_VERSION),
                "report.html": render_report(tables, summary, self.state.get("decisions")),
            }
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")

    @classmethod
    def from_pretrained(cls, source: str | Path) -> Self:
        """Open a saved knowledge base: a folder, or the id of a dataset on the Hub."""
        on_disk = (local := Path(source).expanduser().resolve()).is_dir()
        folder = local if on_disk else _download(source, ignore_patterns="models/*")
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{source} has no {MANIFEST}. Name the folder that `build`, `extract` or `expand` wrote.")

        def read(name: str) -> pl.DataFrame:
            with _reading(source, name):
                return pl.read_parquet(folder / name, glob=False)

        with _reading(source, MANIFEST):
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if (version := manifest["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{source} has format version {version}, and this hf-bootnre reads up to {FORMAT_VERSION}. "
                    "Upgrade hf-bootnre."
                )
            return cls(
                **{name: read(f"data/{name}.parquet") for name in manifest["tables"]},
                summary=manifest["summary"],
                models=SavedModels(manifest["models"], folder, repo=None if on_disk else str(source)),
                state={name: read(f"state/{name}.parquet") for name in manifest["state"]},
            )

    def push_to_hub(self, repo: str, *, public: bool = False) -> str:
        """Upload as a dataset, private unless `public`, and return its address. The evidence quotes the corpus."""
        with tempfile.TemporaryDirectory() as scratch:
            self.save_pretrained(folder := Path(scratch, "kb"))
            return push(folder, repo, public=public)

    def export(self, format: str, out: str | Path, *, min_score: float | None = None) -> None:
        """Write the rows that reach `min_score`, by default `cut_off`, as jsonl, turtle, graphml, neo4j or opennre."""
        export(self, format, out, min_score=min_score)

    def _datasets(self) -> dict[str, Dataset]:
        datasets = {"entities": self.entities, "facts": self.facts, "evidence": self.evidence}
        return {name: dataset for name, dataset in datasets.items() if dataset is not None}


class SavedModels(Mapping[str, "PreTrainedModel"]):
    """The models of a saved knowledge base. Reading tables needs neither them nor torch, so each loads on demand."""

    def __init__(self, names: list[str], root: Path, repo: str | None) -> None:
        self.names, self.root, self.repo = names, root, repo
        self.loaded: dict[str, PreTrainedModel] = {}
        self.digests = {name: self._read_digests(name) for name in names}

    def folder(self, name: str) -> Path:
        """Where this model's files lie, once downloaded."""
        if self.repo:  # A snapshot's folder is named after its commit, so models and tables stay of one version.
            _download(self.repo, revision=self.root.name, allow_patterns=f"models/{name}/*")
        if not (folder := self.root / "models" / name).is_dir():
            raise _damaged(self.repo or self.root, f"models/{name} is missing")
        if self._read_digests(name) != self.digests[name]:
            raise InputError(f"The models in {self.root} were replaced after it was opened. Open it again.")
        return folder

    def _read_digests(self, name: str) -> list[str]:
        return [digest for file, digest in result_files(self.root).items() if file.startswith(f"models/{name}/")]

    def __getitem__(self, name: str) -> PreTrainedModel:
        if name not in self:
            raise KeyError(name)
        if name not in self.loaded:
            family = BootstrapNetForSetExpansion if name == "expansion" else BagREForRelationClassification
            self.loaded[name] = family.from_pretrained(self.folder(name))
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _without_paths(summary: dict[str, Any]) -> dict[str, Any]:
    """A result is made to be shared, so an encoder given as a folder is known by the folder's name alone."""
    if (encoder := summary.get("encoder")) and (Path(encoder).is_absolute() or Path(encoder).exists()):
        return summary | {"encoder": Path(encoder).name}
    return summary


def _download(repo: str | Path, **selection: Any) -> Path:
    problem = f"There is no knowledge base at {repo}: it is not a folder"
    if isinstance(repo, Path) or "/" not in repo:
        raise InputError(f"{problem}. Check the path, or give a Hub id as user/name.")
    try:
        return Path(snapshot_download(repo, repo_type="dataset", **selection))
    except HFValidationError as error:
        raise InputError(f"{problem}. Check the path.") from error
    except OSError as error:
        raise InputError(
            f"{problem}, and the Hub gave no dataset of that name ({type(error).__name__}). "
            "Check the name and the network; for a private dataset, run `hf auth login`."
        ) from error


@contextmanager
def _reading(source: str | Path, name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise _damaged(source, f"{name} is missing or cannot be read") from error


def _damaged(source: str | Path, cause: str) -> InputError:
    return InputError(f"The knowledge base at {source} is damaged ({cause}). Copy or build it again.")
