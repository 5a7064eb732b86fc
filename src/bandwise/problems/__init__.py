"""One folder a problem, and the catalogue that finds them."""
