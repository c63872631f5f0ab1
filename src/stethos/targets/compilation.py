"""Compiling a specification to an image, to C, a cFS application or Verilog, and a model to C."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from stethos._base.files import PathLike, extension
from stethos._base.notices import collected
from stethos._base.options import applicable, option, refuse_given
from stethos._base.outputs import check_not_input, together
from stethos.errors import InputError
from stethos.monitor import Monitor
from stethos.monitor.monitor import as_monitor
from stethos.runtime import image
from stethos.runtime.program import Program
from stethos.spec.size import worst_step
from stethos.system import System
from stethos.system.registry import MODELS, NETLISTS, load_model

if TYPE_CHECKING:
    from stethos.model.tracking.recovery import Conditions

Target = Literal["image", "c", "cfs", "verilog"]

_COMPILING = ("mission_time", "map_file", "constants")


class Compilation(NamedTuple):
    """What was written, and what it needs."""

    target: Target
    path: str
    needs: dict[str, Any]  # sizes, times and errors, which depend on the target
    lookahead: dict[str, Any]  # for each requirement, in steps
    columns: list[str]  # the inputs, in the order in which they are read
    warnings: list[str]

    @property
    def exit_status(self) -> int:
        """Always 0, since compiling finds no fault."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos compile --json` prints."""
        ports = {"lookahead": self.lookahead, "columns": self.columns, "warnings": self.warnings}
        return {"target": self.target, "path": self.path, **self.needs, **ports}


@together()
def compile_spec(
    spec: Monitor | PathLike,
    output: PathLike | None = None,
    *,
    target: Target = "image",
    capacities: Mapping[str, int | str] | None = None,
    layouts: Sequence[str] = (),
    side_by_side: bool = False,
    threads: int = 1,
) -> Compilation:
    """Write a specification as an image, or as a folder of C or Verilog.

    Args:
        spec: A `Monitor`, or a specification's file.
        output: The file or folder to write. By default it is named after the source.
        target: "image", "c", "cfs" or "verilog".
        capacities: The sizes of the FPGA's processor: its instructions, runs, samples and inputs.
        layouts: Where a cFS application finds its signals, each as
            "MESSAGE_ID,NAME=TYPE@OFFSET,...".
        side_by_side: Whether Verilog has an observer for each operator, in place of a processor.
        threads: For C, into how many parts the requirements are split.

    Returns:
        Where it is, and what it needs.

    For example, `stethos.compile_spec("uas.stx", "uas.stxi").needs["memory_bytes"]`.
    """
    if target not in get_args(Target):
        raise InputError(f"the target {target!r} is none of {', '.join(get_args(Target))}")
    for name, is_given, targets in [
        ("layouts", layouts, ["cfs"]),
        ("side_by_side", side_by_side, ["verilog"]),
        ("capacities", capacities, [] if side_by_side else ["verilog"]),
        ("threads", threads != 1, ["c"]),
    ]:
        if is_given and target not in targets:
            raise InputError(f"{option(name)} does not apply to this target")
    if threads < 1:
        raise InputError(f"{option('threads')} is at least 1")
    monitor = as_monitor(spec)
    program = monitor.exportable()
    output = output or default_output(program.source, target)
    check_not_input(output, [program.source if isinstance(spec, Monitor) else spec])
    needs = {
        "instructions": len(program.instructions),
        "memory_bytes": image.memory_need(program),
        "worst_step_operations": worst_step(program.instructions),
    }
    if target == "image":
        monitor.save(output)
    elif target == "c":
        from stethos.targets.c_export import export_c

        export_c(program, output, threads)
    elif target == "cfs":
        from stethos.targets.cfs_export import export_cfs

        export_cfs(program, output, layouts)
    elif side_by_side:
        from stethos.targets.fpga.side_by_side import export_side_by_side

        needs = export_side_by_side(program, output)
    else:
        needs = _export_verilog(program, output, capacities or {})
    requirements = zip(program.requirements, program.outputs, strict=False)
    lookahead = {requirement.name: program.lookahead(at) for requirement, at in requirements}
    inputs = sorted(program.inputs, key=lambda signal: signal.order)
    columns = list(dict.fromkeys(signal.column for signal in inputs))
    return Compilation(target, str(output), needs, lookahead, columns, list(monitor.warnings))


@together()
def compile_model(
    system: System | PathLike,
    output: PathLike | None = None,
    *,
    settle: str | float | None = None,
    misread: float | None = None,
    capacities: Mapping[str, int | str] | None = None,
    goal: "Conditions" = (),
    keep: "Conditions" = (),
    target: Target = "c",
    layouts: Sequence[str] = (),
    period: str | float | None = None,
) -> Compilation:
    """Write a model's diagnoser and planner as a folder of C, or as a cFS application.

    Args:
        system: A model, a system that converts to one, or the file of either.
        output: The folder. By default it is named after the model's file.
        settle: As for `diagnose`.
        misread: As for `diagnose`.
        capacities: The number of `faults` that can be open at once, and of `spare` hypotheses.
        goal: What the planner reaches, as for `recover`.
        keep: What it keeps true.
        target: "c" or "cfs".
        layouts: As for `compile_spec`, with the model's columns as names.
        period: The time between a cFS application's wake-ups, as in "100ms". By default, 1 s.

    Returns:
        Where it is, and what it needs.

    For example, `stethos.compile_model("wheels.mpl", "build/wheels")`.
    """
    from stethos.model.tables import column_names
    from stethos.model.tracking.recovery import condition, is_stated
    from stethos.targets.cfs_export import export_model_cfs
    from stethos.targets.diagnoser.export import export_diagnoser

    if target not in ("c", "cfs"):
        raise InputError(f"a model compiles only with {option('target', 'c')} or cfs")
    if target == "c":
        refuse_given({"layouts": layouts, "period": period}, "this target")
    if not is_stated(goal):
        refuse_given({"keep": keep}, "a diagnoser without a goal")
    with collected() as warnings:
        model = load_model(system).tolerating(settle, misread)
    output = output or default_output(system if isinstance(system, str | Path) else "model", target)
    sources = Path(output, "fsw", "src") if target == "cfs" else output
    aim = condition(model, goal) if is_stated(goal) else None, condition(model, keep)
    needs = export_diagnoser(model, sources, capacities or {}, *aim, has_main=target == "c")
    columns = column_names(model)
    if target == "cfs":
        export_model_cfs(columns, output, layouts, needs["tick_seconds"], period or 1)
    return Compilation(target, str(output), needs, {}, ["time", *columns], warnings)


def default_output(spec: PathLike, target: Target) -> Path:
    """A name in the current folder, after the specification's."""
    return Path(Path(spec).stem + (image.EXTENSION if target == "image" else f"-{target}"))


def _export_verilog(
    program: Program, folder: PathLike, sizes: Mapping[str, int | str]
) -> dict[str, Any]:
    from stethos.targets.fpga.export import export_verilog
    from stethos.targets.fpga.isa import Capacities

    if any(name not in Capacities._fields or not str(n).isdecimal() for name, n in sizes.items()):
        raise InputError(
            f"{option('capacities')} takes NAME=N, for any of {', '.join(Capacities._fields)}"
        )
    return export_verilog(program, folder, Capacities(**{k: int(n) for k, n in sizes.items()}))


def compile(source: Any, output: PathLike | None = None, **options: Any) -> Compilation:
    """Compile a specification to an image, C, a cFS application or Verilog, or a model to C.

    Args:
        source: A specification, an image or a model: its file, or a `Monitor` or `Model`.
        output: The file or folder to write. By default it is named after the source.
        options: Those of `compile_model`, or those of `compile_spec` and `Monitor.from_file`.

    Returns:
        Where it is, and what it needs.

    For example, `stethos.compile("uas.stx", "build/uas", target="c")`.
    """
    if isinstance(source, System) or extension(source) in MODELS + NETLISTS:
        return compile_model(source, output, **applicable(options, compile_model, "a model"))
    if extension(source) == ".plant":
        raise InputError(
            "a plant does not compile; a specification, an MPL or XMPL model or a circuit does"
        )
    compiling = {name: options.pop(name) for name in _COMPILING if name in options}
    options = applicable(options, compile_spec, "a specification")
    if isinstance(source, Monitor):
        refuse_given(compiling, "a `Monitor`, which is compiled already")
    elif compiling:
        source = Monitor.from_file(source, **compiling)
    return compile_spec(source, output, **options)
