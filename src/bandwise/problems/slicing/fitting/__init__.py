"""Tuning rules and training learners, on training traffic only."""
