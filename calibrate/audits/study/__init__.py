"""A cross-judging study: models answer the same questions, then judge one another."""
