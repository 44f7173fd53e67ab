"""One commit to the Hub, for models and knowledge bases alike."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi


def upload(
    folder: Path,
    files: Collection[str],
    repo_id: str,
    *,
    private: bool,
    repo_type: str = "model",
    token: str | bool | None = None,
    replaces: Collection[str] = (),
    **commit: Any,
) -> CommitInfo:
    """Put `files`, named relative to `folder`, in a repository, all or nothing.

    replaces: patterns for the files of an earlier upload, which are removed unless they are among `files`.
    """
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, repo_type=repo_type, private=private, exist_ok=True).repo_id
    # Asking for a private repository changes nothing about one that exists.
    if private and not api.repo_info(repo_id, repo_type=repo_type).private:
        raise ValueError(
            f"{repo_id} exists and is public, so nothing was uploaded. Choose another name, or ask for "
            "a public upload (--public for the command, public=True for push, private=False for a model)."
        )
    earlier = set(api.list_repo_files(repo_id, repo_type=repo_type) if replaces else ()) - set(files)
    outdated = [name for name in sorted(earlier) if any(fnmatchcase(name, pattern) for pattern in replaces)]
    operations: list[CommitOperationAdd | CommitOperationDelete] = [CommitOperationDelete(name) for name in outdated]
    operations += [CommitOperationAdd(name, folder / name) for name in files]
    commit.setdefault("commit_message", "Upload with hf-bootnre")
    return api.create_commit(repo_id, operations, repo_type=repo_type, **commit)
