"""Geometry, path loss, fading and the NR link."""
