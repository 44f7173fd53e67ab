"""One commit to the Hub, for models and knowledge bases alike."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi


def upload(
    folder: Path,
    files: Iterable[str],
    repo_id: str,
    *,
    private: bool,
    repo_type: str = "model",
    token: str | bool | None = None,
    outdated: Iterable[str] = (),
    **commit: Any,
) -> CommitInfo:
    """Put `files`, named relative to `folder`, in a repository and remove the `outdated` ones, all or nothing."""
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, repo_type=repo_type, private=private, exist_ok=True).repo_id
    # Asking for a private repository changes nothing about one that exists.
    if private and not api.repo_info(repo_id, repo_type=repo_type).private:
        raise ValueError(
            f"{repo_id} exists and is public, so nothing was uploaded. Choose another name, or ask for "
            "a public upload (--public for the command, public=True for push, private=False for a model)."
        )
    operations: list[CommitOperationAdd | CommitOperationDelete] = [CommitOperationDelete(name) for name in outdated]
    operations += [CommitOperationAdd(name, folder / name) for name in files]
    commit.setdefault("commit_message", "Upload with hf-bootnre")
    return api.create_commit(repo_id, operations, repo_type=repo_type, **commit)
