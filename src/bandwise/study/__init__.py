"""What users ask for: run, compare, plan, sweep, reproduce."""
