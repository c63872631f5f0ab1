"""The `stethos` process."""

import gc
import os


def run() -> None:
    # Most of a short run is imports, which make many objects and no garbage.
    gc.set_threshold(200_000)
    # No command multiplies large matrices, and idle BLAS threads spin on cores that DuckDB needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from stethos.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
