"""Each module measures one part of the docs: `python -m benchmarks.NAME`."""
