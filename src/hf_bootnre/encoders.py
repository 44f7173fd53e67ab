"""Pretrained text features: a transformer, its input embeddings alone, or word vectors from a file."""

import gzip
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
)
from transformers.utils import logging as transformers_logging

from .messages import InputError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
GLOVE_REPOSITORY, GLOVE_ARCHIVE, GLOVE_FILE = "stanfordnlp/glove", "glove.6B.zip", "glove.6B.50d.txt"
UNKNOWN_WORD = "[UNK]"


def load_encoder(source: str | Path, n_layers: int | None = None) -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    """Load a transformer from a Hub id or a folder: in float32, without its pooler, cut to its first `n_layers`."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()  # It would list the weights that we leave out on purpose.
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise ValueError("it is an encoder-decoder model")
        if n_layers is not None:
            config.num_hidden_layers = min(n_layers, config.num_hidden_layers)
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model, loading = AutoModel.from_pretrained(
            source, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the encoder {source}: {str(error).splitlines()[0]}\n"
            "Check the name and your connection, or give --encoder a folder that holds a BERT-like model "
            f"(`hf download {DEFAULT_ENCODER} --local-dir FOLDER` makes one on a machine that is online)."
        ) from error
    finally:
        transformers_logging.set_verbosity(verbosity)
    if hasattr(model, "pooler"):
        model.pooler = None
    return tokenizer, model.eval()


def load_static_vectors(source: str | Path, width: int | None = None) -> tuple[PreTrainedTokenizerBase, Tensor]:
    """Load a transformer's tokenizer and input embeddings, `(vocabulary size, width)`, narrowed by PCA if asked."""
    tokenizer, model = load_encoder(source, n_layers=1)
    table = model.get_input_embeddings().get_parameter("weight").detach()
    if width is None:
        return tokenizer, table
    return tokenizer, (table - table.mean(0)) @ torch.linalg.eigh(table.T.cov()).eigenvectors[:, -width:]


def load_word_vectors(path: str | Path | None = None) -> tuple[PreTrainedTokenizerBase, Tensor]:
    """Load GloVe or word2vec text, gzipped or not, as a tokenizer and a table, `(vocabulary size, width)`.

    Without a path, GloVe 6B's 50-wide vectors are downloaded. Row 0 is all zeros, for unknown words.
    """
    if path is None:
        with zipfile.ZipFile(_download_glove()) as archive, archive.open(GLOVE_FILE) as lines:
            vectors = _read_vectors(lines, GLOVE_FILE)
    else:
        try:
            with gzip.open(path) if Path(path).suffix == ".gz" else Path(path).open("rb") as file:
                vectors = _read_vectors(file, str(path))
        except (OSError, EOFError) as error:
            raise InputError(f"Cannot read the word vectors in {path}: {error}. Check --word-vectors.") from error
    return _word_tokenizer(list(vectors)), torch.from_numpy(np.stack(list(vectors.values())))


def _download_glove() -> str:
    try:
        return hf_hub_download(GLOVE_REPOSITORY, GLOVE_ARCHIVE)
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        raise InputError(
            f"Cannot download {GLOVE_ARCHIVE} from the Hub repository {GLOVE_REPOSITORY} ({type(error).__name__}). "
            f"Get it another way, unpack it, and pass --word-vectors {GLOVE_FILE}."
        ) from error


def _read_vectors(lines: Iterable[bytes], name: str) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for row, line in enumerate(lines, 1):
        cells = line.split()
        if not cells or (row == 1 and len(cells) == 2 and cells[1].isdigit()):  # word2vec starts with the shape.
            continue
        width = width or max(len(cells) - 1, 1)
        try:
            # Counted from the right, as a few of GloVe's words hold spaces.
            word, vector = b" ".join(cells[:-width]).decode("utf-8-sig"), np.array(cells[-width:], np.float32)
            if not word or not np.isfinite(vector).all():
                raise ValueError
        except ValueError:
            raise InputError(
                f"{name}, row {row}: expected a word and {width} numbers. "
                "Give GloVe or word2vec vectors as UTF-8 text, not in the binary format."
            ) from None
        if not vectors:
            vectors[UNKNOWN_WORD] = np.zeros_like(vector)
        vectors.setdefault(word, vector)
    if not vectors:
        raise InputError(f"{name} holds no word vectors. Each row should be a word and its numbers.")
    return vectors


def _word_tokenizer(words: list[str]) -> PreTrainedTokenizerBase:
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, UNKNOWN_WORD))
    # GloVe 6B is all lower case. A few capitals, as in `UNK`, do not make a vocabulary cased.
    if sum(word != word.lower() for word in words[1:]) <= len(words) // 100:
        backend.normalizer = normalizers.Lowercase()
    word_or_mark = Regex(r"'s\b|\d+(?:[.,]\d+)+|(?:\p{L}\.){2,}|[\p{L}\p{M}\p{N}]+|[^\s_]")
    backend.pre_tokenizer = pre_tokenizers.Split(word_or_mark, "removed", invert=True)
    return PreTrainedTokenizerFast(tokenizer_object=backend, unk_token=UNKNOWN_WORD, pad_token=UNKNOWN_WORD)
