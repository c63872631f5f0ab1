"""Checks an expression and gives its value. `syntax.MAX_NESTING` bounds the recursion."""

import math
import re
from collections.abc import Callable

from stethos.errors import suggest
from stethos.runtime.program import UNBOUNDED, Input
from stethos.spec import arrays, events, macros, measures, operators
from stethos.spec.calls import Call
from stethos.spec.functions import FUNCTIONS
from stethos.spec.scope import (
    STEPS,
    Keyed,
    Member,
    Scope,
    Struct,
    Unlimited,
    Value,
    describe,
    seconds,
)
from stethos.spec.syntax import Node, unquoted
from stethos.spec.terms import (
    NUMERIC,
    Term,
    compute,
    constant,
    logic,
    next_serial,
    rename_since,
    truth,
)

MAX_INT = 2**53 - 1

_CONNECTIVES = {"&&": "and", "||": "or", "->": "implies", "<->": "iff", "xor": "xor"}


def evaluate(scope: Scope, node: Node) -> Value:
    scope.spend(node)
    node = ungrouped(node)
    with scope.nested(node):
        return _RULES[node.kind](scope, node)


def ungrouped(node: Node) -> Node:
    return node.children[0] if node.kind == "group" else node


def condition(scope: Scope, node: Node) -> Term:
    return scope.condition(node, evaluate(scope, node))


def _number(scope: Scope, node: Node) -> Term:
    text = node.value.lower()
    if not (text.isdigit() or "x" in text):
        return constant(float(text))
    value = int(text, 16 if "x" in text else 10) if len(text) < 40 else math.inf
    if value > MAX_INT:
        raise node.error(f"an int must be below 2^53; write a float such as {value:.3g}")
    return constant(value, "int")


def _duration(scope: Scope, node: Node) -> Term:
    if steps := re.fullmatch(r"([0-9]{1,10}) ?steps?", node.value):
        return constant(int(steps[1]), "int", STEPS)
    if node.kind == "frequency":
        amount, kilo = re.split(r" ?(k?)hz", node.value.lower())[:2]
        return constant(float(amount) * (1000 if kilo else 1))
    length = seconds(node.value)
    if length is None:
        raise node.error(f"{node.text()} is out of range")
    return constant(length, "duration")


def _python_block(call: Call) -> Term:
    name, terms = call.node.children[0].value, call.numbers()
    signals = [term for term in terms if term.constant is None]
    names = tuple(term.value.name for term in signals if isinstance(term.value, Input))
    if not signals or len(names) < len(signals):
        raise call.node.error(f"{name} runs before the program, so it takes inputs and constants")
    constants = tuple(float(term.constant) for term in terms if term.constant is not None)
    label = f"{name}({', '.join(map(str, names + constants))})"
    signal = Input(label, "float", (), call.scope.line_of(call.node), 0, role="block", block=name)
    signal = signal._replace(arguments=names, constants=constants)
    return Term("INPUT", "float", *signals, value=signal, text=call.text)


def _window(scope: Scope, op: Node) -> tuple[int, int]:
    limit = UNBOUNDED if op.value in ("H", "O", "S", "T") else scope.mission
    if not op.children:
        return 0, limit
    interval = op.children[0]
    *lower, upper = (bound for bound in interval.children if bound)
    # Rounding inwards keeps exactly the steps that lie in the interval.
    low = math.ceil(scope.steps(lower[0], evaluate(scope, lower[0]))) if lower else 0
    value = evaluate(scope, upper)
    high = limit if isinstance(value, Unlimited) else math.floor(scope.steps(upper, value))
    if low > high and scope.needs_rate:
        return low, low
    if low > high:
        raise interval.error(f"the interval {interval.text()} holds no step")
    return low, high


def _temporal(scope: Scope, op: Node, operands: list[Term], text: str) -> Term:
    low, high = _window(scope, op)
    # With a rate a step may hold many samples, and a window of one step covers them all.
    is_whole_step = op.value in ("O", "H", "S", "T") and 0 < low == high and scope.period
    value = "whole step" if is_whole_step else None
    return Term(op.value, "bool", *operands, value=value, window=(low, high), text=text)


def _unary(scope: Scope, node: Node) -> Term:
    op, operand = node.children
    value = evaluate(scope, operand)
    if op.value == "!":
        return logic("not", scope.condition(operand, value), text=node.text())
    if op.value.isalpha():
        body = scope.condition(operand, value)
        if operand.kind == "arithmetic":
            scope.warn(op, f"{op.value} takes in all of {operand.text()}; add brackets to say so")
        if op.value in ("X", "Y"):
            return (events.after if op.value == "X" else events.before)(body, text=node.text())
        return _temporal(scope, op, [body], node.text())
    x = scope.number(operand, value)
    if op.value == "~":
        if x.type != "int":
            raise op.error(f"~ cannot take {describe(x)}")
        return compute("BIT_XOR", "int", x, constant(-1, "int"))
    if op.value == "+":
        return x
    return compute("NEG", x.type, x) if x.constant is None else constant(-x.constant, x.type)


def _logic(scope: Scope, node: Node) -> Term:
    operands, ops = node.children[::2], node.children[1::2]
    terms = [scope.condition(operand, evaluate(scope, operand)) for operand in operands]
    if ops[0].value in ("&&", "||"):
        return logic(_CONNECTIVES[ops[0].value], *terms, text=node.text())
    if len(ops) > 1 and any(op.value == "->" for op in ops):
        scope.warn(ops[1], "a -> b -> c means (a -> b) -> c; add brackets to say which you mean")
    result = terms[0]
    for op, operand, term in zip(ops, operands[1:], terms[1:], strict=True):
        if node.kind == "temporal":
            result = _temporal(scope, op, [result, term], node.text(operand))
        else:
            result = logic(
                _CONNECTIVES.get(op.value, op.value), result, term, text=node.text(operand)
            )
    return result


def _arithmetic(scope: Scope, node: Node) -> Term:
    first = node.children[0]
    result = scope.term(first, evaluate(scope, first))
    for op, operand in zip(node.children[1::2], node.children[2::2], strict=True):
        term = scope.term(operand, evaluate(scope, operand))
        result = operators.arithmetic(scope, op, result, term, node.text(operand))
    return result


def _comparison(scope: Scope, node: Node) -> Term:
    operands, ops = node.children[::2], node.children[1::2]
    values = [evaluate(scope, operand) for operand in operands]
    # Between conditions, a == b == c is R2U2's (a == b) == c and no chain.
    folds = isinstance(values[0], Term) and values[0].type == "bool"
    links: list[Term] = []
    for i, op in enumerate(ops):
        left = links.pop() if folds and links else values[i]
        text = (node if folds else operands[i]).text(operands[i + 1])
        links.append(operators.comparison(scope, op, left, values[i + 1], text))
    return links[0] if len(links) == 1 else logic("and", *links, text=node.text())


def array(scope: Scope, node: Node) -> list[Value]:
    """The items of an expression that must be an array."""
    value = evaluate(scope, node)
    if not isinstance(value, list):
        raise node.error(f"{node.text()} is {describe(value)}, where an array is needed")
    return value


def _index(scope: Scope, node: Node) -> Value:
    items = array(scope, node.children[0])
    given = [(child, evaluate(scope, child)) for child in node.children[1:] if child]
    if isinstance(items, Keyed):
        return arrays.by_key(node, items, [value for _, value in given])
    index = given[0][1]
    if (
        len(given) == 1
        and isinstance(index, Term)
        and index.type == "int"
        and not index.is_constant
    ):
        return arrays.picked(scope, node, items, index)
    bounds = [scope.integer(*bound) for bound in given]
    if not 0 <= bounds[0] <= bounds[-1] < len(items):
        raise node.error(f"{node.text()} is outside an array of {len(items)} items")
    return items[bounds[0]] if len(bounds) == 1 else arrays.sliced(items, *bounds)


def _for_each(scope: Scope, variable: Node, items: list[Value], body: Node) -> list[Value]:
    values = []
    for item in items:
        serial = next_serial()
        with scope.bound(variable.value, item):
            values.append(value := evaluate(scope, body))
        if isinstance(value, Term) and isinstance(item, Term):
            name = str(item.constant) if item.type == "int" and item.is_constant else item.text
            rename_since(serial, value, {variable.value: name} if name else {})
    return values


def _comprehension(scope: Scope, node: Node) -> list[Value]:
    body, variable, over = node.children
    items = array(scope, over)
    return arrays.like(items, _for_each(scope, variable, items, body))


def _field(scope: Scope, node: Node) -> Value:
    owner, name = node.children
    struct = evaluate(scope, owner)
    if not isinstance(struct, Struct):
        raise name.error(f"{owner.text()} is {describe(struct)}, which has no fields")
    field = unquoted(name)
    if field not in struct.fields:
        hint = suggest(field, struct.fields) or f"; it has {', '.join(struct.fields)}"
        raise name.error(f"{struct.name} has no field {field!r}{hint}")
    return struct.fields[field]


def _quantifier(scope: Scope, node: Node) -> Term:
    quantity, variable, over, amount, body = node.children
    if bool(amount) == (quantity.value in ("foreach", "forsome")):
        usage = "(x: array)" if amount else "(x: array, n)"
        raise node.error(f"write {quantity.value}{usage}(condition)")
    items = array(scope, over)
    conditions = [scope.condition(body, inner) for inner in _for_each(scope, variable, items, body)]
    if not amount:
        op = "and" if quantity.value == "foreach" else "or"
        return arrays.quantified(scope, items, op, conditions, node.text())
    n = scope.number(amount, evaluate(scope, amount))
    if n.type != "int" or (n.constant is not None and math.isnan(n.constant)):
        raise amount.error(f"{amount.text()} must be a whole number")
    conditions = arrays.present(items, conditions, otherwise=False)
    return arrays.over(scope, items, operators.counted(scope, quantity, conditions, n, node.text()))


def _call(scope: Scope, node: Node) -> Value:
    name, *arguments = node.children
    values = [evaluate(scope, argument) for argument in arguments]
    if name.value in scope.structs:
        fields = scope.structs[name.value]
        if len(values) != len(fields):
            raise node.error(f"write {name.value}({', '.join(fields)})")
        pairs = zip(fields.items(), arguments, values, strict=True)
        return Struct(name.value, {k: _as_type(scope, a, v, type) for (k, type), a, v in pairs})
    call = Call(scope, node, values)
    if name.value in scope.functions:
        return macros.expand(call, scope.functions[name.value], evaluate)
    if name.value in scope.python_blocks and values:
        return _python_block(call)
    if scope.is_measuring and measures.is_whole_run(name.value, call):
        function = measures.FUNCTIONS[name.value]
    elif name.value in FUNCTIONS:
        function = FUNCTIONS[name.value]
    elif name.value in measures.FUNCTIONS:
        usage = measures.FUNCTIONS[name.value].usage
        raise name.error(f"{name.value} is of a whole run, so write it under MEASURE, as {usage}")
    else:
        hint = suggest(name.value, [*FUNCTIONS, *scope.structs, *scope.functions])
        raise name.error(f"unknown function {name.value!r}{hint}")
    if not function.least <= len(values) <= function.most:
        raise node.error(f"write {function.usage}")
    return function.build(call)


def _as_type(scope: Scope, node: Node, value: Value, type: Node) -> Value:
    if type.kind == "array_type":
        element, *size = (child for child in type.children if child)
        if isinstance(value, list):
            scope.spend(node, len(value))
            if not size or scope.integer(size[0], evaluate(scope, size[0])) == len(value):
                return [_as_type(scope, node, item, element) for item in value]
    elif isinstance(value, Struct) and value.name == type.value:
        return value
    elif isinstance(value, Term | Member):
        term = scope.term(node, value, enum=type.value)
        if term.type == ("int" if type.value in scope.enums else type.value):
            return term
        if type.value == "float" and term.type in NUMERIC:
            return compute("ADD", "float", term, constant(0.0))
    raise node.error(f"{node.text()} does not fit a field of type {type.text()}")


_RULES: dict[str, Callable[[Scope, Node], Value]] = {
    "number": _number,
    "duration": _duration,
    "frequency": _duration,
    "negative": lambda scope, node: compute("NEG", "float", _number(scope, node.children[0])),
    "string": lambda scope, node: constant(unquoted(node), "string"),
    "truth": lambda scope, node: truth(node.value == "true"),
    "name": Scope.look_up,
    "atom": Scope.look_up,
    "array": lambda scope, node: [evaluate(scope, item) for item in node.children],
    "comprehension": _comprehension,
    "unary": _unary,
    "logic": _logic,
    "temporal": _logic,
    "arithmetic": _arithmetic,
    "comparison": _comparison,
    "index": _index,
    "field": _field,
    "quantifier": _quantifier,
    "call": _call,
}
