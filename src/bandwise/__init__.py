"""Learn how to divide radio spectrum, and prove whether the result beats a simple rule."""
