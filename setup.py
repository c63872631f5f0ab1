"""Builds the C core and its binding. Everything else is in pyproject.toml."""

import sys
from glob import glob

from setuptools import Extension, setup

RUNTIME = "src/stethos/runtime"
# Fused multiply-add would round differently from one machine to the next.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]

setup(
    ext_modules=[
        Extension(
            "stethos.runtime._core",
            sources=sorted(glob(f"{RUNTIME}/*/*.c")),
            depends=sorted(glob(f"{RUNTIME}/*/*.h")),
            include_dirs=[f"{RUNTIME}/core"],
            extra_compile_args=[] if sys.platform == "win32" else FLAGS,
        )
    ]
)
