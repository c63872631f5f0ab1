"""`Model`, which joins a model's structure to its readers and engines.

Each is imported when it is first used, so that a command loads only what it runs.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING

from stethos._base.files import PathLike, extension
from stethos.errors import InputError, Location
from stethos.model.builder import StructureBuilder
from stethos.model.formats.lisp import FormList
from stethos.model.formula import Formula
from stethos.model.structure import Structure
from stethos.system import Diagnoser, Scenario

if TYPE_CHECKING:
    from stethos.model.encoding import Encoding
    from stethos.trace import ReadOptions


class Model(Structure):
    """Components with modes, constraints and transitions, over finite variables.

    Read one with `from_file` or `from_text`, or put one together with a `ModelBuilder`.
    """

    @classmethod
    def _of(cls, structure: Structure) -> "Model":
        return cls(*(getattr(structure, field.name) for field in fields(structure)))

    @classmethod
    def from_file(cls, path: PathLike) -> "Model":
        """MPL (.mpl, .lisp), or XMPL (.xmpl) with the .hrn and .ini files of the same name."""
        if extension(path) in (".mpl", ".lisp"):
            from stethos.model.formats.mpl import read_mpl

            return cls._of(read_mpl(path))
        if extension(path) == ".xmpl":
            from stethos.model.formats.xmpl import read_xmpl

            return cls._of(read_xmpl(path))
        raise InputError("a model's name ends in .mpl, .lisp or .xmpl", Location(str(path)))

    @classmethod
    def from_text(cls, mpl: str) -> "Model":
        """A model from MPL text."""
        from stethos.model.formats.mpl import parse_mpl

        return cls._of(parse_mpl(mpl, "<text>"))

    def formula(self, text: str) -> Formula:
        """`variable=value`, `variable!=value`, or a formula in MPL."""
        from stethos.model.formats.mpl_formula import parse_condition

        return parse_condition(self, text)

    @property
    def encoding(self) -> "Encoding":
        """One state of it, as clauses."""
        from stethos.model.encoding import Encoding

        return self.derived(Encoding)

    def scenarios(self, count: int, seed: int, *, steps: int = 20) -> Iterator[Scenario]:
        """Runs under random commands. About three in four have a fault, and some of those two."""
        from stethos.model.simulate import Simulator

        simulator = Simulator(self)
        return (simulator.scenario(f"{self.name}-{i + 1}", seed, steps) for i in range(count))

    def read_scenario(self, path: PathLike, reading: "ReadOptions | None" = None) -> Scenario:
        """A Livingstone script (.scr), a DXF scenario (.scn), or a table."""
        from stethos.model.scenarios import read_scenario

        return read_scenario(self, path, reading)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh tracker of exact readings, such as `scenarios` gives, unless after `for_run`."""
        from stethos.model.tracking import tracker_for

        return tracker_for(self, budget)

    def to_model(self) -> "Model":
        """Itself, so that a model is a `ConvertsToModel` like any other."""
        return self


class ModelBuilder(StructureBuilder):
    """A model that is being put together. `build` checks it and gives the `Model`.

    >>> rig = ModelBuilder("rig")
    >>> command = rig.command("valve.cmd", ["open", "none"])
    >>> flow = rig.observable("valve.flow", ["off", "on"])
    >>> valve = rig.component("valve", initial="closed")
    >>> valve.mode("closed", flow.eq("off"))
    >>> valve.mode("open", flow.eq("on"))
    >>> valve.fault("stuck", flow.eq("off"), probability=0.001)
    >>> valve.transition("closed", "open", when=command.eq("open"))
    >>> rig.build().catalog.fault_modes
    {'valve': ('stuck',)}
    """

    def build(self, declarations: Iterable[FormList] = ()) -> Model:
        """The finished model, or an `InputError` for the first name that does not fit."""
        return Model._of(super().build(declarations))
