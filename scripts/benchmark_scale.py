"""Time and memory of `extract` and `build` with `fast` on a large corpus and on a tenth of it, beside OpenNRE.

python scripts/benchmark_scale.py TASK --bags test.txt --word-vectors glove.6B.50d.txt --opennre ../OpenNRE

TASK holds corpus.jsonl, seeds.csv and facts.csv. The corpora are numbered copies of its documents, so their evidence
grows in proportion, but their names and facts do not. Each row is one new process of the command, start-up included,
on one thread. OpenNRE predicts the tagged sentences of --bags as in benchmark_relations.py, start-up aside.
"""

import argparse
import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import benchmark_relations as relations  # Its import also limits this process and its children to one thread.
import polars as pl
from benchmark_interfaces import PROGRAMS, measure

from hf_bootnre.corpus.documents import read_documents
from hf_bootnre.corpus.sentences import split_sentences
from hf_bootnre.relations import RECIPES
from hf_bootnre.relations.bags import read_bags
from hf_bootnre.relations.trainer import new_model


def baseline_rate(options: argparse.Namespace, folder: Path) -> tuple[str, float]:
    n_sentences = relations.write_json_lines(options.bags, file := folder / "bags.jsonl", labelled=False)
    labels = ["NA", *read_bags(options.bags).relations()]
    model = new_model(RECIPES["pcnn-att-ra"], labels, word_vectors=options.word_vectors)
    baseline = relations.OpenNRE(model, options.opennre) if options.opennre else relations.PaddedReference(model)
    seconds = relations.median_seconds(lambda: relations.predict_baseline(baseline, file, folder / "facts.csv"))
    return baseline.name, n_sentences / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--bags", required=True, help="a file of labelled bags, for OpenNRE")
    parser.add_argument("--word-vectors", help="50-wide GloVe or word2vec text, for OpenNRE")
    parser.add_argument("--opennre", metavar="CHECKOUT", help="without it, a padded reference is timed")
    parser.add_argument("--sentences", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    documents = pl.concat(read_documents(options.task / "corpus.jsonl"))
    size = math.ceil(options.sentences * len(documents) / len(split_sentences(documents)))
    given = "--recipe=fast", f"--seeds={options.task / 'seeds.csv'}", f"--facts={options.task / 'facts.csv'}"

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        corpora = {folder / "tenth.parquet": size // 10, folder / "all.parquet": size}
        for path, n_documents in corpora.items():
            number = pl.int_range(n_documents)
            text = pl.col("text").gather(number % len(documents)) + " " + (number // len(documents)).cast(pl.String)
            documents.select(id=number, text=text).write_parquet(path)
        tenth, whole = corpora

        def run(label: str, *arguments: object, out: str) -> None:
            used = measure([PROGRAMS / "hf-bootnre", *arguments, f"--out={folder / out}"])
            n = json.loads((folder / out / "kb.json").read_bytes())["summary"]["sentences"]
            cells = f"{n:,}", f"{used.seconds:.0f}", f"{used.cpu_seconds:.0f}", f"{n / used.cpu_seconds:,.0f}"
            print("|", " | ".join([label, *cells]), f"| {used.gigabytes:.2f} |", flush=True)

        print("| Run | Sentences | Seconds | CPU seconds | Sentences per CPU second | GB |\n" + "|---" * 6 + "|")
        run("build", "build", tenth, *given, out="kb")
        run("extract", "extract", folder / "kb", tenth, out="tenth")
        run("extract", "extract", folder / "kb", whole, out="one")
        print("| {}, predicting | | | | {:,.0f} | |".format(*baseline_rate(options, folder)), flush=True)
        run("build", "build", whole, *given, out="large")
        workers = f"--workers={options.workers}"
        run(f"extract {workers}", "extract", folder / "kb", whole, workers, out="many")
        one, many = (pl.read_parquet(folder / out / "data" / "facts.parquet") for out in ("one", "many"))
        print(f"\nThe workers found {'the same' if one.equals(many) else 'OTHER'} facts and scores.")


if __name__ == "__main__":
    main()
