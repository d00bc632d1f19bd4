"""Judges and people side by side: routing, figures, files, and the interfaces over them."""
