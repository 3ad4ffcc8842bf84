"""Train a model from a study, and judge whether it is better."""
