"""Where work runs: in threads, in a child process, or on Dask workers."""
