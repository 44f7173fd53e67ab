"""Baselines for scripts/expansion_tables.py. They need scikit-learn.

Each takes a graph and `seeds`, `(n_entities,)` with -1 for a name that is none, and returns the category of each
entity, or -1, and the iteration in which it was picked.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelPropagation

from hf_bootnre.models.entity_graph import EntityGraph

ITERATIONS, PER_ITERATION = 20, 10

type Picks = tuple[np.ndarray, np.ndarray]


def bootstrap(seeds: np.ndarray, judge: Callable[[np.ndarray], np.ndarray]) -> Picks:
    """`judge` maps the labels so far to merits, `(n_entities, n_categories)`; only one above 0 makes a candidate."""
    labels, iterations = seeds.copy(), np.zeros_like(seeds)
    for iteration in range(1, ITERATIONS + 1):
        merits = judge(labels)
        likeliest, merit = merits.argmax(1), merits.max(1)
        for category in range(merits.shape[1]):
            candidates = np.flatnonzero((labels < 0) & (likeliest == category) & (merit > 0))
            best = candidates[np.argsort(-merit[candidates], kind="stable")[:PER_ITERATION]]
            labels[best], iterations[best] = category, iteration
    return labels, iterations


def cooccurrences(graph: EntityGraph) -> sparse.csr_matrix:
    return sparse.csr_matrix((graph.counts.double().numpy(), graph.edges.numpy()))


def label_propagation(graph: EntityGraph, seeds: np.ndarray) -> Picks:
    """As in the paper: the counts of patterns are the features, and the lowest entropy is picked first."""
    counts = cooccurrences(graph)
    near = kneighbors_graph(counts, min(10, len(seeds) - 1), mode="distance", metric="cosine")
    near.data = 1 - near.data
    affinity = near.maximum(near.T) + sparse.identity(len(seeds))

    def judge(labels: np.ndarray) -> np.ndarray:
        model = LabelPropagation(kernel=lambda *_: affinity.copy())
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Its 1,000 steps rarely suffice.
            shares = model.fit(counts, labels).label_distributions_
        return (shares > 0) * (shares == shares.max(1, keepdims=True)) / (1 + entr(shares).sum(1, keepdims=True))

    return bootstrap(seeds, judge)


def pattern_bootstrapping(graph: EntityGraph, seeds: np.ndarray) -> Picks:
    """After Gupta and Manning (2014): accept each category's best patterns, then the best of the names that they match.

    A classifier of names, on their spelling and patterns, judges those. It also estimates how many of a pattern's
    unlabelled names are wrong, which is what sets the method apart from RlogF.
    """
    links = cooccurrences(graph).sign()
    spelling = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False).fit_transform(graph.names)
    features = sparse.hstack([spelling, normalize(links)], format="csr")
    accepted = np.zeros((len(graph.patterns), seeds.max() + 1), bool)

    def judge(labels: np.ndarray) -> np.ndarray:
        chances = classify(features, labels)
        members = (labels[:, None] == np.arange(accepted.shape[1])).astype(float)
        right, wrong = links.T @ members, links.T @ np.where(labels[:, None] < 0, 1 - chances, 1 - members)
        has_news = links.T @ (labels < 0).astype(float) > 0
        merits = right / (1 + wrong) * np.log1p(right) * ~accepted * has_news[:, None]
        for category, best in enumerate(np.argsort(-merits, 0, kind="stable")[:PER_ITERATION].T):
            accepted[best[merits[best, category] > 0], category] = True
        return chances * (links @ accepted.astype(float) > 0)

    return bootstrap(seeds, judge)


def self_training(features: np.ndarray, seeds: np.ndarray) -> Picks:
    """Logistic regression on given features, `(n_entities, width)`, fitted again after each iteration's picks."""
    features = normalize(features)
    return bootstrap(seeds, lambda labels: classify(features, labels))


def classify(features: np.ndarray | sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    known = labels >= 0
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features[known], labels[known])
    return model.predict_proba(features)
