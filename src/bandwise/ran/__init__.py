"""The slot simulator.

In each slot the inter-slice rule gives budgets, a scheduler gives priorities, the allocator turns both into grants, and
the link transmits them. Start reading at `slots.py`.
"""
