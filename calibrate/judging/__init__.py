"""Running judges: the part that needs both verdicts and the queue."""
