"""The policies that decide inside the slot and between cells, and the base stations that they are set against."""
