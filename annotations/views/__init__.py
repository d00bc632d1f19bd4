"""The pages that an annotator can reach."""
