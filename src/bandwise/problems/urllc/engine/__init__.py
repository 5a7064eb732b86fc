"""The pools and the queue, step by step, in compiled code."""
