"""Turns summaries and labels into the priorities and audit share that the queue follows."""
