"""A `Program` as bytes. docs/reference/image.md gives the format, and core/image.c checks it."""

import json
import math
import struct
import zlib
from fractions import Fraction
from typing import Any, cast, get_args

from stethos._base.files import file_name
from stethos._base.typed import has_type
from stethos.errors import InputError, Location
from stethos.runtime import _core
from stethos.runtime.ports import encode_ports
from stethos.runtime.program import (
    NUMBER_TESTS,
    TEXT_TESTS,
    Input,
    Instruction,
    Measure,
    Measurement,
    Measuring,
    Network,
    Observed,
    Program,
    Requirement,
    Shown,
    Source,
    Statistic,
    Subformula,
    Summary,
    Watched,
    node_of,
)

EXTENSION = ".stxi"
MAGIC = b"STXI"
MAX_BYTES = 256 << 20
MAX_MEMORY = 1 << 31

_OPS_OF_VERSION_2 = ("LATCH", "DELAY", "MEDIAN", "INTEGRAL", "CHANGE", "PRODUCT")
_LATER_FIELDS = ("group", "spare", "is_optional", "is_kept")  # which version 1 lacks

_MISFITS = (
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    AttributeError,
    RecursionError,
    struct.error,
)

_SEAL = struct.Struct("<4sIII")
_COUNTS = struct.Struct("<IIII")
_NODE = struct.Struct("<8I")


def encode(program: Program, *, names: bool = True, ports: bool = False) -> bytes:
    """The image. Without `names` or `ports` it holds only what the C core reads."""
    nodes, parameters = [], list[float]()
    for op, operands, bound, numbers, capacity in program.instructions:
        padded = (*operands, 0, 0, 0)[:3]
        code = _core.OPS[op][0]
        nodes.append(_NODE.pack(code, *padded, bound, capacity, len(parameters), len(numbers)))
        parameters += numbers
    outputs = program.outputs
    body = b"".join(
        [
            _COUNTS.pack(len(program.inputs), len(nodes), len(outputs), len(parameters)),
            *nodes,
            struct.pack(f"<{len(outputs)}I{len(parameters)}d", *outputs, *parameters),
            encode_ports(program) if names or ports else b"",
            program.timed_part + b"\0" if program.timed_part and (names or ports) else b"",
            json.dumps(_names(program)).encode() if names else b"",
        ]
    )
    version = _version(program, names)
    return _SEAL.pack(MAGIC, version, _SEAL.size + len(body), zlib.crc32(body)) + body


def _version(program: Program, names: bool) -> int:
    """The oldest that holds the program, so that a core which already flies can load it."""
    has_latest_ops = any(node.op in ("SLOPE", "ACCEPTED") for node in program.instructions)
    sources = (source for signal in program.inputs for source in signal.sources)
    has_new_fields = any(signal.is_kept for signal in program.inputs) or any(
        s.beyond for s in sources
    )
    if has_latest_ops or (names and has_new_fields):
        return 3
    has_new_ops = any(node.op in _OPS_OF_VERSION_2 for node in program.instructions)
    has_new_inputs = any(signal.group or signal.is_optional for signal in program.inputs)
    has_new_names = program.measuring or program.written or has_new_inputs
    return 2 if has_new_ops or (names and has_new_names) else 1


def memory_need(program: Program) -> int:
    """Bytes of memory that the streaming engine needs, beside the image."""
    return _core.measure(encode(program, names=False))


def decode(image: bytes, file: str) -> Program:
    """The program of an image that has its names."""
    try:
        needed = _core.measure(image)
    except ValueError as error:
        raise InputError(str(error), Location(file)) from error
    if needed > MAX_MEMORY:
        cause = f"the image needs more memory than the limit of {MAX_MEMORY:,} bytes"
        raise InputError(cause, Location(file))
    inputs, node_count, output_count, parameter_count = _COUNTS.unpack_from(image, _SEAL.size)
    start = _SEAL.size + _COUNTS.size
    end = start + _NODE.size * node_count
    tail = struct.Struct(f"<{output_count}I{parameter_count}d")
    values = tail.unpack_from(image, end)
    outputs, parameters = values[:output_count], values[output_count:]
    ops = {code: (name, len(signature) - 1) for name, (code, signature) in _core.OPS.items()}
    instructions = []
    for code, *operands, bound, capacity, first, count in _NODE.iter_unpack(image[start:end]):
        op, arity = ops[code]
        numbers = parameters[first : first + count]
        instructions.append(Instruction(op, tuple(operands[:arity]), bound, numbers, capacity))
    try:
        program = _named(tuple(instructions), outputs, json.loads(image.rpartition(b"\0")[2]))
        has_form = has_type(program, Program) and len(program.inputs) == inputs
        if has_form and _is_consistent(program) and _can_measure(program):
            return program
    except _MISFITS:
        pass
    raise InputError("the image's names are missing or do not fit its program", Location(file))


def _names(program: Program) -> dict[str, Any]:
    if program.written:
        written = program.written
        return _names(written) | {"instructions": written.instructions, "outputs": written.outputs}
    names: dict[str, Any] = {
        "source": file_name(program.source),
        "inputs": [_fields(signal) for signal in program.inputs],
        "requirements": [_fields(requirement) for requirement in program.requirements],
        "subformulas": [subformula._asdict() for subformula in program.subformulas],
        "networks": [network._asdict() for network in program.networks],
        "strings": program.strings,
        "period": program.period and str(program.period),
        "declared_inputs": program.declared_inputs,
    }
    if program.measuring:
        names["measuring"] = program.measuring._asdict()
    return names


def _fields(record: Input | Requirement) -> dict[str, Any]:
    if isinstance(record, Input):
        sources = tuple(source if source.beyond else source[:-1] for source in record.sources)
        record = record._replace(sources=cast(Any, sources))
    fields = record._asdict().items()
    return {key: value for key, value in fields if value or key not in _LATER_FIELDS}


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _record(kind: Any, fields: dict[str, Any], **nested: Any) -> Any:
    lists = {key: tuple(inner(*item) for item in fields[key]) for key, inner in nested.items()}
    return kind(**fields | lists)


def _named(instructions: tuple[Instruction, ...], outputs: tuple[int, ...], names: Any) -> Program:
    names = _frozen(names)
    names["inputs"] = tuple(_record(Input, fields, sources=Source) for fields in names["inputs"])
    names["requirements"] = tuple(
        _record(Requirement, fields, measures=Measure) for fields in names["requirements"]
    )
    names["subformulas"] = tuple(
        _record(Subformula, fields, shown=Shown) for fields in names["subformulas"]
    )
    names["networks"] = tuple(
        _record(Network, fields, watched=Watched, observed=Observed) for fields in names["networks"]
    )
    if "measuring" in names:
        names["measuring"] = _record(
            Measuring,
            names["measuring"],
            instructions=Instruction,
            statistics=Statistic,
            measurements=Measurement,
        )
    names["period"] = names["period"] and Fraction(names["period"])
    if "instructions" not in names:
        return Program(instructions=instructions, outputs=outputs, **names)
    program: Program = _record(Program, names, instructions=Instruction)
    memory_need(program)  # the core checks them
    return program


def _can_measure(program: Program) -> bool:
    if program.measuring is None:
        return True
    nodes, statistics, measurements = program.measuring
    memory_need(program._replace(instructions=nodes, outputs=()))  # the core checks them
    numbers = [node for statistic in statistics for node in (statistic.signal, statistic.phase)]
    numbers += [measurement.node for measurement in measurements]
    return (
        all(node >= 0 and not nodes[node].is_verdict for node in numbers)
        and all(
            statistic.how in get_args(Summary) and 0 <= statistic.share <= 1
            for statistic in statistics
        )
        and all(nodes[statistic.node].op == "CONST" for statistic in statistics)
        and all(max(statistic.signal, statistic.phase) < statistic.node for statistic in statistics)
    )


def _can_read(inputs: tuple[Input, ...]) -> bool:
    """Whether a log can give these inputs."""
    return (
        len({signal.name for signal in inputs}) == len(inputs)
        and not any(signal.block for signal in inputs)
        and all(_is_valid(source) for signal in inputs for source in signal.sources)
    )


def _is_valid(source: Source) -> bool:
    if not all(0 < abs(scale) < math.inf for scale in (source.times, source.over)):
        return False
    if source.operand is None:
        return not source.test
    if isinstance(source.operand, str):
        return source.test in TEXT_TESTS
    return isinstance(source.operand, float) and source.test in NUMBER_TESTS


def _is_consistent(program: Program) -> bool:
    nodes, outputs = program.instructions, range(len(program.outputs))
    return (
        len(program.requirements) <= len(outputs)
        and all(
            nodes[i].op == "POSTERIOR" for n in program.networks for w in n.watched for i in w.nodes
        )
        and (program.period is None or program.period > 0)
        and _can_read(program.inputs)
        and all(
            requirement.subformula in range(len(program.subformulas))
            and all(
                output in outputs
                for output in (
                    requirement.premise or 0,
                    requirement.settled or 0,
                    *requirement.contract,
                )
            )
            and not any(
                nodes[n].is_verdict for m in requirement.measures for n in (m.value, m.limit)
            )
            for requirement in program.requirements
        )
        and all(
            nodes[node_of(subformula.reference)].is_verdict
            and all(part in range(position) for part in subformula.parts)
            and not any(nodes[shown.node].is_verdict for shown in subformula.shown)
            for position, subformula in enumerate(program.subformulas)
        )
    )
