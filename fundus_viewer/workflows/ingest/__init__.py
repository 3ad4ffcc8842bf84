"""Bring images into a study."""
