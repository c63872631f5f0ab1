"""The user's own folders, in which Stethos keeps things between runs."""

import os
from pathlib import Path
from typing import Literal

import platformdirs


def private_folder(kind: Literal["cache", "state"]) -> Path | None:
    """One that only this user can write to, or None where there can be none."""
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
