"""Entity set expansion: graphs, loaders, trainer and metric."""
