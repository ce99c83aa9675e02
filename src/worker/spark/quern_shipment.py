"""What travels to the executors: the program, its libraries, and the files that the job depends on.

They go as one archive, which each executor unpacks once. In it, `lib` has the libraries, and `root`
has every other file at the path that it had at home.
"""

from __future__ import annotations

import contextlib
import filecmp
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# These belong to the C library, and work only with the executor's own loader.
C_LIBRARY = re.compile(r"ld[-.6].*|lib(c|m|dl|rt|pthread|resolv|util|anl|mvec)\.so\..*")
LONGEST_VARIABLE = 100_000


class Refusal(Exception):
    """The job cannot run there, however often it is tried."""


class Shipment(NamedTuple):
    archive: str  # its name among Spark's files
    cpu: str
    c_library: tuple[int, ...]  # the least version
    directory: str
    command: list[str]
    files: list[str]
    relative: list[str]  # those of them that are named from `directory`


# ---- At home ----


def _read_binary(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read() if file.read(4) == b"\x7fELF" else b""


def _linked_libraries(binary: str, also: Iterable[str] = ()) -> dict[str, str]:
    environment = {**os.environ, "LD_PRELOAD": " ".join(also)}
    listing = subprocess.run(["ldd", binary], env=environment, capture_output=True, check=False)
    found = re.findall(r"^\s*([^\s/]+) => (/.*) \(0x", os.fsdecode(listing.stdout), re.M)
    return {name: path for name, path in found if not C_LIBRARY.fullmatch(name)}


def find_libraries(binary: str) -> dict[str, str]:
    """By name. Those that quern loads at first use are not linked, but it holds their names."""
    code = _read_binary(binary)
    for name, path in _linked_libraries(binary).items() if code else ():
        code += _read_binary(path) if name.startswith("libquern.") else b""
    names = {name.decode() for name in re.findall(rb"(lib[\w+-]+\.so\.\d[\d.]*)\0", code)}
    return _linked_libraries(binary, sorted(names)) if code else {}


def _least_c_library(paths: Iterable[str]) -> tuple[int, ...]:
    versions = (re.findall(rb"GLIBC_(\d+)\.(\d+)[.\d]*\0", _read_binary(path)) for path in paths)
    return max((tuple(map(int, one)) for some in versions for one in some), default=())


def pack(archive: str, directory: str, command: list[str], named: list[str]) -> Shipment:
    """`named` are paths from `directory`. Programs on the PATH are the executor's own."""
    paths = {os.path.normpath(os.path.join(directory, x)) for x in named if not _is_on_path(x)}
    files = sorted(filter(os.path.isfile, paths))
    program = os.path.normpath(os.path.join(directory, command[0]))
    if "/" in command[0] and program not in files:
        files.append(program)
    libraries = {name: path for file in files for name, path in find_libraries(file).items()}
    with tarfile.open(archive, "w", dereference=True) as tar:
        for name, path in libraries.items():
            tar.add(path, f"lib/{name}")
        for path in files:
            tar.add(path, f"root{path}")
    c_library = _least_c_library([*files, *libraries.values()])
    relative = [os.path.normpath(os.path.join(directory, x)) for x in named if not os.path.isabs(x)]
    name = os.path.basename(archive)
    return Shipment(name, platform.machine(), c_library, directory, command, files, relative)


def pack_folder(folder: str, names: list[str]) -> bytes:
    """A link to a file elsewhere on this machine is replaced by that file."""

    def add(path: str, name: str) -> None:
        if os.path.islink(path) and os.path.isabs(os.readlink(path)) and os.path.exists(path):
            path = os.path.realpath(path)
        tar.add(path, name, recursive=False)
        for inner in os.listdir(path) if os.path.isdir(path) and not os.path.islink(path) else ():
            add(os.path.join(path, inner), os.path.join(name, inner))

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in names:
            add(os.path.join(folder, name), name)
    return archive.getvalue()


def _is_on_path(path: str) -> bool:
    return os.path.isabs(path) and shutil.which(os.path.basename(path)) == path


# ---- On an executor ----


def check_machine(shipment: Shipment) -> None:
    if platform.machine() != shipment.cpu:
        raise Refusal(
            f"its CPU is {platform.machine()}, and this quern was built for {shipment.cpu}"
        )
    try:
        own = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (OSError, ValueError):
        own = ""
    if tuple(map(int, re.findall(r"\d+", own)[:2])) < shipment.c_library:
        raise Refusal(
            f"its C library is {own or 'not glibc'}, and this quern needs glibc "
            f"{'.'.join(map(str, shipment.c_library))} or later; "
            "build quern on a system like the executors'"
        )


def extract(tar: tarfile.TarFile, folder: str) -> None:
    """The archive is our own. Since Python 3.14, the default would refuse some of its links."""
    vars(tar)["extraction_filter"] = lambda member, _: member
    tar.extractall(folder)


def _link_to_the_rest(root: str) -> None:
    """So that a relative path still leads to an input that all nodes share."""
    for folder, _, _ in list(os.walk(root)):
        real = folder[len(root) :] or "/"
        with contextlib.suppress(OSError):
            for name in set(os.listdir(real)) - set(os.listdir(folder)):
                os.symlink(os.path.join(real, name), os.path.join(folder, name))


def _is_here(path: str, root: str) -> bool:
    try:
        return filecmp.cmp(path, root + path)
    except OSError:
        return False


def unpack(shipment: Shipment, archive: str, scratch: str) -> str:
    """Returns where it is. Tasks that race each unpack a copy, and the first one stays."""
    place = os.path.join(scratch, shipment.archive)
    if not os.path.isdir(place):
        copy = tempfile.mkdtemp(dir=scratch)
        with tarfile.open(archive) as tar:
            extract(tar, copy)
        root = f"{copy}/root"
        os.makedirs(root + shipment.directory, exist_ok=True)
        moved = [path for path in shipment.files if not _is_here(path, root)]
        Path(copy, "moved").write_bytes(os.fsencode("\n".join(moved)))
        is_at_home = os.access(shipment.directory, os.X_OK) and not {*moved} & {*shipment.relative}
        os.symlink(("" if is_at_home else "root") + shipment.directory, f"{copy}/directory")
        _link_to_the_rest(root)
        try:
            os.rename(copy, place)
        except OSError:
            shutil.rmtree(copy)
    return place


def command_and_variables(shipment: Shipment, place: str) -> tuple[list[str], dict[str, str]]:
    def moved(word: str) -> str:
        path = os.path.normpath(os.path.join(shipment.directory, word))
        return f"{place}/root{path}" if "/" in word and path in shipment.files else word

    own_libraries = os.environ.get("LD_LIBRARY_PATH", "")
    return [moved(word) for word in shipment.command], {
        "LD_LIBRARY_PATH": ":".join(filter(None, [f"{place}/lib", own_libraries])),
        "QUERN_OWN_LIBRARY_PATH": own_libraries,
        "QUERN_DIRECTORY": f"{place}/directory",
        "QUERN_SHIPPED": f"{place}/root",
        "QUERN_MOVED": os.fsdecode(Path(place, "moved").read_bytes()[:LONGEST_VARIABLE]),
    }
