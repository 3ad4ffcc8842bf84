"""Results in words, tables and PDF files. Only `pages` and what uses it import matplotlib."""
