"""The product's places on a computer: its default folders and its launcher."""
