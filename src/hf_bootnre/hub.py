"""Sharing a saved model or knowledge base on the Hugging Face Hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from httpx2 import HTTPError
from huggingface_hub import get_token, whoami
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id
lazy from transformers.dynamic_module_utils import get_relative_import_files

from hf_bootnre.messages import InputError, log
from hf_bootnre.output import result_files
lazy from hf_bootnre.models.pretrained import PIPELINES, TOKENIZER_FOLDERS
lazy from hf_bootnre.models.uploads import upload

LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."
# What an earlier upload may have held and this one lacks. Other files in the repository are its owner's, and stay.
REPLACED = {
    "model": ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"],
    "dataset": [
        *["facts.csv", "data/facts.parquet", "data/evidence.parquet", "state/*.parquet"],
        *["models/expansion/*", "models/relations/*"],
    ],
}


def check_token(repo: str | None = None) -> None:
    """Raise InputError now, before any long work, if there is no token that may write or `repo` is no valid name."""
    _check_request(repo)
    with _explained("The token could not be checked"):
        account = whoami()
    if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise InputError(f"The Hugging Face token may only read. {LOG_IN}")


def push(folder: str | Path, repo: str, public: bool = False) -> str:
    """Upload a saved model, or a knowledge base as a dataset, in one commit, and return the repository's address.

    The repository is private unless `public`. Only the result's own files go up, and the folder is left as it is.
    """
    folder = Path(folder)
    if (folder / "kb.json").is_file():
        repo_type, list_files = "dataset", _knowledge_base_files
    elif (folder / "config.json").is_file():
        repo_type, list_files = "model", _model_files
    else:
        raise InputError(f"{folder} has neither kb.json nor config.json. Name a saved knowledge base or model.")
    _check_request(repo)
    try:
        files = set(list_files(folder))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder} is damaged ({type(error).__name__}: {error}). Copy or save it again.") from error
    if (written := result_files(folder)) and "README.md" not in written:
        files.discard(folder / "README.md")  # It is the user's own, not the result's card.
    present = {path for path in folder.rglob("*") if path.is_file()}
    if missing := files - present:
        raise InputError(f"{folder} is damaged: {min(missing)} is missing. Copy or save it again.")
    if others := [name for name in _names(present - files, folder) if not name.startswith(".")]:
        log.warning("Not uploaded, being no part of the result: %d file(s), such as %s.", len(others), others[0])

    with _explained(f"The upload to {repo} failed, and {folder} is unchanged"):
        names = _names(files, folder)
        commit = upload(folder, names, repo, private=not public, repo_type=repo_type, replaces=REPLACED[repo_type])
    return str(commit.repo_url)


def _names(paths: set[Path], folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _model_files(folder: Path) -> Iterator[Path]:
    """Read off the config, so that any saved folder can be pushed, whoever wrote or downloaded it."""
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") not in PIPELINES:
        raise InputError(f"{folder} holds no model of hf-bootnre. Upload other models with `hf upload`.")
    yield folder / "config.json"
    yield from folder.glob("README.md")
    if (index := folder / "model.safetensors.index.json").is_file() and not (folder / "model.safetensors").is_file():
        yield index
        yield from (folder / shard for shard in json.loads(index.read_bytes())["weight_map"].values())
    else:
        yield folder / "model.safetensors"
    for tokenizer in config["tokenizers"]:
        yield from (
            folder / TOKENIZER_FOLDERS[tokenizer] / name for name in ["tokenizer.json", "tokenizer_config.json"]
        )
    for reference in [*config["auto_map"].values(), *(task["impl"] for task in config["custom_pipelines"].values())]:
        code = folder / f"{reference.split('.')[0]}.py"
        yield from [code, *map(Path, get_relative_import_files(code))]


def _knowledge_base_files(folder: Path) -> Iterator[Path]:
    contents = json.loads((folder / "kb.json").read_bytes())
    yield from (folder / name for name in ["kb.json", "README.md", "report.html"])
    yield from (folder / f"{table}.csv" for table in contents["tables"] if table != "evidence")
    yield from (folder / "data" / f"{table}.parquet" for table in contents["tables"])
    yield from (folder / "state" / f"{table}.parquet" for table in contents["state"])
    for model in contents["models"]:
        yield from _model_files(folder / "models" / model)


def _check_request(repo: str | None) -> None:
    if get_token() is None:
        raise InputError(f"There is no Hugging Face token. {LOG_IN}")
    if repo is not None:
        with _explained(f"{repo!r} cannot be a repository's name, which looks like user/name"):
            validate_repo_id(repo)


@contextmanager
def _explained(problem: str) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPError, RuntimeError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in {401, 403}:
            raise InputError(f"{problem}: the Hub refused the token. {LOG_IN}") from error
        cause = getattr(error, "server_message", None) or str(error).strip().split("\n")[0]
        raise InputError(f"{problem} ({cause}). Try again once the Hub can be reached and accepts it.") from error
    except ValueError as error:
        raise InputError(f"{problem}: {error}") from error
