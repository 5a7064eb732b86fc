"""Packet queues, schedulers and HARQ."""
