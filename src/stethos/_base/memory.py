"""Building many objects quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """Nothing made here is garbage, and looking for some would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This makes the new objects old, which spares them the next collection too.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
