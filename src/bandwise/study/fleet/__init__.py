"""`fleet`: from an export of counters to the date on which each cell runs out."""
