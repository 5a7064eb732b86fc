"""`per-band` and `neighbour-aware`, each with its own compiled loop."""
