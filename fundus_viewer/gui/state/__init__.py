"""What the window has open. It imports no Qt, and needs no display."""
