"""`reproduce`: the papers' experiments, their figures, and a verdict on each claim."""
