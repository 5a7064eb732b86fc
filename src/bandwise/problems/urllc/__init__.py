"""Scheduling URLLC packets over licensed spectrum, unlicensed spectrum and power."""
