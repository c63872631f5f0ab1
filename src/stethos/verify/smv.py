"""A model and its properties as SMV. Components that read alike share one module."""

import re
from collections.abc import Callable, Sequence

from stethos.model import And, Component, Constraint, Formula, Is, Model, Not, Or, Same
from stethos.model.formula import Implies, any_of
from stethos.verify.ctl import RECOVERABLE, AtMost, Temporal, operators
from stethos.verify.order import variable_order

# A model's names in SMV, and back. The model, its properties and traces all go through it.

QUIET = "no_new_fault"
_RESERVED = f"""MODULE DEFINE MDEFINE CONSTANTS VAR IVAR FROZENVAR INIT TRANS INVAR SPEC CTLSPEC
    LTLSPEC PSLSPEC COMPUTE NAME INVARSPEC FAIRNESS JUSTICE COMPASSION ISA ASSIGN CONSTRAINT
    SIMPWFF CTLWFF LTLWFF PSLWFF COMPWFF IN MIN MAX MIRROR PRED PREDICATES FUN READ WRITE
    CONSTARRAY ITYPE TRUE FALSE EX AX EF AF EG AG E F O G H X Y Z A U S V T BU EBF ABF EBG ABG
    process array of boolean integer real word word1 bool signed unsigned extend resize sizeof
    uwconst swconst case esac mod next init union in xor xnor self count abs max min toint floor
    running main typeof sin cos tan asin acos atan exp ln pow sqrt pi time clock continuous
    Word Integer Real Clock faults {QUIET}""".split()


class Namespace:
    """Gives each name an identifier that no other here has, and that is not `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.used = set(taken)

    def fresh(self, name: str) -> str:
        """A new identifier, as like the name as it can be."""
        base = re.sub(r"[^A-Za-z0-9_]", "_", name)
        base = base if base[:1].isalpha() else f"v_{base}"
        identifier = base
        number = 0
        while identifier in self.used:
            number += 1
            identifier = f"{base}_{number if number > 1 else ''}"
        self.used.add(identifier)
        return identifier


class Lexicon:
    """The SMV identifiers of a model's components, variables and values."""

    def __init__(self, model: Model) -> None:
        constants = Namespace(set(_RESERVED))
        every = dict.fromkeys(
            value for variable in model.variables.values() for value in variable.values
        )
        self.values = {value: constants.fresh(value) for value in every}
        # NuSMV refuses a variable that is named like any value.
        main = Namespace(constants.used)
        self.instances = {name: main.fresh(name) for name in model.components}
        self.scopes = {name: Namespace(constants.used) for name in model.components}
        self.modules = Namespace(set(_RESERVED))
        owners = {component.variable: name for name, component in model.components.items()}
        self.owner: dict[str, str | None] = {}
        self.local: dict[str, str] = {}
        for name in model.variables:
            prefixes = (name.rsplit(".", n)[0] for n in range(1, name.count(".") + 1))
            owner = owners.get(name) or next((p for p in prefixes if p in self.scopes), None)
            self.owner[name] = owner
            scope = main if owner is None else self.scopes[owner]
            self.local[name] = scope.fresh(name.removeprefix(f"{owner}."))
        self._variables = {self.variable(name): name for name in model.variables}
        self._values = {identifier: value for value, identifier in self.values.items()}

    def variable(self, name: str) -> str:
        """A variable's identifier, as seen from the main module."""
        owner = self.owner[name]
        return self.local[name] if owner is None else f"{self.instances[owner]}.{self.local[name]}"

    def back(self, variable: str, value: str) -> tuple[str, str] | None:
        """A line of a trace in the model's names, unless it is of SMV's own helpers."""
        if variable in self._variables and value in self._values:
            return self._variables[variable], self._values[value]
        return None


# A model and its properties as SMV. Components that read alike share one module.

Naming = Callable[[str], str]


class Translation:
    """NuSMV answers in an order of its own. With `numbered`, each answer shows its position."""

    def __init__(
        self, model: Model, specifications: Sequence[tuple[str, Formula]], numbered: bool = False
    ) -> None:
        self._numbered = numbered
        self.model = model
        self.lexicon = Lexicon(model)
        self._needs_quiet = any(
            RECOVERABLE in operators(specification) for _, specification in specifications
        )
        self._variables: dict[str | None, list[str]] = {}
        for name, owner in self.lexicon.owner.items():
            self._variables.setdefault(owner, []).append(name)
        self._constraints: dict[str | None, list[Constraint]] = {}
        for constraint in model.constraints:
            is_own = constraint.owner in model.components
            self._constraints.setdefault(constraint.owner if is_own else None, []).append(
                constraint
            )
        self.text = self._program(specifications)

    def order(self) -> str:
        """The built-in checker's order of variables, as NuSMV's -i option reads it."""
        classes: dict[str, list[str]] = {name: [] for name in variable_order(self.model)}
        for name, kept in self.model.representative.items():
            if len(self.model.variables[name].values) > 1:
                classes[kept].append(self.lexicon.variable(name))
        lines = [QUIET] if self._needs_quiet else []
        lines += [name for members in classes.values() for name in members]
        return "".join(f"{line}\n" for line in lines)

    def _program(self, specifications: Sequence[tuple[str, Formula]]) -> str:
        lexicon = self.lexicon
        modules: dict[tuple[str, str], str] = {}
        main = ["MODULE main", "VAR"]
        if self._needs_quiet:
            main.append(f"  {QUIET} : boolean; -- can be TRUE only after a step without a fault")
        for name, component in self.model.components.items():
            body, arguments = self._module(component)
            if (component.type, body) not in modules:
                modules[component.type, body] = lexicon.modules.fresh(component.type)
            instance = lexicon.instances[name]
            note = f" -- {_comment(name)}" if instance != name else ""
            main.append(f"  {instance} : {modules[component.type, body]}{arguments};{note}")
        main += self._declarations(None) + self._invariants(None, lexicon.variable)
        for number, (name, formula) in enumerate(specifications):
            text = self._text(formula, lexicon.variable)
            if self._numbered:
                main.append(f"DEFINE check${number} := TRUE;")
                text = f"check${number} -> ({text})"
            main += ["", f"-- {_comment(name)}", f"SPEC {text}"]
        texts = [f"MODULE {name}{body}" for (_, body), name in modules.items()]
        title = f"-- {_comment(self.model.name)}, translated by Stethos"
        return "\n\n".join([title, *texts, "\n".join(main)]) + "\n"

    def _declarations(self, owner: str | None) -> list[str]:
        return [
            f"  {self.lexicon.local[name]} : {self._set(self.model.variables[name].values)};"
            for name in self._variables.get(owner, [])
        ]

    def _invariants(self, owner: str | None, naming: Naming) -> list[str]:
        return [f"INVAR {self._text(c.formula, naming)}" for c in self._constraints.get(owner, [])]

    def _set(self, values: Sequence[str]) -> str:
        return f"{{{', '.join(self.lexicon.values[value] for value in values)}}}"

    def _module(self, component: Component) -> tuple[str, str]:
        """What follows the module's name, and the arguments of this instance."""
        lexicon = self.lexicon
        parameters = dict[str, str]()

        def naming(name: str) -> str:
            if lexicon.owner[name] == component.name:
                return lexicon.local[name]
            outside = lexicon.variable(name)
            if outside not in parameters:
                parameters[outside] = lexicon.scopes[component.name].fresh(lexicon.local[name])
            return parameters[outside]

        mode = naming(component.variable)
        falls = ""
        lines = ["VAR", *self._declarations(component.name)]
        if component.faults:
            lines.append(f"DEFINE faults := {self._set([*component.faults])};")
            falls = f" | next({mode}) in faults"
            if self._needs_quiet:
                parameters[QUIET] = QUIET
                falls = f" | (next({mode}) in faults & !next({QUIET}))"
        starts = any_of([Is(component.variable, mode) for mode in component.initial_modes])
        lines += [f"INIT {self._text(starts, naming)}", *self._invariants(component.name, naming)]
        for source in component.modes if len(component.modes) > 1 else ():
            here = Is(component.variable, source)
            leaving = [
                (transition.guard, transition.target) for transition in component.leaving(source)
            ]
            none = [~guard for guard, _ in leaving]
            otherwise = component.modes[source].otherwise or source
            cases = [([guard], target) for guard, target in leaving] + [(none, otherwise)]
            for guards, target in cases:
                when = self._text(And((here, *guards)), naming)
                lines.append(f"TRANS {when} -> next({mode}) = {lexicon.values[target]}{falls}")
        formal, actual = (
            f"({', '.join(names)})" if names else ""
            for names in ([*parameters.values()], parameters)
        )
        return "\n".join([formal, *lines]), actual

    def _text(self, formula: Formula, naming: Naming) -> str:
        def inner(part: Formula) -> str:
            is_single = isinstance(part, And | Or) and len(part.operands) < 2
            if is_single and isinstance(part, And | Or) and part.operands:
                return inner(part.operands[0])
            core = part.operand if isinstance(part, Not) else part
            text = self._text(part, naming)
            return text if is_single or isinstance(core, Is | Same) else f"({text})"

        match formula:
            case Is(variable, value):
                return f"{naming(variable)} = {self.lexicon.values[value]}"
            case Same(left, right):
                return f"{naming(left)} = {naming(right)}"
            case Not(Is() | Same() as operand):
                return self._text(operand, naming).replace(" = ", " != ")
            case Not(operand):
                return f"!({self._text(operand, naming)})"
            case And(operands):
                return " & ".join(map(inner, operands)) or "TRUE"
            case Implies((premise, conclusion)):
                return f"{inner(~premise)} -> {inner(conclusion)}"
            case Or(operands):
                return " | ".join(map(inner, operands)) or "FALSE"
            case AtMost(_, terms, bound):
                summed = " + ".join(f"case {inner(f)} : {n}; TRUE : 0; esac" for f, n in terms)
                return f"{summed or 0} <= {bound}"
        assert isinstance(formula, Temporal)
        first, last = (f"({self._text(formula.operands[i], naming)})" for i in (0, -1))
        if formula.op == RECOVERABLE:
            return f"{last} | EX E [{QUIET} U ({QUIET} & {last})]"
        return (
            f"{formula.op[0]} [{first} U {last}]"
            if formula.op[1] == "U"
            else f"{formula.op} {last}"
        )


def _comment(text: str) -> str:
    return " ".join(text.encode("ascii", "replace").decode().split())
