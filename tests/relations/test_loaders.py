"""The benchmark loaders, against a server on loopback."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import huggingface_hub
import pytest
from relations.toy_bags import toy_rows

from hf_bootnre.messages import InputError
from hf_bootnre.relations import evaluate, load_bags, loaders


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder that the server has for nyt10. It has no nyt10m."""
    folder = tmp_path / "served" / "nyt10"
    folder.mkdir(parents=True)
    for split, rows in {"train": toy_rows(9), "test": toy_rows(2) + toy_rows(6, seed=1)}.items():
        lines = [json.dumps(row | {"h": {"name": row["head"]}, "t": {"name": row["tail"]}}) for row in rows]
        (folder / f"nyt10_{split}.txt").write_text("\n".join(lines))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(loaders, "SOURCE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_a_benchmark_is_downloaded_once_and_equals_its_folder(served, toy_model):
    bags = load_bags("nyt10")
    assert bags["train"].info.description == "13 rows, 9 pairs, 2 of them shared with the test set"
    assert bags["test"].to_list() == load_bags(served)["test"].to_list()
    (served / "nyt10_test.txt").unlink()
    assert evaluate(toy_model, "nyt10")["curve"] == evaluate(toy_model, bags["test"])["curve"]
    with pytest.raises(InputError, match="Give one of them"):
        evaluate(toy_model, bags)


def test_a_failed_download_says_which_files_to_put_where(served):
    with pytest.raises(InputError, match=r"nyt10m_train.txt, nyt10m_val.txt, nyt10m_test.txt, in .*cache"):
        load_bags("nyt10m")
