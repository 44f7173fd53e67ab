"""A knowledge base with evidence from plain text, a few seed names and some known facts."""

lazy from .evaluation import evaluate
lazy from .hub import push
lazy from .kb.build import build
lazy from .kb.demo import demo
lazy from .kb.expand import expand
lazy from .kb.export import export
lazy from .kb.extract import extract
lazy from .kb.knowledge_base import KnowledgeBase
lazy from .relations.prediction import predict
lazy from .relations.run import train

__all__ = ["KnowledgeBase", "build", "demo", "evaluate", "expand", "export", "extract", "predict", "push", "train"]
