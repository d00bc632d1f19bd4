"""Frozen gold sets, their data cards and differences, and the export of final verdicts."""
