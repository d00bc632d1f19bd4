"""Pure functions on arrays. The formulas are in docs/statistics.md."""
