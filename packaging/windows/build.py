"""Gather Python, the locked packages and the product for Windows, and pack them as one installer.

`scripts/build-windows` runs this, with the tools that it needs.
"""

import argparse
import compileall
import hashlib
import io
import json
import py_compile
import re
import shutil
import subprocess
import sys
import tomllib
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FOR_WINDOWS = ("--python", sys.executable, "--python-platform", "x86_64-pc-windows-msvc", "--only-binary", ":all:")
LICENCE_NAME = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
NOT_TEXT = {".docx", ".h", ".py", ".pyc", ".pyi", ".rtf"}
QT_LICENCES = (Path("/usr/share/common-licenses/LGPL-3"), Path("/usr/share/common-licenses/GPL-3"))
"""Debian's copies, since PySide6's wheels have neither."""


def run(*words: str | Path, given: str | None = None) -> None:
    subprocess.run(words, input=given, text=True, check=True)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def entries(name: str) -> list[str]:
    """The lines of a file beside this one, without its comments."""
    return [line for line in (HERE / name).read_text().splitlines() if line and not line.startswith("#")]


def lock_packages() -> None:
    """Versions that are locked already stay, if pyproject.toml allows them. Users need pip for an NVIDIA card."""
    wanted = (ROOT / "pyproject.toml", "-", "--extra", "dask")
    form = ("--generate-hashes", "--no-header", "--no-annotate", "--output-file", HERE / "packages.lock")
    run("uv", "pip", "compile", "--quiet", *wanted, *FOR_WINDOWS, *form, given="pip")


def add_python(python: Path) -> None:
    source = ("--platform", "win-64", "--override-channels", "--channel", "conda-forge")
    run("micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", python, *source, *entries("python.lock"))


def add_packages(site: Path, wheels: Path) -> None:
    install = ("uv", "pip", "install", "--quiet", "--target", site, *FOR_WINDOWS)
    run(*install, "--require-hashes", "--requirements", HERE / "packages.lock")
    run("uv", "build", "--quiet", "--wheel", "--no-build-isolation", "--python", sys.executable, "-o", wheels, ROOT)
    # With no index, this fails if the product needs a package that is not locked.
    run(*install, "--no-index", "--no-cache", "--find-links", wheels, f"{PROJECT['name']}[dask]")


def licence_texts(paths: Iterable[Path], folder: Path) -> Iterator[str]:
    for path in paths:
        name = str(path.relative_to(folder))
        if LICENCE_NAME.search(name) and path.suffix.lower() not in NOT_TEXT:
            yield f"--- {name}\n\n{path.read_text(encoding='utf-8', errors='replace')}"


def licences(python: Path, site: Path) -> Iterator[str]:
    yield (HERE / "notice.txt").read_text()
    yield from (path.read_text() for path in QT_LICENCES)
    for record in sorted(python.glob("conda-meta/*.json")):
        about = json.loads(record.read_text())
        yield f"===== {about['name']} {about['version']}: {about['license']}"
        folder = Path(about["extracted_package_dir"]) / "info"
        yield from licence_texts(files_in(folder / "licenses"), folder)
    for package in sorted(distributions(path=[str(site)]), key=lambda package: package.name.lower()):
        terms = package.metadata.get("License-Expression") or package.metadata.get("License") or "see below"
        yield f"===== {package.name} {package.version}: {terms}"
        yield from licence_texts((site / file for file in package.files or ()), site)


def prune(python: Path) -> None:
    for pattern in entries("prune.txt"):
        found = sorted(python.glob(pattern), reverse=True)  # a folder's content comes before the folder
        if not found:
            sys.exit(f"Nothing matches {pattern}; bring prune.txt up to date.")
        for path in found:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def compile_bytecode(python: Path) -> None:
    """Python takes it without a look at the source, whose date may change on the way.

    A few of the libraries' files are templates or need a newer Python. Nothing imports those, so they may fail.
    """
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    with warnings.catch_warnings(action="ignore"):
        compileall.compile_dir(python / "Lib", quiet=2, force=True, stripdir=python, invalidation_mode=unchecked)


def add_command(command: Path, site: Path) -> None:
    """As pip makes one: a launcher, the Python to run, and a zipped script. With -I, no other Python's files count."""
    launcher = (site / "pip/_vendor/distlib/t64.exe").read_bytes()
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.write(ROOT / "fundus_viewer/__main__.py", "__main__.py")
    command.parent.mkdir()
    command.write_bytes(launcher + b"#!<launcher_dir>\\..\\py\\python.exe -I\n" + script.getvalue())


def gather(payload: Path, wheels: Path) -> None:
    python = payload / "py"  # a short name, for torch's long paths when pip installs its build for a card
    site = python / "Lib/site-packages"
    print("Fetching Python and the packages", flush=True)
    add_python(python)
    add_packages(site, wheels)
    (payload / "Licences.txt").write_text("\n\n".join(licences(python, site)), encoding="utf-8", newline="\r\n")
    print("Pruning and compiling", flush=True)
    prune(python)
    compile_bytecode(python)
    add_command(payload / "bin/fundus-viewer.exe", site)
    shutil.copy(HERE / "user_path.py", python)
    Image.open(ROOT / "resources/fundus_resources/icon.png").save(payload / "fundus-viewer.ico")


def pack(payload: Path, installer: Path) -> None:
    files = files_in(payload)
    kilobytes = sum(path.stat().st_size for path in files) // 1024
    print(f"Packing {len(files):,} files, {kilobytes * 1024 / 1e6:,.0f} MB", flush=True)
    values = {
        "PAYLOAD": payload,
        "INSTALLER": installer,
        "VERSION": PROJECT["version"],
        "KILOBYTES": kilobytes,
        "LONGEST_PATH": max(len(str(path.relative_to(payload))) for path in files),
    }
    installer.parent.mkdir(exist_ok=True)
    run("makensis", "-V2", "-WX", *(f"-D{name}={value}" for name, value in values.items()), HERE / "installer.nsi")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("build", type=Path)
    parser.add_argument("--lock", action="store_true")
    options = parser.parse_args()
    if options.lock:
        lock_packages()
        return
    payload = options.build / "payload"
    wheels = options.build / "wheels"
    for folder in (payload, wheels):
        if folder.exists():
            shutil.rmtree(folder)
    gather(payload, wheels)
    installer = ROOT / "dist" / f"FundusViewer-{PROJECT['version']}-setup.exe"
    pack(payload, installer)
    with installer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    print(f"{installer}: {installer.stat().st_size / 1e6:.0f} MB, SHA-256 {digest}")


if __name__ == "__main__":
    main()
