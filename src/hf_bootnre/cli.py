"""The `hf-bootnre` command. Each subcommand is a few lines over the function of the same name."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import hf_bootnre
from hf_bootnre.messages import InputError, log
lazy from hf_bootnre.kb.digest import describe_result

app = typer.Typer(
    help="Build a knowledge base with evidence from plain text, a few seed names and some known facts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Corpus = Annotated[str, Argument(help="A folder of documents, a text file, a table with a text column, or a Hub id.")]
Result = Annotated[str, Argument(help="A knowledge base's folder or Hub id.")]
Model = Annotated[str, Argument(help="A relation model's folder or Hub id.")]
Bags = Annotated[str, Argument(help="A file of bags, or nyt10 or nyt10m.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the result.")]
Seeds = Annotated[Path | None, Option(metavar="FILE", help="A table name,category.")]
Decisions = Annotated[Path | None, Option(metavar="FILE", help="Accepted and rejected rows, as the report saves them.")]
Recipe = Annotated[str, Option(metavar="NAME", help="default, fast or paper.")]
Seed = Annotated[int, Option(metavar="N", help="The random seed.")]
Encoder = Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="A transformer in place of the recipe's.")]
WordVectors = Annotated[Path | None, Option(metavar="FILE", help="GloVe or word2vec text, gzipped or not.")]
InitFrom = Annotated[str | None, Option(metavar="MODEL", help="Go on training this model.")]
Resume = Annotated[bool, Option("--resume", help="Go on with an interrupted run.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Read a large corpus with N local Dask workers.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Read a large corpus on this Dask cluster.")]


@app.command()
def demo(context: typer.Context, out: Out = Path("hf-bootnre-demo"), encoder: Encoder = None) -> None:
    """Build from a small example, and leave its input files as a template."""
    print(describe_result(hf_bootnre.demo(**context.params), out))


@app.command()
def build(
    context: typer.Context,
    corpus: Corpus,
    facts: Annotated[Path, Option(metavar="FILE", help="A table head,relation,tail.")],
    out: Out,
    seeds: Seeds = None,
    decisions: Decisions = None,
    recipe: Recipe = "default",
    seed: Seed = 0,
    encoder: Encoder = None,
    word_vectors: WordVectors = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find more names like the seeds and more facts like the known ones."""
    print(describe_result(hf_bootnre.build(**context.params), out))


@app.command()
def extract(
    context: typer.Context, kb: Result, corpus: Corpus, out: Out, workers: Workers = None, scheduler: Scheduler = None
) -> None:
    """Apply a knowledge base's models to new documents, without training."""
    print(describe_result(hf_bootnre.extract(**context.params), out))


@app.command()
def expand(
    context: typer.Context,
    source: Annotated[str, Argument(help="A corpus, a CoNLL file, a table entity,pattern,count, conll or ontonotes.")],
    out: Out,
    seeds: Seeds = None,
    iterations: Annotated[int | None, Option(metavar="N", min=1, help="Default: until none is plausible.")] = None,
    per_iteration: Annotated[int | None, Option(metavar="N", min=1, help="Picks of each category.")] = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="Use this model, without training.")] = None,
    decisions: Decisions = None,
    recipe: Recipe = "default",
    seed: Seed = 0,
    encoder: Encoder = None,
    word_vectors: WordVectors = None,
    init_from: InitFrom = None,
    resume: Resume = False,
) -> None:
    """Find more names like the seeds."""
    print(describe_result(hf_bootnre.expand(**context.params), out))


@app.command()
def train(
    context: typer.Context,
    bags: Bags,
    out: Out,
    epochs: Annotated[int | None, Option(metavar="N", min=1, help="Exactly N passes in each stage.")] = None,
    recipe: Annotated[str, Option(metavar="NAME", help="default, fast, paper, or one like pcnn-att-ra.")] = "default",
    seed: Seed = 0,
    encoder: Encoder = None,
    word_vectors: WordVectors = None,
    init_from: InitFrom = None,
    resume: Resume = False,
) -> None:
    """Train a relation model on labelled bags of sentences."""
    _print_json(hf_bootnre.train(**context.params).summary)


@app.command()
def predict(
    context: typer.Context,
    model: Model,
    bags: Bags,
    out: Annotated[Path, Option(metavar="FILE.csv", help="The file for the facts.")],
    min_score: Annotated[float, Option(metavar="SCORE", min=0, max=1, help="Leave out lower scores.")] = 0.5,
) -> None:
    """Score the relations of each pair in a file of bags."""
    hf_bootnre.predict(**context.params)


@app.command()
def evaluate(
    context: typer.Context,
    subject: Annotated[str, Argument(help="A relation model, or a folder that expand wrote.")],
    truth: Annotated[str, Argument(help="Labelled bags, or a key name,category.")],
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the precision curve in this image.")] = None,
) -> None:
    """Measure a relation model or an expansion."""
    _print_json(hf_bootnre.evaluate(**context.params))


@app.command()
def export(
    context: typer.Context,
    kb: Result,
    format: Annotated[str, Option(metavar="NAME", help="jsonl, turtle, graphml, neo4j or opennre.")],
    out: Annotated[Path, Option(metavar="PATH", help="The file to write; for neo4j, the folder.")],
    min_score: Annotated[float | None, Option(metavar="SCORE", help="Default: the suggested cut-off.")] = None,
) -> None:
    """Write a knowledge base in another tool's format."""
    hf_bootnre.export(**context.params)


@app.command()
def push(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="A saved model or knowledge base.")],
    repo: Annotated[str, Argument(help="The Hub repository, as user/name.")],
    public: Annotated[bool, Option("--public", help="Let everyone read it.")] = False,
) -> None:
    """Upload a model or a knowledge base to the Hub, privately by default."""
    print(hf_bootnre.push(**context.params))


def _print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result))


def main() -> None:
    """Run the command line. What the user can mend is reported without a traceback."""
    os.environ.setdefault("TQDM_DELAY", "2")  # Hides the bars of libraries for steps that take no time.
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
