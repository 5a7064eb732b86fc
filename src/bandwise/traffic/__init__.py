"""Arrival models, load profiles, and the clock and windows that replay measured files."""
