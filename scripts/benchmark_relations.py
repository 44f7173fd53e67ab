"""Sentences per CPU second on one thread: `pcnn-att-ra` beside OpenNRE's PCNN+ATT (batch 160, length 128).

python scripts/benchmark_relations.py train.txt test.txt --word-vectors glove.6B.50d.txt --opennre ../OpenNRE

Both read the same distinct sentences from the same JSON Lines files, and start with their word vectors loaded. Our
training time is all of `train`: reading, tokenising, the held-out checks, checkpoints and saving. The baseline's is
its training loop alone. Prediction is from the text file to a CSV file on both sides, the median of three runs.
The last row gives a thousand different bags, one at a time, to our pipeline and to OpenNRE's `infer`.
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import argparse
import csv
import gc
import json
import logging
import random
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import batched, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn
from transformers import pipeline

from hf_bootnre.models.bag_inputs import OFFSETS, SentencePacker
from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.relations import RECIPES, predict, train
from hf_bootnre.relations.bags import read_bags
from hf_bootnre.relations.trainer import new_model

BATCH, LENGTH = 160, 128
SINGLE_BAGS = 1000
REPEATS = 3


class OpenNRE:
    """The classes and settings of its `example/train_bag_cnn.py`, with the data loader in this process."""

    name = "OpenNRE"

    def __init__(self, ours: BagREForRelationClassification, checkout: str):
        sys.path.insert(0, checkout)
        import opennre

        logging.getLogger().setLevel(logging.WARNING)  # Its import turns on every library's notes.
        self.loader, self.labels = opennre.framework.BagRELoader, ours.config.label2id
        words = ours.tokenizer.get_vocab() | {"[PAD]": 0}
        table = nn.functional.pad(ours.encoder.words.weight.detach(), (0, 0, 0, 1)).numpy()
        self.encoder = opennre.encoder.PCNNEncoder(words, LENGTH, word2vec=table, dropout=0.5)
        self.model = opennre.model.BagAttention(self.encoder, len(self.labels), self.labels)

    def batches(self, path: Path, training: bool) -> Any:
        return self.loader(path, self.labels, self.encoder.tokenize, BATCH, training, not training, num_workers=0)

    def __call__(self, batch: Any) -> tuple[Tensor, list[Any], Tensor]:
        labels, pairs, *inputs = batch
        return labels, pairs, self.model(labels, *inputs, train=self.model.training)

    def infer(self, rows: list[dict[str, Any]]) -> Any:
        return self.model.infer(rows)


class PaddedReference:
    """The same network written the usual way: padded sentences, `Conv1d`, masked pooling and a loop over bags."""

    name = "padded reference (no --opennre checkout was given)"

    def __init__(self, ours: BagREForRelationClassification):
        self.model = BagREForRelationClassification(ours.config)
        self.pack = SentencePacker(ours.tokenizer, ours.config)

    def batches(self, path: Path, training: bool) -> Iterator[Any]:
        bags: dict[tuple[str, ...], list[Any]] = {}
        for row in read_rows(path):
            key = (row["h"]["id"], row["t"]["id"], row["relation"] if training else "NA")
            bags.setdefault(key, []).append(flat(row))
        return map(dict, batched(bags.items(), BATCH, strict=False))

    def __call__(self, bags: dict[tuple[str, ...], list[Any]]) -> tuple[Tensor, list[Any], Tensor]:
        config, encoder, relations = self.model.config, self.model.encoder, self.model.relations
        packed = self.pack(sentence for bag in bags.values() for sentence in bag)
        places = torch.arange(LENGTH)
        real = places < packed.sizes[:, None]
        ids = packed.ids[(packed.starts[:, None] + places) * real]
        head, tail = ((places - packed.spans[:, [end]]).clamp(-30, 30) + 30 for end in (0, 2))
        inputs = torch.cat([encoder.words(ids), encoder.head_distances(head), encoder.tail_distances(tail)], 2)
        outputs = encoder.convolution(nn.functional.pad(inputs.transpose(1, 2), (1, 1)))
        piece = ((places >= packed.spans[:, [1]]).int() + (places >= packed.spans[:, [3]]) + 1) * real
        sentences = torch.cat([(outputs - 100 * (piece != k)[:, None]).max(2).values for k in (1, 2, 3)], 1).tanh()
        matches = (sentences @ relations.weight[0].T).split([len(bag) for bag in bags.values()])
        logits = torch.stack([(bag.softmax(0) * bag).sum(0) for bag in matches]) + relations.bias
        labels = torch.tensor([config.label2id[relation] for *_, relation in bags])
        return labels, list(bags), logits if self.model.training else logits.softmax(1)

    def infer(self, rows: list[dict[str, Any]]) -> Any:
        return self({("", "", "NA"): list(map(flat, rows))})[2].max(1)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    return map(json.loads, path.read_text(encoding="utf-8").splitlines())


def flat(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["text"], *row["h"]["pos"], *row["t"]["pos"]


def train_baseline(baseline: Any, batches: Any) -> None:
    optimizer = torch.optim.SGD(baseline.model.train().parameters(), 0.1, weight_decay=1e-5)
    for batch in batches:
        labels, _, logits = baseline(batch)
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def predict_baseline(baseline: Any, path: Path, out: Path) -> None:
    baseline.model.eval()
    with out.open("w", newline="", encoding="utf-8") as file:
        for batch in baseline.batches(path, training=False):
            _, pairs, scores = baseline(batch)
            facts = (scores[:, 1:] >= 0.5).nonzero().tolist()
            csv.writer(file).writerows((*pairs[bag][:2], k + 1, float(scores[bag, k + 1])) for bag, k in facts)


def write_json_lines(source: str, path: Path, labelled: bool) -> int:
    """Write each distinct sentence once, in OpenNRE's format, and return how many there are."""
    data = read_bags(source, labelled)
    rows = data.sentences.join(data.pairs.with_row_index("bag"), on="bag", maintain_order="left")
    with path.open("w", encoding="utf-8") as file:
        for row in rows.iter_rows(named=True):
            head, tail = (
                {"id": row[f"{end}_id"], "name": row[end], "pos": [row[f"{end}_start"], row[f"{end}_end"]]}
                for end in ("head", "tail")
            )
            relation = row["relations"][0] if labelled and row["relations"] else "NA"
            print(json.dumps({"text": row["text"], "h": head, "t": tail, "relation": relation}), file=file)
    return len(rows)


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    gc.collect()  # Or a short task may be charged for the garbage of a long one before it.
    started = time.process_time()
    return work(), time.process_time() - started


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timed(work)[1] for _ in range(REPEATS))


@torch.no_grad()
def time_single_bags(ours: BagREForRelationClassification, baseline: Any, path: Path) -> list[float]:
    """Our rate and the baseline's on a fixed random sample of the bags, each in a call of its own."""
    bags = [list(rows) for _, rows in groupby(read_rows(path), lambda row: (row["h"]["id"], row["t"]["id"]))]
    bags = random.Random(0).sample(bags, min(len(bags), SINGLE_BAGS))
    inputs = [
        {"head": rows[0]["h"]["name"], "tail": rows[0]["t"]["name"]}
        | {"sentences": [dict(zip(("text", *OFFSETS), flat(row), strict=True)) for row in rows]}
        for rows in bags
    ]

    def rate(classify: Callable[[Any], Any], inputs: list[Any]) -> float:
        classify(inputs[0])
        return sum(map(len, bags)) / timed(lambda: deque(map(classify, inputs), maxlen=0))[1]

    return [rate(pipeline("bag-relation-classification", model=ours), inputs), rate(baseline.infer, bags)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", help="a file of labelled bags")
    parser.add_argument("test", help="a file of bags to predict")
    parser.add_argument("--word-vectors", help="50-wide GloVe or word2vec text")
    parser.add_argument("--opennre", metavar="CHECKOUT", help="a clone of thunlp/OpenNRE; it needs nltk and six")
    parser.add_argument("--epochs", type=int, default=20, help="ours; the baseline, whose epochs are alike, runs one")
    options = parser.parse_args()

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        train_file, test_file, facts = folder / "train.jsonl", folder / "test.jsonl", folder / "facts.csv"
        n_train = write_json_lines(options.train, train_file, labelled=True)
        n_test = write_json_lines(options.test, test_file, labelled=False)
        recipe = RECIPES["pcnn-att-ra"]
        model = new_model(recipe, ["NA", *read_bags(train_file).relations()], word_vectors=options.word_vectors)
        baseline = OpenNRE(model, options.opennre) if options.opennre else PaddedReference(model)

        result, seconds = timed(
            lambda: train(train_file, folder / "model", recipe=recipe, epochs=options.epochs, init_from=model)
        )
        ours = {"train": result.summary["sentences_seen"] / seconds}
        predict(model, [("a", "b", "a b")], facts)  # Start-up: the libraries' first use.
        ours["predict"] = n_test / median_seconds(lambda: predict(model, test_file, facts))
        batches = baseline.batches(train_file, training=True)
        theirs = {"train": n_train / timed(lambda: train_baseline(baseline, batches))[1]}
        theirs["predict"] = n_test / median_seconds(lambda: predict_baseline(baseline, test_file, facts))
        ours["one bag at a time"], theirs["one bag at a time"] = time_single_bags(model, baseline, test_file)

    print(f"| Sentences per CPU second | pcnn-att-ra | {baseline.name} | Ratio |\n|---|---|---|---|")
    for task in ours:
        print(f"| {task} | {ours[task]:,.0f} | {theirs[task]:,.0f} | {ours[task] / theirs[task]:.1f} |")


if __name__ == "__main__":
    main()
