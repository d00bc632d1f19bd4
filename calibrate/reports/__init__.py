"""Gathers counts, calls `calibrate.stats` and returns figures."""
