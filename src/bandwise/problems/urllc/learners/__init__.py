"""`scorer` and `multipath`, each with its own compiled loop."""
