"""Entity set expansion: graphs, loaders, trainer and metric."""

lazy from .loaders import load_graph
lazy from .metrics import ExpansionPrecision, evaluate
lazy from .recipes import RECIPES, Recipe

__all__ = ["RECIPES", "ExpansionPrecision", "Recipe", "evaluate", "load_graph"]
