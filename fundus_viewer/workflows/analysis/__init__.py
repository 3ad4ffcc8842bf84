"""Derive a series' alignments, checks, proposals and results from what its study holds."""
