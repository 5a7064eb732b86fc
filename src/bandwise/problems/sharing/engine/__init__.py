"""The cells and their files, slot by slot, in compiled code."""
