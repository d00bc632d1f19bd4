"""How a judge is wrong, what to do about it, and whether that worked. The methods are in docs/audits.md."""
