"""Relation classification of bags of sentences: train a model, predict with it, and evaluate it."""

lazy from .evaluation import evaluate
lazy from .loaders import load_bags
lazy from .prediction import predict
lazy from .recipes import RECIPES, Recipe
lazy from .run import TrainingResult, train

__all__ = ["RECIPES", "Recipe", "TrainingResult", "evaluate", "load_bags", "predict", "train"]
