"""The window. Nothing else imports Qt, napari or magicgui."""
