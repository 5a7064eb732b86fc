"""Arrival models, load profiles and the import of measured traces."""
