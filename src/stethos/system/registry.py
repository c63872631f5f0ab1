"""The resolver of systems and diagnosers: from what a user types to the thing itself.

Each entry is "module:function", so that an engine is imported only when it is used. The tables
name every engine, so the import contract lets no engine or data type import this module.
"""

import os
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, cast

from stethos._base.files import PathLike, extension, naming
from stethos.errors import InputError, Location, suggest
from stethos.system.diagnoser import Diagnoser
from stethos.system.system import ConvertsToModel, System

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINTS = "stethos.diagnosers"
MODELS = (".mpl", ".lisp", ".xmpl")
NETLISTS = (".bench", ".v", ".blif")

# An extension, or "/" for a folder, to a function from a path to a system.
READERS: dict[str, str] = {
    **dict.fromkeys([*NETLISTS, ".xml"], "stethos.circuit:Netlist.from_file"),
    **dict.fromkeys(MODELS, "stethos.model:Model.from_file"),
    **dict.fromkeys([".rules", ".txt", ".d3web", "/"], "stethos.rules:RuleBase.from_file"),
    **dict.fromkeys([".jar", ".zip"], "stethos.rules:RuleBase.from_file"),
    ".plant": "stethos.plant:Plant.from_file",
    **dict.fromkeys([".stx", ".stxi"], "stethos.diagnosis.detector:Detector.from_file"),
}

# A name, to a function without arguments that gives a system.
BUILT_IN: dict[str, str] = {
    "adapt-lite": "stethos.plant.plant:adapt_lite",
    "adapt": "stethos.plant.plant:adapt",
}

# A name, to a `DiagnoserFactory`. Other packages add theirs as entry points.
DIAGNOSERS: dict[str, str] = {
    "exact": "stethos.circuit.diagnosers:Exact",
    "stuck-at": "stethos.circuit.diagnosers:StuckAt",
    "cover": "stethos.circuit.diagnosers:Cover",
    "safari": "stethos.circuit.diagnosers:Safari",
    "hitting-sets": "stethos.circuit.diagnosers:HittingSets",
    "subset-minimal": "stethos.circuit.diagnosers:SubsetMinimal",
    "livingstone": "stethos.model.tracking:tracker_for",
    "residual": "stethos.plant.residual:ResidualDiagnoser",
    "rules": "stethos.diagnosis.competitors:rules",
    "change": "stethos.plant.competition.change:ChangeDetector",
    "statistical": "stethos.plant.competition.learned:StatisticalDiagnoser",
    "bayesian": "stethos.plant.competition.bayesian:BayesianDiagnoser",
    "consistency": "stethos.plant.competition.consistency:ConsistencyDiagnoser",
    "sparse": "stethos.plant.competition.sparse:SparseDiagnoser",
    "wizards": "stethos.plant.competition.consistency:StableStateDiagnoser",
    "hyde-s": "stethos.plant.competition.hybrid:HybridDiagnoser",
    "fact": "stethos.plant.competition.fact:ObserverDiagnoser",
    "goalart": "stethos.plant.competition.flow:FlowDiagnoser",
    "ngde": "stethos.diagnosis.competitors:ngde",
    "rodon": "stethos.diagnosis.competitors:rodon",
    "lydia": "stethos.diagnosis.competitors:lydia",
}

# The paper's names for the approaches that have another above.
DIAGNOSERS |= {
    "hyde": DIAGNOSERS["consistency"],
    "proadapt": DIAGNOSERS["bayesian"],
    "stanford": DIAGNOSERS["sparse"],
    "fault-buster": DIAGNOSERS["statistical"],
    "rulesrule": DIAGNOSERS["rules"],
    "racerx": DIAGNOSERS["change"],
}

# An extension, to a function from a path to a `DiagnoserFactory`.
DIAGNOSER_READERS = dict.fromkeys([".stx", ".stxi"], "stethos.diagnosis.health:from_file")


class DiagnoserFactory(Protocol):
    """A class or function that makes diagnosers."""

    def __call__(self, system: System, /, budget: float | None = None) -> Diagnoser:
        """A fresh diagnoser, or an `InputError` where it does not suit the system."""


def load_system(name: PathLike | System, folder: Path | None = None) -> System:
    """Find a system by what a user would type.

    Args:
        name: Its file, its built-in name, or "file.py:name" or "module:name" of a system or of a
            function that gives one. A system itself is returned as it is.
        folder: Where a Python file is looked for.

    Returns:
        The system.

    >>> load_system("adapt-lite").catalog.name
    'adapt-lite'
    """
    if not isinstance(name, str | os.PathLike):
        return name
    if str(name) in BUILT_IN:
        return cast(System, resolve_name(BUILT_IN[str(name)])())
    kind = "/" if os.path.isdir(name) else extension(name)
    if kind == ".stx" and resolve_name("stethos.spec.imports:has_equations")(name):
        return cast(System, resolve_name("stethos.equations.simulation:PhysicalSystem")(name))
    if kind in READERS:
        return cast(System, resolve_name(READERS[kind])(name))
    if _is_reference(str(name)):
        loaded = _load_reference(str(name), folder)
        system = loaded() if callable(loaded) else loaded
        if not isinstance(system, System):
            raise InputError(f"{str(name)!r} gives a {type(system).__name__}, which is no system")
        return system
    kinds = ", ".join(kind for kind in [*BUILT_IN, *READERS] if kind != "/")
    hint = suggest(str(name), BUILT_IN) or f"; use {kinds} or a rule base's folder"
    raise InputError(f"this is no built-in system or kind of model{hint}", Location(str(name)))


def load_model(name: PathLike | System) -> Any:
    """The `Model` of what `load_system` gives, for verification and recovery."""
    system = load_system(name)
    if isinstance(system, ConvertsToModel):
        return system.to_model()
    cause = "has no model of modes and constraints; give MPL, XMPL or a circuit"
    raise InputError(f"{system.catalog.name} {cause}")


def find_diagnoser(
    name: PathLike | Callable[..., Diagnoser], folder: Path | None = None
) -> DiagnoserFactory:
    """What makes a diagnoser, from its name, a specification, "file.py:name" or "module:name".

    A file is looked for in `folder`. A class or function is returned as it is.
    """
    if callable(name):
        return name
    name = str(name)
    if name == "default":
        return _default
    if name in DIAGNOSERS:
        return cast(DiagnoserFactory, resolve_name(DIAGNOSERS[name]))
    if extension(name) in DIAGNOSER_READERS:
        read = resolve_name(DIAGNOSER_READERS[extension(name)])
        return cast(DiagnoserFactory, read(str(folder / name) if folder else name))
    if _is_reference(name):
        factory = _load_reference(name, folder)
        if not callable(factory):
            raise InputError(f"{name!r} is no class or function that makes a diagnoser")
        return cast(DiagnoserFactory, factory)
    if name in _plugins().names:
        return cast(DiagnoserFactory, _plugins()[name].load())
    known = ["default", *diagnoser_names()]
    hint = suggest(name, known) or f"; there are {', '.join(known)}"
    raise InputError(f"unknown diagnoser {name!r}{hint}")


def make_diagnoser(
    name: PathLike | Callable[..., Diagnoser] | Diagnoser,
    system: System,
    budget: float | None = None,
) -> Diagnoser:
    """A diagnoser of this system, from all that `find_diagnoser` takes, or from itself."""
    if isinstance(name, Diagnoser) and not isinstance(name, type):
        return name
    factory = find_diagnoser(name)
    # A user's factory need not take a budget until one is given.
    return factory(system) if budget is None else factory(system, budget=budget)


def diagnoser_names() -> list[str]:
    """The names of the built-in diagnosers, and then of those that other packages add."""
    return [*DIAGNOSERS, *sorted(_plugins().names)]


def _default(system: System, /, budget: float | None = None) -> Diagnoser:
    return system.diagnoser(budget)


def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


def _is_reference(name: str) -> bool:
    return ":" in name or extension(name) == ".py"


def _load_reference(reference: str, folder: Path | None) -> Any:
    if extension(reference) == ".py":
        raise InputError(f"name the function too, as in {reference}:make")
    source, _, name = reference.rpartition(":")
    if extension(source) != ".py":
        try:
            return resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"cannot load {reference!r}: {error}") from error
    path = (folder or Path.cwd()) / source
    with naming(source):
        defined = _run_file(path, path.stat().st_mtime_ns)
    if name not in defined:
        raise InputError(f"there is no {name!r}{suggest(name, defined)}", Location(source))
    return defined[name]


@cache
def _run_file(path: Path, version: int) -> dict[str, Any]:
    """What a Python file defines. It runs once for each `version` of it."""
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"loading it raised {error!r}", Location(str(path))) from error
