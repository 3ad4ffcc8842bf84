"""Results in words, tables, charts, PDF files and films. ReportLab is imported only by `pages` and its users."""
