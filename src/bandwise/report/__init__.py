"""Figures, tables and the HTML page, drawn from a results folder."""
