"""The scripts for the paper's tables, on toy data."""

import json
import re
import runpy
import statistics
import sys
from pathlib import Path

import polars as pl
import pytest
from relations.toy_bags import toy_rows

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run_script(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def bags(tmp_path):
    pl.DataFrame(toy_rows(30)).write_csv(tmp_path / "bags.csv")
    return tmp_path / "bags.csv"


def test_the_tables_hold_the_mean_and_deviation_of_every_variant(run_script, bags, toy_vectors, tmp_path):
    options = ["--word-vectors", toy_vectors, "--seeds", 2, "--epochs", 1, "--out", tmp_path / "tables"]
    printed = run_script("relation_tables.py", bags, bags, *options)
    runs = json.loads((tmp_path / "tables/runs.json").read_text())
    assert [len(each) for each in runs.values()] == [2] * 8
    for name, each in runs.items():
        areas = [run["auc"] for run in each]
        assert f"| {name} | {statistics.mean(areas):.3f} ± {statistics.stdev(areas):.3f} |" in printed
    assert (tmp_path / "tables/figure3.png").read_bytes().startswith(b"\x89PNG")


def test_the_attention_tables_show_one_whole_group(run_script, bags, toy_model, tmp_path):
    toy_model.save_pretrained(tmp_path / "model")
    case, sizes = run_script("attention_tables.py", tmp_path / "model", bags, "--relation", "born").split("## Table 7")
    rows = re.findall(r"\| (\w+) \| \w+ \| .*born.* \| ([\d.]+) \| ([\d.]+) \|", case)
    assert sum(float(intra) for _, intra, _ in rows) == pytest.approx(5, abs=0.05)
    assert sum({head: float(inter) for head, _, inter in rows}.values()) == pytest.approx(1, abs=0.03)
    assert re.findall(r"\| (\d) \| (\d+) \|", sizes) == [("1", "10"), ("2", "10")]
