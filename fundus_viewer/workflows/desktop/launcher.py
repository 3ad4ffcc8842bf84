"""A desktop launcher, so that nobody needs a terminal twice."""

import os
import plistlib
import shlex
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import platformdirs
from PIL import Image

NAME = "Fundus Viewer"


def install_launcher() -> Path:
    icon = Path(str(files("fundus_resources") / "icon.png"))
    return {"win32": _windows, "darwin": _macos}.get(sys.platform, _freedesktop)(icon)


def _freedesktop(icon: Path) -> Path:
    path = platformdirs.user_data_path() / "applications" / "fundus-viewer.desktop"
    python = sys.executable.translate({ord(c): f"\\\\{c}" for c in '"`$'} | {ord("%"): "%%", ord("\\"): "\\" * 4})
    entry = {
        "Type": "Application",
        "Name": NAME,
        "Exec": f'"{python}" -m fundus_viewer %f',
        "Icon": icon,
        "Categories": "Science;MedicalSoftware;",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in entry.items()), encoding="utf-8")
    return path


def _macos(icon: Path) -> Path:
    contents = Path.home() / "Applications" / f"{NAME}.app" / "Contents"
    for folder in ("MacOS", "Resources"):
        (contents / folder).mkdir(parents=True, exist_ok=True)
    script = contents / "MacOS" / "fundus-viewer"
    script.write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m fundus_viewer\n", encoding="utf-8")
    script.chmod(0o755)
    Image.open(icon).save(contents / "Resources" / "icon.icns")
    about = {
        "CFBundleName": NAME,
        "CFBundleExecutable": script.name,
        "CFBundleIconFile": "icon",
        "CFBundlePackageType": "APPL",
    }
    (contents / "Info.plist").write_bytes(plistlib.dumps(about))
    return contents.parent


def _windows(icon: Path) -> Path:
    ico = platformdirs.user_data_path("fundus-viewer", ensure_exists=True) / "icon.ico"
    Image.open(icon).save(ico)
    path = platformdirs.user_desktop_path() / f"{NAME}.lnk"
    script = (
        "$s = (New-Object -ComObject WScript.Shell).CreateShortcut($env:FV_LINK); $s.TargetPath = $env:FV_PYTHON; "
        "$s.Arguments = '-m fundus_viewer'; $s.IconLocation = $env:FV_ICON; $s.Save()"
    )
    paths = {"FV_LINK": str(path), "FV_PYTHON": str(Path(sys.executable).with_name("pythonw.exe")), "FV_ICON": str(ico)}
    subprocess.run(["powershell", "-NoProfile", "-Command", script], env=os.environ | paths, check=True)
    return path
