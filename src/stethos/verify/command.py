"""`verify`: a model or a specification, by its file's kind, and the files that are asked for."""

import os
from collections.abc import Iterable, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from stethos._base.files import PathLike, extension
from stethos._base.options import applicable, one_or_several, option, refuse_given
from stethos.model.tracking.tracker import HISTORY, LIMIT
from stethos.system import System
from stethos.verify import result
from stethos.verify.placement import Design
from stethos.verify.result import Verification
from stethos.verify.verifier import BUDGET, NODES, Verifier

if TYPE_CHECKING:
    from stethos.monitor import Monitor
    from stethos.verify.requirements import SpecVerification

_SPECIFICATION_KINDS = (".stx", ".stxi", ".c2po", ".mltl", ".json")


def verify(
    subject: "System | Monitor | PathLike", **options: Any
) -> "Verification | SpecVerification | Any":
    """Check a model or a specification. This is what `stethos.verify(...)` calls.

    Args:
        subject: A model, a system that converts to one, a specification, or the file of any
            of them or of equations.
        options: Those of `verify_model` or of `verify_spec`. One of the other kind is an error.

    Returns:
        A verdict for each property.

    >>> from stethos import Monitor
    >>> verify(Monitor.from_text("INPUT x: float; SPEC odd: x > 5 && x < 3;")).exit_status
    1
    """
    is_named = isinstance(subject, str | os.PathLike)
    if isinstance(subject, System) or (is_named and extension(subject) not in _SPECIFICATION_KINDS):
        return verify_model(subject, **applicable(options, verify_model, "a model"))  # type: ignore[arg-type]
    from stethos.spec.imports import has_equations

    if has_equations(subject):  # their package stands above this one, as it also learns
        verify_equations = resolve_name("stethos.equations.analysis:verify_equations")
        return verify_equations(subject, **applicable(options, verify_equations, "equations"))
    from stethos.verify.requirements import verify_spec

    return verify_spec(subject, **applicable(options, verify_spec, "a specification"))


def verify_model(
    model: System | PathLike,
    *,
    properties: Iterable[PathLike] = (),
    standard: bool = False,
    engine: Literal["builtin", "nusmv"] = "builtin",
    top_events: Sequence[str] = (),
    goals: Sequence[str] = (),
    faults: bool = True,
    sensors: bool = False,
    detect: Sequence[str] = (),
    separate: Sequence[str] = (),
    places: Sequence[str] = (),
    tracking: bool = False,
    limit: int | None = None,
    history: int | None = None,
    budget: float | None = BUDGET,
    nodes: int = NODES,
    strict: bool = False,
    smv: PathLike | None = None,
    matrix: PathLike | None = None,
    fmea: PathLike | None = None,
    traces: PathLike | None = None,
) -> Verification:
    """Run a `Verifier` with a `Design`, whose arguments these are.

    `smv`, `matrix` and `fmea` name files to write, and `traces` a folder for counterexamples.
    """
    if not tracking:
        refuse_given({"limit": limit, "history": history}, f"a run without {option('tracking')}")
    if not (sensors or detect or separate):
        refuse_given({"places": places}, "a run that places no sensors")
    if not faults:
        refuse_given({"goals": goals, "matrix": matrix, "fmea": fmea}, "a run without faults")
    files = one_or_several(properties)
    verifier = Verifier(model, files, standard=standard, budget=budget, nodes=nodes)
    if smv:
        verifier.save_smv(smv)
    design = Design(
        sensors,
        one_or_several(detect),
        one_or_several(separate),
        one_or_several(places),
        tracking,
        LIMIT if limit is None else limit,
        HISTORY if history is None else history,
    )
    events, goals = one_or_several(top_events), one_or_several(goals)
    verification = verifier.run(
        engine, top_events=events, goals=goals, faults=faults, strict=strict, design=design
    )
    if matrix:
        result.save_table(result.signature_matrix(verifier.model, verification), matrix)
    if fmea:
        result.save_table(result.fmea(verifier.model, verification), fmea)
    if traces:
        verification.save_traces(verifier.model, traces)
    return verification
