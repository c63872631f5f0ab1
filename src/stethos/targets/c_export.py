"""A specification as a folder of C: the core itself, the image, a typed header, and a main."""

import re
from collections.abc import Iterable
from pathlib import Path

from stethos import runtime
from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.runtime import _core, image
from stethos.runtime.ports import ports, watched
from stethos.runtime.program import Input, Program, node_of
from stethos.spec.size import flows
from stethos.spec.slices import shares, sliced

MAX_UNROLLED = 200
"""The most instructions whose step is straight-line code, which takes up to 400 bytes for each."""

_SPARE_DOUBLES = 16  # so that two threads' memories share no cache line
_C_TYPES = {"bool": "bool", "int": "int64_t", "float": "double", "string": "int32_t"}
_RESERVED = re.compile(
    "auto|bool|break|case|catch|char|class|const|continue|default|delete|do|double|else|enum|errno"
    "|extern|false|float|for|goto|if|inline|int|known|linux|long|namespace|new|operator|private"
    "|public|register|restrict|return|short|signed|sizeof|static|struct|switch|template|this|throw"
    "|true|try|typedef|union|unix|unsigned|virtual|void|volatile|while"
)


def export_c(program: Program, folder: PathLike, threads: int = 1) -> None:
    """Write the library, the programs round it, and their Makefile."""
    here = Path(__file__).parent / "c"
    target = Path(folder)
    export_library(program, target)
    for source in here.rglob("*.[ch]"):
        write_whole(target / source.relative_to(here), source.read_bytes())
    write_whole(target / "Makefile", (here / "Makefile.txt").read_bytes())
    write_whole(target / "posix" / "parts.h", _parts(program, threads))
    write_whole(target / "layout.h", _layout(program))


def _layout(program: Program) -> str:
    """The nodes and outputs as the core loads them, for core/unrolled.h."""
    title = "/* Written by stethos compile: the built-in program, for unrolled.h. */\n"
    if len(program.instructions) > MAX_UNROLLED:
        return title
    machine = _core.Machine(image.encode(program, names=False))
    is_lagging = [int(flow.lags) for flow in flows(program.instructions)]
    entries = [f"NODE{(i, *machine.layout(i))}" for i in range(len(program.instructions))]
    entries += [
        f"OUTPUT{(i, out, is_lagging[node_of(out)])}" for i, out in enumerate(program.outputs)
    ]
    lines = [
        f"#define STX_LAYOUT_NODES {len(program.instructions)}",
        f"#define STX_LAYOUT_OUTPUTS {len(program.outputs)}",
        " \\\n    ".join(["#define STX_LAYOUT(NODE, OUTPUT)", *entries]),
    ]
    return title + "\n".join(lines) + "\n"


def _parts(program: Program, threads: int) -> str:
    """An image and its memory for each thread of posix/team.c."""
    lines = ["/* Written by stethos compile: the specification in parts. */"]
    entries = []
    for i, group in enumerate(shares(program, threads)):
        part = sliced(program, [program.outputs[output] for output in group]).program
        content = image.encode(part, names=False)
        lines += [
            f"static const uint8_t image_{i}[] = {byte_list(content)};",
            f"static const uint32_t outputs_{i}[] = {{{', '.join(map(str, group or [0]))}}};",
            f"static double memory_{i}[{image.memory_need(part) // 8 + _SPARE_DOUBLES}];",
            f"static stx_monitor monitor_{i};",
        ]
        arrays = f"image_{i}, sizeof image_{i}, memory_{i}, sizeof memory_{i}, outputs_{i}"
        entries.append(f"    {{{arrays}, &monitor_{i}}},")
    lines += [f"#define PARTS {len(entries)}", "static const stx_part parts[] = {", *entries, "};"]
    return "\n".join(lines) + "\n"


def export_library(program: Program, target: Path) -> None:
    """Write the core, and the specification as an image and as C."""
    for source in (Path(runtime.__file__).parent / "core").glob("*.[ch]"):
        write_whole(target / source.name, source.read_bytes())
    write_whole(target / f"specification{image.EXTENSION}", image.encode(program))
    built_in = image.encode(program, names=False, ports=True)
    array = f"const uint8_t spec_image[SPEC_IMAGE_BYTES] = {byte_list(built_in)};\n"
    roles = bytes([*(signal.feed_role for signal in program.inputs), 0])
    array += f"\nconst uint8_t spec_roles[SPEC_INPUTS + 1] = {byte_list(roles)};\n"
    write_whole(target / "specification.c", f'#include "specification.h"\n\n{array}')
    write_whole(target / "specification.h", _header(program, built_in))


def byte_list(content: bytes) -> str:
    """The initialiser of a C array."""
    rows = (", ".join(map(str, content[i : i + 20])) for i in range(0, len(content), 20))
    return "{\n    " + ",\n    ".join(rows) + "\n}"


def c_text(text: str) -> str:
    """A string literal in which a user's text stays text."""
    plain = re.sub(rb"[^\w. ]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{plain.decode()}"'


def _identifiers(names: Iterable[str], upper: bool = False) -> list[str]:
    """Distinct C names. Nothing else of a user's text goes into the C."""
    taken: dict[str, None] = {}
    for name in names:
        plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:48] or "x"
        plain = plain.upper() if upper else plain
        if not upper and (plain[0].isdigit() or _RESERVED.fullmatch(plain) or plain.isupper()):
            plain = f"in_{plain}"  # a name in capitals may be a macro
        options = (plain if n == 1 else f"{plain}_{n}" for n in range(1, len(taken) + 2))
        taken[next(option for option in options if option not in taken)] = None
    return list(taken)


def _defines(comment: str, prefix: str, values: list[tuple[str, int]]) -> list[str]:
    names = _identifiers((name for name, _ in values), upper=True)
    lines = [f"#define {prefix}_{n} {value}" for n, (_, value) in zip(names, values, strict=True)]
    return [f"/* {comment} */", *lines, ""] if lines else []


def _field(signal: Input, name: str) -> str:
    if signal.role == "level":
        return f"    {_C_TYPES[signal.kind]} {name};"
    what = "arrivals" if signal.role == "event" else "new samples"
    return f"    uint32_t {name}; /* {what} since the last step */"


def _header(program: Program, built_in: bytes) -> str:
    fields = _identifiers(signal.name for signal in program.inputs)
    signals = list(zip(program.inputs, fields, strict=True))
    nodes = watched(program)
    row_bytes = _core.measure_feed(built_in, 2) - _core.measure_feed(built_in, 1)
    lines = [
        "/* Written by stethos compile: this specification's signals and results. */",
        "#ifndef SPECIFICATION_H",
        "#define SPECIFICATION_H",
        "",
        *(f"#include <{name}.h>" for name in ("math", "stdbool")),
        "",
        '#include "feed.h"',
        "",
        f"#define SPEC_MEMORY_BYTES {image.memory_need(program)}",
        f"#define SPEC_FEED_BYTES(rows) ({_core.measure_feed(built_in, 1)} + {row_bytes} * (rows))",
        f"#define SPEC_IMAGE_BYTES {len(built_in)}",
        f"#define SPEC_INPUTS {len(fields)}",
        f"#define SPEC_PORTS {len(list(ports(program))) + len(program.outputs)}",
        f"#define SPEC_REQUIREMENTS {len(program.requirements)}",
        f"#define SPEC_POSTERIORS {sum(len(node.nodes) for node in nodes)}",
        f"#define SPEC_PERIOD_SECONDS {float(program.period or 0)!r}",
        "",
        *_defines(
            "Outputs, for stx_emit and stx_now. Those from SPEC_REQUIREMENTS on are internal.",
            "SPEC_OUTPUT",
            [(requirement.name, i) for i, requirement in enumerate(program.requirements)],
        ),
        *_defines("Posteriors, for stx_number.", "SPEC_HEALTH", _posteriors(program)),
        *_defines(
            "Posteriors, for stx_feed_number.",
            "SPEC_FEED_HEALTH",
            _posteriors(program.written if program.written and program.timed_part else program),
        ),
        *_defines(
            "Inputs, for spec_put.",
            "SPEC_INPUT",
            [
                (signal.name, i)
                for i, signal in enumerate(program.inputs)
                if signal.role != "fresh" or _is_alone(signal, program)
            ],
        ),
        *_defines(
            "A string input's values. Give any other string a negative number of its own.",
            "SPEC_STRING",
            [(text, code) for code, text in enumerate(program.strings)],
        ),
        *_defines(
            "Enumerations.",
            "SPEC_ENUM",
            [(f"{signal.name}_{k}", v) for signal in program.inputs for k, v in signal.members],
        ),
        "extern const uint8_t spec_image[SPEC_IMAGE_BYTES], spec_roles[SPEC_INPUTS + 1];",
        "",
        *_feed_functions(program),
        "",
        "/* In the specification's own units. A signal is unknown until its `known` is set. */",
        "typedef struct {",
        *(_field(*signal) for signal in signals),
        "    struct {",
        *(
            [f"        bool {n};" for s, n in signals if s.role == "level"]
            or ["        bool none;"]
        ),
        "    } known;",
        "} spec_signals;",
        "",
        "static inline void spec_step(stx_monitor *monitor, const spec_signals *s, stx_emit *emit,",
        "                             void *context) {",
        "    const double inputs[SPEC_INPUTS + 1] = {",
        *(f"        {_value(*signal)}," for signal in signals),
        "        0};",
        "    (void)s;",
        "    stx_step(monitor, inputs, emit, context);",
        "}",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"


def _posteriors(program: Program) -> list[tuple[str, int]]:
    return [
        (f"{node.name}_{state}", place)
        for node in watched(program)
        for state, place in zip(node.states, node.nodes, strict=True)
    ]


def _is_alone(fresh: Input, program: Program) -> bool:
    """Whether the program times a signal's samples, and never reads their values."""
    return all(signal.name != fresh.name.removesuffix(".fresh") for signal in program.inputs)


def _feed_functions(program: Program) -> list[str]:
    """The calls of feed.h that know this specification's inputs."""
    places = {signal.name: i for i, signal in enumerate(program.inputs)}
    counted = [
        f"    if (input == {places[name]}) stx_feed_put(feed, {i}, 1);"
        for i, signal in enumerate(program.inputs)
        if signal.role == "fresh" and (name := signal.name.removesuffix(".fresh")) in places
    ]
    shape = f"spec_roles, SPEC_PERIOD_SECONDS, 0, {program.restart_steps}, rows"
    return [
        "/* The memory has SPEC_FEED_BYTES(rows) bytes, for up to that many rows in one step. */",
        "static inline stx_status spec_feed_load(stx_feed *feed, void *memory, size_t rows) {",
        f"    const stx_feed_shape shape = {{{shape}}};",
        "    return stx_feed_load(feed, spec_image, SPEC_IMAGE_BYTES, &shape, memory,",
        "                         SPEC_FEED_BYTES(rows));",
        "}",
        "",
        "/* Adds a sample to the next row, in the specification's own units. */",
        "static inline void spec_put(stx_feed *feed, uint32_t input, double value) {",
        "    stx_feed_put(feed, input, value);",
        *counted,
        "}",
    ]


def _value(signal: Input, name: str) -> str:
    if signal.role != "level":
        return f"(double)s->{name}"
    default = (
        repr(signal.default).replace("inf", "INFINITY") if signal.default is not None else "nan"
    )
    return f"s->known.{name} ? (double)s->{name} : {default.replace('nan', 'NAN')}"
