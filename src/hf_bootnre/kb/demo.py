"""A build on the example that ships with the package."""

from pathlib import Path

from hf_bootnre.messages import log

from .build import build
from .knowledge_base import KnowledgeBase

EXAMPLE = Path(__file__).with_name("example")


def demo(out: str | Path = "hf-bootnre-demo", *, encoder: str | Path | None = None) -> KnowledgeBase:
    """Build from a few pages of model-written text, and copy the input to `out`/input as a template."""
    kb = build(
        EXAMPLE / "corpus.jsonl", seeds=EXAMPLE / "seeds.csv", facts=EXAMPLE / "facts.csv", out=out, encoder=encoder
    )
    (folder := Path(out, "input").expanduser()).mkdir(exist_ok=True)
    for source in EXAMPLE.iterdir():
        if not (folder / source.name).exists():  # The user may have made it their own.
            (folder / source.name).write_bytes(source.read_bytes())
    log.info(f"The demo's input is in {folder}, as a template for your own.")
    return kb
