"""Where the benchmarks' outside material is."""

from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"
MILAN = SHARED / "scenarios" / "milan.toml"
