"""What both families share: a saved folder holds all that prediction needs, and loads whole or not at all."""

import shutil
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import Pipeline, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast
from transformers.dynamic_module_utils import get_cached_module_file, get_relative_import_files
from transformers.utils import HF_MODULES_CACHE, cached_file

from .uploads import upload

FORMAT_VERSION = 1
PIPELINES = {  # model type: (task, class)
    "bootstrapnet": ("entity-set-expansion", "pipeline_bootstrapnet.EntitySetExpansionPipeline"),
    "bagre": ("bag-relation-classification", "pipeline_bagre.BagRelationClassificationPipeline"),
}
TOKENIZER_FOLDERS = {"tokenizer": "", "context_tokenizer": "context_tokenizer"}
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "token")
IS_REMOTE_CODE = __name__.startswith("transformers_modules.")
REMEDY = "Copy or download the model again, or train it anew."


class BootNREConfig(PreTrainedConfig):
    """The base of both configs. `tokenizers` names the model's attributes that hold one; saving fills it."""

    _auto_class = "AutoConfig"

    format_version: int = FORMAT_VERSION
    tokenizers: list[str] | None = None

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Make the config of a saved model, refusing one of another kind or of a newer format."""
        if (kind := config_dict.get("model_type")) != cls.model_type:
            found = f"describes a {kind!r} model" if kind else "is missing or names no model_type"
            raise ValueError(f"config.json {found}. Give the folder or Hub id of a {cls.model_type!r} model.")
        version = config_dict.get("format_version")
        if not isinstance(version, int):
            raise ValueError(f"config.json is damaged: its format_version is {version!r}. {REMEDY}")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"The model was saved in format {version}, and this code reads formats up to {FORMAT_VERSION}. "
                "Upgrade hf-bootnre."
            )
        if not IS_REMOTE_CODE:
            # `pipeline` prefers this entry to the registered class, and would then demand trust_remote_code.
            config_dict = {key: value for key, value in config_dict.items() if key != "custom_pipelines"}
        try:
            return super().from_dict(config_dict, **kwargs)
        except (StrictDataclassError, TypeError, AttributeError) as error:
            raise ValueError(f"config.json is damaged: {error} {REMEDY}") from error

    def to_dict(self) -> dict[str, Any]:
        """The settings, without the places on this machine that nested encoders came from."""
        settings = super().to_dict()
        for key in self.sub_configs:
            if settings[key]:
                settings[key].pop("_name_or_path", None)
        return settings


class BootNREModel(PreTrainedModel):
    """The base of both models. Their tokenizers and their card (Markdown) are saved and loaded with the weights."""

    _auto_class = "AutoModel"

    tokenizer: PreTrainedTokenizerBase | None = None
    context_tokenizer: PreTrainedTokenizerBase | None = None
    card: str | None = None

    def save_pretrained(  # type: ignore[override]
        self, save_directory: str | PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Write the config, weights, tokenizers and card, and the code that `trust_remote_code=True` runs."""
        if kwargs.get("push_to_hub"):
            raise ValueError("Save without push_to_hub=True, then call push_to_hub(repo_id), which is private.")
        if not self.should_save_on_this_rank(is_main_process):
            return
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        self.config.tokenizers = [name for name in TOKENIZER_FOLDERS if getattr(self, name) is not None]
        for name in self.config.tokenizers:
            getattr(self, name).save_pretrained(folder / TOKENIZER_FOLDERS[name])
        task, pipeline = PIPELINES[self.config.model_type]
        self.config.custom_pipelines = {task: {"impl": pipeline, "pt": ["AutoModel"]}}
        for source in self._pipeline_files(pipeline.split(".")[0] + ".py"):
            shutil.copyfile(source, folder / source.name)
        if self.card is not None:
            (folder / "README.md").write_text(self.card, encoding="utf-8")
        super().save_pretrained(folder, **kwargs)

    def _pipeline_files(self, name: str) -> list[Path]:
        if IS_REMOTE_CODE:  # This file then lies in a cache, beside only those that the model itself imports.
            main = Path(HF_MODULES_CACHE, get_cached_module_file(str(self.name_or_path), name))
        else:
            main = Path(__file__).with_name(name)
        return [main, *map(Path, get_relative_import_files(main))]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load a folder or a Hub id. A damaged model raises OSError or ValueError; no weight is ever left random."""
        source, wants_report = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        may_resize = kwargs.pop("ignore_mismatched_sizes", False)
        kwargs |= {"use_safetensors": True, "output_loading_info": True, "ignore_mismatched_sizes": True}
        try:
            loaded: Any = super().from_pretrained(source, *args, **kwargs)
        except SafetensorError as error:
            raise OSError(f"The weights of {source} are damaged: {error}. {REMEDY}") from error
        model, report = loaded
        faults = {"missing": report["missing_keys"], "unexpected": report["unexpected_keys"]}
        if not may_resize:
            faults["of another shape"] = [name for name, *_ in report["mismatched_keys"]]
        if found := [f"{len(names)} {fault}, such as {min(names)}" for fault, names in faults.items() if names]:
            raise ValueError(f"The weights of {source} do not fit its config.json: {'; '.join(found)}. {REMEDY}")

        options, subfolder = {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}, kwargs.get("subfolder", "")
        for name in model.config.tokenizers or ():
            place = "/".join(filter(None, [subfolder, TOKENIZER_FOLDERS[name]]))
            setattr(model, name, _load_tokenizer(source, subfolder=place, **options))
        card = cached_file(
            source, "README.md", subfolder=subfolder, _raise_exceptions_for_missing_entries=False, **options
        )
        model.card = Path(card).read_text(encoding="utf-8") if card else None
        return loaded if wants_report else model

    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **options: Any) -> str:
        """Upload all that `save_pretrained` writes, privately unless `private=False`, and return the commit's address.

        `options` are `token`, `commit_message`, `commit_description`, `revision` and `create_pr`.
        """
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            self.save_pretrained(folder)
            files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
            return upload(folder, files, repo_id, private=private is not False, **options).commit_url


class BootNREPipeline(Pipeline):
    """The base of both pipelines. The model brings its own tokenizers, so nothing else is loaded or saved."""

    _load_tokenizer: Any = False
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the model, as its own `push_to_hub` does."""
        return self.model.push_to_hub(repo_id, **options)


def _load_tokenizer(source: str | PathLike[str], **options: Any) -> PreTrainedTokenizerBase:
    # The generic class takes tokenizer.json as it stands. A named one would make up a vocabulary if that were lost.
    try:
        for name in ("tokenizer.json", "tokenizer_config.json"):
            cached_file(source, name, **options)
        return PreTrainedTokenizerFast.from_pretrained(source, **options)
    except Exception as error:  # The tokenizers library raises plain Exception.
        raise OSError(f"The tokenizer of {source} is missing or damaged: {error} {REMEDY}") from error
