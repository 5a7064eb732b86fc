"""Gymnasium and PettingZoo views of the simulators."""
