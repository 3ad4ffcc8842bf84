"""`start_menu.py SHORTCUT STUDY PICTURE`: open the shortcut, wait for the last study, photograph it and close it."""

import os
import sys
import time

import win32con
import win32gui
from PIL import ImageGrab

PATIENCE_SECONDS = 120
DRAWING_SECONDS = 10

shortcut, study, picture = sys.argv[1:]
os.startfile(shortcut)
deadline = time.monotonic() + PATIENCE_SECONDS
while not (window := win32gui.FindWindow(None, f"Fundus Viewer: {study}")):
    assert time.monotonic() < deadline, "The window did not open the study."
    time.sleep(1)
time.sleep(DRAWING_SECONDS)
ImageGrab.grab().save(picture)
win32gui.PostMessage(window, win32con.WM_CLOSE)
