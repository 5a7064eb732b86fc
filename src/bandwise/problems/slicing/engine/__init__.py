"""From a slicing scenario to a cell of `ran`, and from that cell to reports and tables."""
