"""Reading users' files with errors that name them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from stethos.errors import InputError, Location

PathLike = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Turn a failure to open, decode or write `path` into an `InputError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError((error.strerror or str(error)).lower(), Location(str(path))) from error
    except UnicodeDecodeError as error:
        raise InputError("this is not UTF-8 text; save it as UTF-8", Location(str(path))) from error


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    with naming(path), open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"the file is over the limit of {limit:,} bytes", Location(str(path)))
    return content


def read_text(path: PathLike, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes, with every line end as a newline."""
    with naming(path):
        text = read_bytes(path, limit).decode("utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def file_name(path: PathLike) -> str:
    """A path as an output shows it. An absolute one would tell of the machine."""
    return Path(path).name if os.path.isabs(path) else str(path)


def file_names(paths: Iterable[str]) -> dict[str, str]:
    """The same for several. Absolute ones keep the folders that tell them apart."""
    names = {path: path for path in paths}
    absolute = [path for path in names if os.path.isabs(path)]
    if absolute:
        shared = os.path.commonpath([os.path.dirname(path) for path in absolute])
        names |= {path: os.path.relpath(path, shared) for path in absolute}
    return names


def extension(path: object) -> str:
    """What decides a file's kind: its extension in lower case, with the dot. A frame has none."""
    return Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""


def spreadsheet_text(text: str) -> str:
    """A user's text for a CSV cell, marked so that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def private_folder(kind: Literal["cache", "state"]) -> Path | None:
    """A folder for what is kept between runs, which only this user can write to, or else None."""
    import platformdirs

    find = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_state_path
    try:
        folder = find("stethos", appauthor=False)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):  # the latter where the user has no home
        return None
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return None
    return folder
