"""The image on screen, what lies over it, and what the mouse does there."""
