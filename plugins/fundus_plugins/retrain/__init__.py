"""Make the shipped weights again: `python -m fundus_plugins.retrain --help`."""
