"""A file's equations, as SymPy expressions that are built from its syntax tree."""

import math
import operator
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy

from stethos._base.files import PathLike, read_text
from stethos.equations.algebra import FUNCTIONS, TESTS, Expr, call, called, compiled
from stethos.errors import suggest
from stethos.spec.expressions import ungrouped
from stethos.spec.imports import SpecFile, load
from stethos.spec.parse import MAX_BYTES
from stethos.spec.scope import seconds
from stethos.spec.syntax import Node, Source, unquoted
from stethos.system.labels import UNKNOWN, fault_named

MAX_EQUATIONS = 500
MAX_TERMS = 50_000
MAX_DEPTH = 60

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ARITHMETIC["pow"] = operator.pow


class Equation(NamedTuple):
    """A `balance` that is zero wherever the condition holds."""

    name: str  # empty for one that only links a derivative or a fault to its uses
    balance: Expr
    node: Node
    condition: Expr | None = None
    derivative: Expr | None = None  # where it says only that this variable is der(something)
    left: Expr | None = None  # that side, as it was written

    @property
    def differentiated(self) -> Expr:
        """What its `derivative` is the derivative of."""
        return (self.derivative - self.balance).args[0]


class Equations:
    """What a file and its imports declare. The order of the declarations does not matter."""

    def __init__(self, path: PathLike) -> None:
        self.file = str(path)
        module = load(Source(self.file, read_text(path, MAX_BYTES)), "stx")
        rate = module.statement("rate")
        self.period: Fraction | None = seconds(rate.value) if rate else None
        if rate and not self.period:
            raise rate.error(f"{rate.value} is not a possible rate")
        self.inputs: dict[Expr, Node] = {}  # to its declaration
        self.unknowns: dict[Expr, Node] = {}  # to its name
        self.faults: dict[Expr, Node] = {}
        self.equations: list[Equation] = []
        self._declared: dict[str, Node] = {}
        self._bodies: dict[str, Node] = {}
        self._functions: dict[str, Node] = {}
        self._derivatives: dict[Expr, Expr] = {}
        self._terms = self._depth = 0
        declarations = list(_flattened(module))
        for node in declarations:
            self._declare(node)
        self.parameters = {
            sympy.Symbol(node.children[0].value): self.number(node.children[1])
            for node in declarations
            if node.kind == "parameter"
        }
        self.simulated = [node for node in declarations if node.kind == "simulated"]
        self.has_requirements = module.has("requirement")
        for node in declarations:
            if node.kind == "equation":
                self._equation(node)
        self._check_uses()
        self.variables: list[Expr] = [*self.unknowns, *self._derivatives.values()]
        self.fault_equations = {fault: self._equation_of(fault) for fault in self.faults}

    @property
    def sensed(self) -> set[Expr]:
        """The inputs that stand alone on a side of an equation, as a sensor's reading does."""
        rows = (row for equation in self.equations for row in equation.node.children)
        sides = {side.text() for row in rows for side in row.children}
        return {symbol for symbol in self.inputs if symbol.name in sides}

    def constant(self, name: str) -> float | None:
        """The value of a definition, if there is one of this name."""
        return self.number(self._bodies[name]) if name in self._bodies else None

    def number(self, node: Node) -> float:
        """The value of an expression that must be constant."""
        expression = self._value(node, {})
        with np.errstate(all="ignore"):
            value = math.nan if expression.free_symbols else float(compiled(expression, {})({}))
        if not math.isfinite(value):
            raise node.error(f"{node.text()} must be a constant number")
        return value

    def _declare(self, node: Node) -> None:
        if node.kind == "function":
            self._functions[node.children[0].value] = node
        if node.kind not in ("input", "unknowns", "faults", "define", "parameter"):
            return
        for name in node.children[0].children or node.children[:1]:
            if earlier := self._declared.get(name.value):
                raise name.error(f"{name.value!r} is already declared at {earlier.location}")
            self._declared[name.value] = name
            symbol = sympy.Symbol(name.value)
            if node.kind == "input":
                self.inputs[symbol] = node
            elif node.kind == "unknowns":
                self.unknowns[symbol] = name
            elif node.kind == "define":
                self._bodies[name.value] = node.children[1]
            elif node.kind == "faults":
                if fault_named(name.value) in (None, UNKNOWN):
                    raise name.error(f"{name.value!r} is one of a detector's own answers")
                self.faults[symbol] = name

    def _equation(self, node: Node) -> None:
        *label, first, second = node.children
        condition, equality = (first, second) if second else (None, ungrouped(first))
        if not condition and _operators(equality) == ["->"]:
            condition, _, equality = equality.children
        equality = ungrouped(equality)
        if _operators(equality) != ["=="]:
            self._value(equality, {})  # which may have a more exact complaint
            raise node.error("write an equation as a == b, or as condition -> a == b")
        name = unquoted(label[0].children[1]) if label else equality.text(limit=40)
        if label and any(equation.name == name for equation in self.equations):
            raise node.error(f"there is already an equation named {name!r}")
        left, right = (self._numeric(side, {}) for side in equality.children[::2])
        holds = self._condition(condition, {}) if condition else None
        self.equations.append(Equation(name, left - right, node, holds, left=left))
        if len(self.equations) > MAX_EQUATIONS:
            raise node.error(f"there are over {MAX_EQUATIONS} equations, which is the limit")

    def _check_uses(self) -> None:
        used = set().union(*(equation.balance.free_symbols for equation in self.equations))
        for symbol, name in self.unknowns.items():
            if symbol not in used:
                raise name.error(f"no equation determines the unknown {name.value!r}")

    def _equation_of(self, fault: Expr) -> int | None:
        """The one equation that a fault breaks. A fault in several gets one of its own."""
        places = [at for at, equation in enumerate(self.equations) if equation.balance.has(fault)]
        if len(places) < 2:
            return places[0] if places else None
        variable = sympy.Symbol(f"the size of {fault}")
        self.variables.append(variable)
        for at in places:
            balance = self.equations[at].balance.xreplace({fault: variable})
            self.equations[at] = self.equations[at]._replace(balance=balance)
        self.equations.append(Equation("", variable - fault, self.faults[fault]))
        return len(self.equations) - 1

    def _numeric(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        value = self._value(node, arguments)
        if called(value) in TESTS:
            raise node.error(f"{node.text()} is a condition; as a number, write if(it, 1, 0)")
        return value

    def _condition(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        value = self._value(node, arguments)
        if called(value) not in TESTS:
            raise node.error(f"{node.text()} is a number, and a condition is needed")
        return value

    def _value(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        self._terms += 1
        self._depth += 1
        if self._terms > MAX_TERMS:
            raise node.error(f"the equations expand past the limit of {MAX_TERMS:,} terms")
        if self._depth > MAX_DEPTH:
            raise node.error(f"this is defined by itself, or nested over {MAX_DEPTH} deep")
        value = self._built(ungrouped(node), arguments)
        self._depth -= 1
        return value

    def _built(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        operators, operands = _operators(node), node.children[::2]
        if node.kind == "number" and "x" not in node.value.lower():
            return _finite(node, sympy.Float(float(node.value)))
        if node.kind == "duration" and (length := seconds(node.value)) is not None:
            return sympy.Float(float(length))
        if node.kind == "name":
            return self._named(node, arguments)
        if node.kind == "call":
            return self._call(node, arguments)
        if node.kind == "unary" and (sign := node.children[0].value) in ("-", "+", "!"):
            if sign == "!":
                return call("!", self._condition(node.children[1], arguments))
            return (-1 if sign == "-" else 1) * self._numeric(node.children[1], arguments)
        if node.kind == "arithmetic" and set(operators) <= _ARITHMETIC.keys():
            value, *others = (self._numeric(operand, arguments) for operand in operands)
            for sign, other in zip(operators, others, strict=True):
                if sign == "/" and other.is_zero:
                    raise node.error(f"{node.text()} divides by zero")
                exact = sympy.Integer(2) if sign == "pow" and (other - 2).is_zero else other
                value = _finite(node, _ARITHMETIC[sign](value, exact))
            return value
        if node.kind == "comparison":
            sides = pairwise(self._numeric(operand, arguments) for operand in operands)
            tests = (call(sign, *pair) for sign, pair in zip(operators, sides, strict=True))
            return reduce(lambda a, b: call("&&", a, b), tests)
        if node.kind == "logic" and operators[0] in TESTS:
            tests = (self._condition(operand, arguments) for operand in operands)
            return reduce(lambda a, b: call(operators[0], a, b), tests)
        hint = "; write a power as (x pow 2)" if "^" in operators else ""
        raise node.error(f"{node.text()} cannot stand in an equation{hint}")

    def _named(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        name = node.value
        if name in arguments:
            return arguments[name]
        if name in self._bodies:
            return self._value(self._bodies[name], {})
        if name == "pi" and name not in self._declared:
            return sympy.Float(math.pi)
        if name not in self._declared:
            raise node.error(f"unknown name {name!r}{suggest(name, self._declared)}")
        symbol = sympy.Symbol(name)
        kind = self.inputs[symbol].children[1].value if symbol in self.inputs else "float"
        if kind not in ("float", "int", "bool"):
            raise node.error(f"{name} must be a float, an int or a bool to stand in an equation")
        return call(">", symbol, sympy.Float(0.5)) if kind == "bool" else symbol

    def _call(self, node: Node, arguments: Mapping[str, Expr]) -> Expr:
        name, given = node.children[0].value, node.children[1:]
        if name in self._functions:
            _, names, body = self._functions[name].children
            if len(given) != len(names.children):
                raise node.error(f"write {name}({names.text()})")
            pairs = zip(names.children, given, strict=True)
            return self._value(body, {key.value: self._value(x, arguments) for key, x in pairs})
        if name != "der" and name not in FUNCTIONS:
            known = ["der", *FUNCTIONS]
            hint = suggest(name, [*known, *self._functions]) or f"; there are {', '.join(known)}"
            raise node.error(f"an equation has no function {name!r}{hint}")
        values = [
            (self._condition if (name, at) == ("if", 0) else self._numeric)(part, arguments)
            for at, part in enumerate(given)
        ]
        if name in ("min", "max") and len(values) > 2:
            return reduce(lambda a, b: call(name, a, b), values)
        count = 1 if name == "der" else FUNCTIONS[name][0]
        if len(values) != count:
            raise node.error(f"{name} takes {count} here, and not {len(values)} arguments")
        return self._derivative(node, values[0]) if name == "der" else call(name, *values)

    def _derivative(self, node: Node, of: Expr) -> Expr:
        """A derivative is a variable of its own, which one more equation ties to its source."""
        if of not in self._derivatives:
            variable = self._derivatives[of] = sympy.Symbol(f"der({of})")
            self.equations.append(Equation("", variable - call("der", of), node, None, variable))
        return self._derivatives[of]


def _flattened(module: SpecFile) -> Iterator[Node]:
    """Its declarations, with those of each import in its place."""
    for node in module.declarations:
        if node.kind == "import" and node.children[1:]:
            cause = "equations are imported as they are, so leave out `with` and `without`"
            raise node.error(cause)
        yield from _flattened(module.imports[node]) if node in module.imports else [node]


def _operators(node: Node) -> list[str]:
    return [child.value for child in node.children if child.kind == "infix"]


def _finite(node: Node, value: Expr) -> Expr:
    if value.is_number and not (value.is_Number and math.isfinite(value)):
        raise node.error(f"{node.text()} is no finite number")
    return value
