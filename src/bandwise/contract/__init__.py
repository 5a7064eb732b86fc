"""What a problem offers to the rest of the product: scenario, simulator, methods and metrics."""
