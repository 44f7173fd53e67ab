"""Bag-level relation extraction: bags, loaders, trainer and metric."""
