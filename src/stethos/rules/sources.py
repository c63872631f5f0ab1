"""The files of a rule base: a page, a folder, or d3web's archive."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from stethos._base.files import extension, naming
from stethos._base.xml import parse_xml, read_xml
from stethos.errors import InputError, Location
from stethos.rules import text, xml
from stethos.rules.parts import MAX_BYTES, Parts

ARCHIVES = (".d3web", ".jar", ".zip")

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)


def read_parts(place: Path) -> Parts:
    """What a file or folder holds. Knowledge that is not read is named in its warnings."""
    if _is_archive(place):
        return _read_archive(place)
    with naming(place):
        files = sorted(place.iterdir()) if place.is_dir() else [place]
    if place / "kb" in files:
        return read_parts(place / "kb")
    archives = [file for file in files if _is_archive(file)]
    pages = [file for file in files if extension(file) in text.EXTENSIONS and file not in archives]
    documents = [file for file in files if extension(file) == ".xml"]
    parts = text.read_pages(pages)
    if parts.rules:
        unread = [*archives, *filter(_is_knowledge, documents)]
    elif len(archives) == 1 and not any(map(_is_knowledge, documents)):
        return _read_archive(archives[0])
    else:
        of_pages = parts.warnings
        parts = xml.read_base({str(file): read_xml(file, MAX_BYTES) for file in documents})
        parts.warnings.extend(of_pages)
        unread = archives
    parts.warnings.extend(f"{file} is left out: give it as a base of its own" for file in unread)
    return parts


def _is_archive(file: Path) -> bool:
    """A .d3web file may also be a page of text."""
    if extension(file) not in ARCHIVES or not file.is_file():
        return False
    with naming(file), file.open("rb") as opened:
        return extension(file) != ".d3web" or opened.read(4) == b"PK\x03\x04"


def _is_knowledge(file: Path) -> bool:
    try:
        return bool(read_xml(file, MAX_BYTES).tag == xml.ROOT)
    except InputError:
        return False


def _read_archive(path: Path) -> Parts:
    try:
        with naming(path), zipfile.ZipFile(path) as archive:
            members = _knowledge_members(archive)
            documents = dict(_documents(archive, members, path))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"this archive cannot be read: {error}", Location(str(path))) from None
    parts = xml.read_base(documents)
    for member in members:
        if f"{path}/{member.filename}" not in documents:
            parts.warnings.append(f"{path}/{member.filename} is left out: it is not XML")
    return parts


def _knowledge_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Those in the folder `kb`, or without one the XML files. The rest are pictures and texts."""
    if not all(archive.namelist()):
        raise zipfile.BadZipFile("a file in it has no name")
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    inside = [member for member in files if "kb" in PurePosixPath(member.filename).parts]
    return inside or [member for member in files if extension(member.filename) == ".xml"]


def _documents(
    archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], path: Path
) -> Iterator[tuple[str, Any]]:
    wanted = [member for member in members if extension(member.filename) == ".xml"]
    if sum(member.file_size for member in wanted) > MAX_BYTES:
        cause = f"the archive unpacks to over the limit of {MAX_BYTES:,} bytes"
        raise InputError(cause, Location(str(path)))
    for member in wanted:
        name = f"{path}/{member.filename}"
        with archive.open(member) as opened:
            yield name, parse_xml(opened.read(member.file_size), name)
