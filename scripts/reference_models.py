"""Train the reference models, score them, write their cards to model_cards/ and, if asked, push them.

python scripts/reference_models.py --out reference --graph conll --bags nyt10 nyt10 nyt10 --push USER
"""

import argparse
import logging
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hf_bootnre
from hf_bootnre import hub, relations
from hf_bootnre.cards import with_scores
from hf_bootnre.expansion import metrics
from hf_bootnre.expansion.loaders import GRAPHS, load_graph
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.pretrained import BootNREModel
from hf_bootnre.output import check_output, staged_file, staged_folder

EXPANSION_SCORES = ["p@10", "picks@10", "p@20", "picks@20"]
RELATION_SCORES = ["auc", "best_f1", "p@100", "p@200", "p@300"]


def train_expansion(name: str, folder: str | None, **settings: object) -> BootNREModel:
    """The paper's experiment: 20 iterations of 10 from the published seeds. The key is used only to score."""
    graph = load_graph(name, folder)
    with TemporaryDirectory() as scratch:
        graph["edges"].to_parquet(edges := Path(scratch, f"{name}.parquet"))  # The card names the data after this file.
        result = hf_bootnre.expand(edges, graph["seeds"], iterations=20, per_iteration=10, **settings)
    model, scores = result.models["expansion"], metrics.evaluate(result.entities, graph["key"])
    model.card = with_scores(model.card, {key: scores[key] for key in EXPANSION_SCORES}, name)
    return model


def train_relations(name: str, train: str, test: str, **settings: object) -> BootNREModel:
    model = relations.train(train, **settings).model
    scores = relations.evaluate(model, test)
    shown = {key: scores[key] for key in RELATION_SCORES}
    if scores["without_shared_pairs"]:
        shown["auc without the pairs seen in training"] = scores["without_shared_pairs"]["auc"]
    model.card = with_scores(model.card, shown, f"{name} test")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder in which each model gets its own")
    parser.add_argument("--graph", action="append", default=[], choices=GRAPHS, help="train BootstrapNet on this graph")
    parser.add_argument("--graph-folder", help="the graphs' published files, in place of a download")
    parser.add_argument(
        "--bags", action="append", default=[], nargs=3, metavar=("NAME", "TRAIN", "TEST"), help="train the bag model"
    )
    parser.add_argument("--recipe", default="default", choices=["default", "fast", "paper"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", help="a transformer's Hub id or folder")
    parser.add_argument("--word-vectors", help="GloVe or word2vec text")
    parser.add_argument("--cards", type=Path, default=Path(__file__).parents[1] / "model_cards")
    parser.add_argument("--push", metavar="USER", help="upload each model under this user or organisation, privately")
    parser.add_argument("--public", action="store_true", help="make the uploads public")
    options = parser.parse_args()
    if not options.graph and not options.bags:
        parser.error("name at least one --graph or --bags")

    settings = {name: getattr(options, name) for name in ["recipe", "seed", "encoder", "word_vectors"]}
    runs = {f"bootstrapnet-{name}": partial(train_expansion, name, options.graph_folder) for name in options.graph}
    runs |= {f"bagre-{name}": partial(train_relations, name, train, test) for name, train, test in options.bags}
    runs = {f"{name}-{options.recipe}": run for name, run in runs.items()}
    for name in runs:
        check_output(options.out / name, ["config.json", "README.md"])
        if options.push:
            hub.check_token(f"{options.push}/{name}")

    for name, run in runs.items():
        model = run(**settings)
        with staged_folder(options.out / name) as folder:
            model.save_pretrained(folder)
        with staged_file(options.cards / f"{name}.md") as card:
            card.write_text(model.card, encoding="utf-8")
        print(options.out / name)
    for name in runs if options.push else ():  # Last, so that a failed upload costs no training.
        print(hub.push(options.out / name, f"{options.push}/{name}", options.public))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
