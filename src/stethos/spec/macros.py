"""Users' functions. A call stands for the body, with the arguments in place of the parameters."""

from collections.abc import Callable, Collection, Iterator

from stethos.errors import InputError, suggest
from stethos.spec.calls import Call
from stethos.spec.scope import Macro, Scope, Value
from stethos.spec.syntax import MAX_TERMS, Node
from stethos.spec.terms import NUMERIC, Term, next_serial, reachable, rename_since

_BINDERS = ("quantifier", "comprehension")  # each has its variable as the second child
_TERMS = ("call", "name", "number", "arithmetic", "comparison", "logic", "temporal", "unary")


class _InBodyError(InputError):
    """An error whose cause already names its place in a function's body."""


def define_function(scope: Scope, declaration: Node, built_in: Collection[str]) -> None:
    """Declare a function. Its body keeps the meanings that names have here."""
    name, listed, body = declaration.children
    parameters = tuple(parameter.value for parameter in listed.children)
    if len(set(parameters)) < len(parameters):
        raise listed.error("two parameters have one name")
    earlier = scope.functions.get(name.value)
    if name.value in scope.structs or (earlier and earlier.body.source is name.source):
        raise name.error(f"{name.value!r} is already declared")
    nodes = list(_below(body))
    bound = {*parameters, *(node.children[1].value for node in nodes if node.kind in _BINDERS)}
    names = {
        node.value: scope.look_up(node)
        for node in nodes
        if node.kind == "name" and (node.value in scope.names or node.value not in bound)
    }
    functions = {}
    terms = sum(node.kind in _TERMS for node in nodes)
    for callee in (node.children[0] for node in nodes if node.kind == "call"):
        if callee.value == name.value:
            raise callee.error(f"{name.value} calls itself, and a function cannot be recursive")
        if callee.value in scope.functions:
            functions[callee.value] = scope.functions[callee.value]
            terms += functions[callee.value].terms
        elif not any(
            callee.value in names for names in (built_in, scope.structs, scope.python_blocks)
        ):
            hint = suggest(callee.value, [*built_in, *scope.functions])
            hint = hint or "; a function calls only those before it, so none is recursive"
            raise callee.error(f"unknown function {callee.value!r}{hint}")
    scope.functions[name.value] = Macro(name, parameters, body, names, functions, terms)


def expand(call: Call, macro: Macro, evaluate: Callable[[Scope, Node], Value]) -> Value:
    """A call's value. An error in the body names both the call and its own place."""
    scope = call.scope
    name = macro.name.value
    if len(call.values) != len(macro.parameters):
        usage = f"{name}({', '.join(macro.parameters)})"
        raise call.node.error(f"write {usage}, as it is defined at {macro.name.location}")
    if macro.terms > MAX_TERMS:
        scope.spend(call.node, macro.terms)
    outer = scope.names, scope.functions
    scope.names = macro.names | dict(zip(macro.parameters, call.values, strict=True))
    scope.functions = macro.functions
    scope.calls += 1
    serial = next_serial()
    try:
        value = evaluate(scope, macro.body)
    except _InBodyError as error:
        raise _InBodyError(error.cause, call.node.location) from None
    except InputError as error:
        cause = f"{error.cause} (in {name}, at {error.location})"
        raise _InBodyError(cause, call.node.location) from None
    finally:
        scope.names, scope.functions = outer
        scope.calls -= 1
    if isinstance(value, Term):
        arguments = (argument.text() for argument in call.node.children[1:])
        rename_since(serial, value, dict(zip(macro.parameters, arguments, strict=True)))
        is_one_piece = value.op == "atom" or (value.type in NUMERIC and not value.is_constant)
        if is_one_piece and value.serial > serial and any(map(_is_condition, call.values)):
            _name_by_call(value, call.text, serial)
    is_signal = isinstance(value, Term) and value.type in NUMERIC and not value.is_constant
    if isinstance(value, Term) and is_signal and not scope.calls:
        return scope.named(value, call.text)
    return value


def _is_condition(value: Value) -> bool:
    return isinstance(value, Term) and value.type == "bool"


def _name_by_call(test: Term, text: str, serial: int) -> None:
    """A function that times or counts a condition is one piece, whose workings have no names."""
    for term in reachable([test], since=serial):
        term.text = "" if term.type in NUMERIC else term.text
    test.text = text


def _below(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += node.children[::-1]
        yield node
