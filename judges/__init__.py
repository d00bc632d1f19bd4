"""What models said: judges, their verdicts, and one summary an item."""
