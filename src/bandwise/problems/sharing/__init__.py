"""Sharing licensed bands between operators."""
