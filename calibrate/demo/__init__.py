"""A simulated project to explore: generated questions, two biased judges and two simulated annotators."""
