"""`user_path.py add FOLDER` puts a folder on the user's PATH, and `remove` takes it off.

The installer leaves this to Python, since NSIS cannot hold a PATH of over 1,024 characters.
"""

import sys
import winreg


def change_path(action: str, folder: str) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            path, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            path, kind = "", winreg.REG_EXPAND_SZ
        present = path.split(";") if path else []
        folders = [entry for entry in present if entry.lower() != folder.lower()]
        if action == "add":
            folders.append(folder)
        winreg.SetValueEx(key, "Path", 0, kind, ";".join(folders))


if __name__ == "__main__":
    change_path(*sys.argv[1:])
