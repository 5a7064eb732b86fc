"""The compiled cell: its state, and what happens in a slot and between steps."""
