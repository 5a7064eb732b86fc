"""Dividing one cell's bandwidth among services."""
