"""Numbers from outlines. The window, the tables and the report all get theirs here."""
