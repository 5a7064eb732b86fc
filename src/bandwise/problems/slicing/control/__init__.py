"""Controllers that turn reports into shares. NumPy only: the exported controller runs this same code."""
