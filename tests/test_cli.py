"""The commands: as real processes where that matters, and otherwise in this one, which has imported torch already."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from kb.checks import DOCUMENTS, TRIPLE, check_result
from typer.testing import CliRunner

from hf_bootnre import KnowledgeBase, extract
from hf_bootnre.cli import app
from hf_bootnre.kb.demo import EXAMPLE

COMMAND = Path(sys.executable).with_name("hf-bootnre")
TRUE_FACTS = set(pl.read_csv(Path(__file__).parent / "kb" / "example_facts.csv").rows())  # Model-labelled.


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def demo(online, tmp_path_factory):
    """The demo's folder and what it printed, with the real default encoder."""
    out = tmp_path_factory.mktemp("demo")
    return out, subprocess.check_output([COMMAND, "demo", "--out", out], env=online, text=True)


def test_the_demo_finds_true_facts_that_it_was_not_given(demo):
    out, printed = demo
    kb = KnowledgeBase.from_pretrained(out)
    check_result(kb, DOCUMENTS)
    new = kb.tables()["facts"].filter(~pl.col("known"))
    best = new.select(TRIPLE).head(20).rows()
    assert not set(best) & set(pl.read_csv(out / "input" / "facts.csv").rows())
    assert len(TRUE_FACTS.intersection(best)) >= 14
    assert " | ".join(best[0]) in printed
    assert new["evidence"][0] in printed


def test_new_text_gives_new_names_and_a_denial_ranks_below_a_statement(demo):
    def score(text):
        facts = extract(demo[0], [text]).tables()["facts"]
        return facts.filter(head="Henrik Lindqvist", relation="born_in", tail="Uppsala")["score"].sum()

    assert score("Henrik Lindqvist was born in Uppsala.") > 2 * score("Henrik Lindqvist was not born in Uppsala.")


def test_help_imports_no_heavy_library():
    result = subprocess.run([sys.executable, "-X", "importtime", COMMAND, "build", "--help"], capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}
    assert b"--facts" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "datasets", "polars"}


def test_bad_input_gives_a_message_without_a_traceback(tmp_path):
    (facts := tmp_path / "known.csv").write_text("head,relation\nOslo,in\n")
    command = [COMMAND, "build", EXAMPLE / "corpus.jsonl", "--facts", facts, "--out", tmp_path / "kb"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "known.csv" in result.stderr
    assert "tail" in result.stderr
    assert "Traceback" not in result.stderr
    assert list(tmp_path.iterdir()) == [facts]


def test_the_commands_chain_from_text_to_a_shared_model(tiny_encoder, tmp_path, hub):
    kb, more, bags, model = (tmp_path / name for name in ("kb", "more", "bags.jsonl", "model"))
    quick = "--recipe", "fast", "--encoder", tiny_encoder
    corpus, seeds = EXAMPLE / "corpus.jsonl", EXAMPLE / "seeds.csv"
    assert "New facts" in run("build", corpus, "--seeds", seeds, "--facts", EXAMPLE / "facts.csv", "--out", kb, *quick)
    run("extract", kb, corpus, "--out", more)
    run("export", more, "--format", "opennre", "--out", bags, "--min-score", 0.9)
    assert json.loads(run("train", bags, "--out", model, "--epochs", 1, *quick))["sentences_seen"] > 0
    assert json.loads(run("evaluate", model, bags))["auc"] > 0
    run("predict", model, bags, "--out", tmp_path / "facts.csv", "--min-score", 0)
    assert "capital_of" in pl.read_csv(tmp_path / "facts.csv")["relation"]
    assert "user/model" in run("push", model, "user/model")

    run("expand", corpus, "--seeds", seeds, "--out", tmp_path / "names", "--model", kb, "--iterations", 1)
    assert json.loads(run("evaluate", tmp_path / "names", seeds))["picks"] > 0
