"""Score methods and masks against true outlines."""
