import http.server
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import huggingface_hub
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_bootnre.corpus.tables import read_table
from hf_bootnre.messages import InputError
from hf_bootnre.output import check_output, download, staged_file, staged_folder, write_csv

OLD = {"facts.csv": "old", "data/facts.parquet": "old", "models/relations/config.json": "old"}
NEW = {"facts.csv": "new", "data/facts.parquet": "new", "report.html": "new"}
THEIRS = {"decisions.csv": "mine", "data/corpus.txt": "mine"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and permissions")


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(out, files):
    with staged_folder(out) as folder:
        fill(folder, files)


def contents(folder):
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return {name: (folder / name).read_text() for name in names if not name.startswith(".")}


def write_in_another_process(out, before="", inside="pass"):
    """Returns once the process, and any that it started, has closed its standard output."""
    code = f"""
import os, pathlib, resource, signal, subprocess, sys
from hf_bootnre.output import staged_folder
die = lambda: os.killpg(0, signal.SIGKILL)
{before}
with staged_folder(sys.argv[1]) as folder:
    (folder / "data").mkdir()
    for name, text in {NEW}.items():
        (folder / name).write_text(text)
    {inside}
"""
    return subprocess.run([sys.executable, "-c", code, out], capture_output=True, text=True, start_new_session=True)


@pytest.fixture
def out(tmp_path):
    """An earlier result, with files of the user's in it."""
    write(tmp_path / "kb", OLD)
    fill(tmp_path / "kb", THEIRS)
    return tmp_path / "kb"


def test_a_new_result_replaces_the_earlier_one_and_leaves_the_users_files(out):
    check_output(out, NEW)
    write(out, NEW)
    assert contents(out) == NEW | THEIRS
    assert sorted(path.name for path in out.iterdir()) == [
        ".hf-bootnre.json",
        "data",
        "decisions.csv",
        "facts.csv",
        "report.html",
    ]


def test_the_current_directory_stays_the_same_directory(out, monkeypatch):
    monkeypatch.chdir(out)
    write(".", NEW)
    assert contents(Path()) == NEW | THEIRS


@pytest.mark.parametrize(
    ("theirs", "names", "message"),
    [
        ({"report.html": "mine"}, NEW, "not part of an earlier result.*report.html"),
        ({"facts.csv": "edited"}, NEW, "were changed.*facts.csv"),
        ({"state": "a file"}, {"state/a.parquet": "new"} | NEW, "state"),
        ({"report.html/notes.txt": "mine"}, NEW, "report.html"),
        ({}, {"config.json": "a model", "README.md": "its card"}, "another kind"),
    ],
)
def test_whatever_would_be_lost_is_refused_early_and_late(out, theirs, names, message):
    fill(out, theirs)
    before = contents(out)
    with pytest.raises(InputError, match=message):
        check_output(out, names)
    with pytest.raises(InputError, match=message):
        write(out, names)
    assert contents(out) == before


def test_a_folder_that_the_result_fills_must_hold_nothing_of_the_users(out):
    check_output(out, ["models/"])
    with pytest.raises(InputError, match=r"data/corpus\.txt"):
        check_output(out, ["data/"])


def test_an_edited_file_that_the_new_result_lacks_is_kept(out):
    fill(out, {"models/relations/config.json": "edited"})
    write(out, NEW)
    assert contents(out)["models/relations/config.json"] == "edited"


def test_a_manifest_cannot_claim_files_outside_its_folder(out):
    fill(out.parent, {"outside.txt": "old"})
    manifest = out / ".hf-bootnre.json"
    manifest.write_text(manifest.read_text().replace("models/relations/config.json", "../outside.txt"))
    write(out, NEW)
    assert (out.parent / "outside.txt").exists()


def test_a_file_is_no_output_folder(out):
    with pytest.raises(InputError, match="is a file"):
        check_output(out / "decisions.csv" / "kb")


@pytest.mark.parametrize("staged", [staged_folder, staged_file])
def test_an_interrupt_leaves_nothing_behind(tmp_path, staged):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "a" / "b"):
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


def test_two_runs_cannot_write_the_same_folder(out):
    with staged_folder(out) as folder:
        with pytest.raises(InputError, match="Another run"):
            write(out, OLD)
        fill(folder, NEW)
    assert contents(out) == NEW | THEIRS


@posix
def test_a_kill_while_writing_leaves_the_earlier_result_and_the_next_run_tidies_up(out):
    assert write_in_another_process(out, inside="die()").returncode == -signal.SIGKILL
    assert contents(out) == OLD | THEIRS
    write(out, NEW)
    assert [path.name for path in out.glob(".*")] == [".hf-bootnre.json"]


@posix
def test_a_kill_once_the_swap_has_begun_gives_the_new_result(out):
    run = write_in_another_process(out, before="subprocess.Popen.communicate = lambda self: die()")
    assert run.returncode == -signal.SIGKILL
    assert contents(out) == NEW | THEIRS


@posix
@pytest.mark.parametrize("renames", [1, 4, 6])
def test_a_swap_cut_short_as_by_a_power_cut_is_completed_by_the_next_run(out, renames):
    swap_here_and_die = f"""
from hf_bootnre.swap import swap
def cut_short(command, **options):
    steps = iter(range({renames}))
    pathlib.Path.rename = lambda a, b: die() if next(steps, None) is None else os.rename(a, b)
    swap(pathlib.Path(command[-1]))
subprocess.Popen = cut_short
"""
    assert write_in_another_process(out, before=swap_here_and_die).returncode == -signal.SIGKILL
    check_output(out, NEW)
    assert contents(out) == NEW | THEIRS


@posix
def test_a_failed_rename_is_undone(out):
    (out / "state").symlink_to("nowhere")
    with pytest.raises(InputError, match="is as it was"):
        write(out, NEW | {"state/a.parquet": "new"})
    assert contents(out) == OLD | THEIRS


@posix
def test_a_full_disk_leaves_the_earlier_result(out):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    run = write_in_another_process(out, before=limit, inside="(folder / 'big').write_bytes(bytes(5000))")
    assert "File too large" in run.stderr
    assert contents(out) == OLD | THEIRS
    assert [path.name for path in out.glob(".*")] == [".hf-bootnre.json"]


@posix
def test_files_get_ordinary_permissions(tmp_path):
    with staged_folder(tmp_path / "model") as folder:
        (folder / "weights").touch(0o600)
    (tmp_path / "plain").touch()
    assert (tmp_path / "model" / "weights").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_staged_file_appears_only_at_the_end(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with staged_file(path) as staged:
        staged.write_text("new")
        assert (staged.suffix, path.read_text()) == (".csv", "old")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "new")]
    with pytest.raises(InputError, match="is a folder"), staged_file(tmp_path):
        pass


@pytest.mark.parametrize("name", OLD)
def test_a_single_file_never_replaces_part_of_a_result(out, name):
    with pytest.raises(InputError, match="part of an earlier result"), staged_file(out / name):
        pass
    assert (out / name).read_text() == "old"


def test_csv_is_safe_and_legible_in_a_spreadsheet(tmp_path):
    write_csv(pl.DataFrame({"name": ["=SUM(A1)", "@Zürich"], "score": [-1.5, 2.0]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text(encoding="utf-8") == "\ufeffname,score\n'=SUM(A1),-1.5\n'@Zürich,2.0\n"


cells = st.text("=+-@'\",;\t\n aé挪07", max_size=6).map(str.strip).filter(bool) | st.sampled_from(["NA", "null"])


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(cells, cells), max_size=5))
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(pl.DataFrame(rows, {"name": pl.String, "category": pl.String}, orient="row"), path)
    assert read_table(path, ["name", "category"], name="seeds").drop("row").rows() == rows


def test_a_download_is_whole_or_absent_and_happens_once(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "4" if self.path == "/whole" else "400")
            self.end_headers()
            self.wfile.write(b"data")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(InputError, match=f"HF_HUB_OFFLINE.*Download {url}/whole"):
            download(f"{url}/whole", tmp_path / "a")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(InputError, match="failed"):
            download(f"{url}/cut", tmp_path / "a")
        assert not any(tmp_path.iterdir())
        download(f"{url}/whole", tmp_path / "a")
        server.shutdown()
    assert download(f"{url}/whole", tmp_path / "a").read_text() == "data"
