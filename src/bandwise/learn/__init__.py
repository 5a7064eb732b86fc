"""Networks, losses and training loops. The only importer of JAX."""
