"""A specification or a model as an application of NASA's core Flight System."""

import re
from collections.abc import Sequence
from pathlib import Path

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos._base.outputs import remove_output, write_whole
from stethos._base.units import parse_duration
from stethos.errors import InputError, suggest
from stethos.runtime import image
from stethos.runtime.program import Program
from stethos.targets.c_export import byte_list, c_text, export_library
from stethos.trace.fields import Field, parse_fields

TABLE_BYTES = 16384  # as in cfs/stethos_msg.h
_OWN_MESSAGES = (0x18E0, 0x18E1, 0x08E0, 0x08E1)  # likewise


def export_cfs(program: Program, folder: PathLike, layouts: Sequence[str]) -> None:
    """Write the application. A layout is `MESSAGE_ID,NAME=TYPE@OFFSET,...`."""
    signals = _signals(layouts)
    _check_inputs(program, {field.name: field for _, field in signals})
    here = Path(__file__).parent
    target = Path(folder)
    sources = target / "fsw" / "src"
    export_library(program, sources)
    for source in [*(here / "cfs").glob("*.[ch]"), here / "c" / "posix" / "field.h"]:
        write_whole(sources / source.name, source.read_bytes())
    write_whole(sources / "stethos_layout.h", _layout_header(signals))
    write_whole(target / "CMakeLists.txt", (here / "cfs" / "CMakeLists.txt").read_bytes())
    content = image.encode(program, names=False, ports=True)
    table = target / "fsw" / "tables" / "stethos_image.c"
    if len(content) <= TABLE_BYTES:
        write_whole(table, _table_source(content))
    else:
        remove_output(table)  # an earlier specification's


def export_model_cfs(
    columns: Sequence[str],
    folder: PathLike,
    layouts: Sequence[str],
    tick: float,
    period: str | float,
) -> None:
    """Make a model's C, which is in the folder, an application. A `tick` of 0 s is a step."""
    signals = _signals(layouts)
    fields = {field.name: field for _, field in signals}
    for name in columns:
        if name not in fields:
            raise InputError(f"no layout has {name!r}{suggest(name, fields)}")
    for name, field in fields.items():
        if name not in columns or field.family == "c":
            raise InputError(f"{name!r} must be a number, and one of the model's columns")
    ticks = float(parse_duration(str(period), "s")) / tick if tick else 1
    if not ticks or abs(ticks - round(ticks)) > 1e-6 * ticks:
        raise InputError(f"{option('period')} is a multiple of the diagnoser's tick, {tick:g} s")
    here = Path(__file__).parent
    sources = Path(folder, "fsw", "src")
    for source in ("diagnoser/cfs/stethos_app.c", "cfs/stethos_msg.h", "c/posix/field.h"):
        write_whole(sources / Path(source).name, (here / source).read_bytes())
    write_whole(sources / "stethos_layout.h", _layout_header(signals))
    sizes = {"SPEC_REQUIREMENTS": 0, "SPEC_POSTERIORS": 0, "STETHOS_TICKS": round(ticks)}
    defines = (f"#define {name} {size}\n" for name, size in sizes.items())
    write_whole(sources / "specification.h", "".join(defines))  # which stethos_msg.h includes
    write_whole(Path(folder, "CMakeLists.txt"), (here / "cfs" / "CMakeLists.txt").read_bytes())


def _signals(layouts: Sequence[str]) -> list[tuple[int, Field]]:
    if not layouts:
        raise InputError(
            f"say where the signals are, in {option('layouts')}: MESSAGE_ID,NAME=TYPE@OFFSET,..."
        )
    signals = []
    for layout in layouts:
        text, *fields = layout.split(",")
        if not re.fullmatch(r"0x[0-9a-f]{1,8}|[1-9]\d{0,8}", text.strip(), re.I):
            raise InputError(f"a layout starts with a message id such as 0x0810, not {text!r}")
        message_id = int(text, 0)
        if message_id in _OWN_MESSAGES:
            raise InputError(f"the message id {message_id:#06x} is the application's own")
        signals += [(message_id, field) for field in parse_fields(fields)]
    parse_fields(field for layout in layouts for field in layout.split(",")[1:])  # no name twice
    return sorted(signals, key=lambda signal: signal[0])


def _check_inputs(program: Program, fields: dict[str, Field]) -> None:
    """Refuse on the desk what the application would refuse at its start."""
    read = {node.bound for node in program.instructions if node.op == "INPUT"}
    for position, signal in enumerate(program.inputs):
        field = next((fields[s.column] for s in signal.sources if s.column in fields), None)
        is_needed = position in read and signal.default is None and not signal.group
        if field is None and is_needed and signal.role != "fresh":
            raise InputError(f"no layout has {signal.column!r}{suggest(signal.column, fields)}")
        if field and signal.role == "level" and (field.family == "c") != (signal.kind == "string"):
            raise InputError(f"{field.name} is a {signal.kind}, which its layout's type is not")


def _layout_header(signals: list[tuple[int, Field]]) -> str:
    rows = [
        f"    {{{message_id:#06x}, {{{c_text(name)}, '{family}', {size}, {offset}}}}}, \\"
        for message_id, (name, family, size, offset) in signals
    ]
    lines = [
        "/* Written by stethos compile: each signal's message, type, size and offset. */",
        f"#define STETHOS_SIGNALS {len(signals)}",
        "#define STETHOS_LAYOUT { \\",
        *rows,
        "}",
    ]
    return "\n".join(lines) + "\n"


def _table_source(content: bytes) -> str:
    return (
        "/* Written by stethos compile: the image as a table. */\n"
        '#include "stethos_msg.h"\n#include "cfe_tbl_filedef.h"\n\n'
        f"STETHOS_ImageTbl_t STETHOS_Image = {{{byte_list(content)}}};\n\n"
        "CFE_TBL_FILEDEF(STETHOS_Image, STETHOS.Image, Stethos image, stethos_image.tbl)\n"
    )
