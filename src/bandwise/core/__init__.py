"""What every layer stands on: errors, units, random draws, compilation, files and workers."""
