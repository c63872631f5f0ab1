"""Lisp text as nested forms with their lines. Nothing is ever evaluated."""

import re
from collections.abc import Iterable, Mapping

from stethos.errors import InputError, Location, suggest

MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<skip>\s+|;[^\n]*|\#'|,@|['`,]|\#(?=\())|(?P<comment>\#\|)|(?P<open>\()|(?P<close>\))
    |(?P<text>"(?:\\.|[^"\\])*")|(?P<atom>\#\\.\w*|\|[^|]*\||[^\s()"';`,]+)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"#\||\|#")


class Atom(str):
    """A symbol or number in lower case, or a string with its quotes."""

    location: Location | None = None


class FormList(tuple["Form", ...]):
    """A list in brackets."""

    location: Location | None = None

    @property
    def head(self) -> str:
        """The symbol that it starts with, or an empty string."""
        return self[0] if self and isinstance(self[0], Atom) else ""


Form = Atom | FormList
Bindings = Mapping[str, Form]


def atom(text: str, location: Location | None) -> Atom:
    """An atom that knows its place."""
    made = Atom(text)
    made.location = location
    return made


def group(forms: Iterable[Form], location: Location | None) -> FormList:
    """A group that knows its place."""
    made = FormList(forms)
    made.location = location
    return made


def read(text: str, file: str) -> list[Form]:
    """The top-level forms of a text."""
    stack: list[tuple[list[Form], Location]] = [([], Location(file))]
    position = 0
    line = 1
    while position < len(text):
        here = Location(file, line)
        token = _TOKEN.match(text, position)
        if token is None:
            raise InputError("this string never ends", here)
        end = _comment_end(text, position, here) if token.lastgroup == "comment" else token.end()
        if token.lastgroup == "open":
            stack.append(([], here))
            if len(stack) > MAX_DEPTH:
                raise InputError(f"forms nest deeper than the limit of {MAX_DEPTH}", here)
        elif token.lastgroup == "close":
            if len(stack) == 1:
                raise InputError("this ')' closes nothing", here)
            closed = group(*stack.pop())
            stack[-1][0].append(closed)
        elif token.lastgroup in ("atom", "text"):
            word = token[0].lower() if token.lastgroup == "atom" else token[0]
            stack[-1][0].append(atom(word, here))
        line += text.count("\n", position, end)
        position = end
    if len(stack) > 1:
        raise InputError("this '(' is never closed", stack[1][1])
    return stack[0][0]


def read_one(text: str, location: Location | None = None) -> Form:
    """One form from a cell or an argument, all of it placed at `location`."""

    def placed(form: Form) -> Form:
        if isinstance(form, Atom):
            return atom(form, location)
        return group(map(placed, form), location)

    try:
        forms = read(text, "")
    except InputError as error:
        raise InputError(f"in {text!r}: {error.cause}", location) from None
    if len(forms) != 1:
        raise InputError(f"{text!r} must be one form", location)
    return placed(forms[0])


def _comment_end(text: str, start: int, location: Location) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "#|" else -1
        if not depth:
            return mark.end()
    raise InputError("this #| comment never ends", location)


def show(form: Form) -> str:
    """A form as Lisp text."""
    return form if isinstance(form, Atom) else f"({' '.join(map(show, form))})"


def dotted(form: Form) -> str:
    """A term as a name.

    >>> dotted(read_one("(position (actuator valve-1))"))
    'valve-1.actuator.position'
    """
    return str(form) if isinstance(form, Atom) else ".".join(map(dotted, [*form[1:], *form[:1]]))


def substitute(form: Form, bindings: Bindings) -> Form:
    """The form with each bound atom replaced."""
    if isinstance(form, Atom):
        return bindings.get(form, form)
    return group((substitute(item, bindings) for item in form), form.location)


def as_group(form: Form, what: str, least: int = 0) -> FormList:
    """The form as a list of `least` forms or more, or an error that `what` was expected."""
    if form == "nil" and not least:
        return group((), form.location)
    if not isinstance(form, FormList) or len(form) < least:
        raise InputError(f"expected {what}, not {show(form)[:60]}", form.location)
    return form


def as_name(form: Form, what: str) -> Atom:
    """The form as a symbol, or an error that `what` was expected."""
    if not isinstance(form, Atom) or form.startswith('"'):
        raise InputError(f"expected {what}, not {show(form)[:60]}", form.location)
    return form


def options(forms: tuple[Form, ...], known: Iterable[str]) -> dict[str, Form]:
    """The pairs in `:key value ...`, by their keys without the colon."""
    keys = [f":{key}" for key in [*known, "documentation"]]
    pairs: dict[str, Form] = {}
    for i in range(0, len(forms), 2):
        key = as_name(forms[i], "a keyword")
        if key not in keys:
            hint = suggest(key, keys) or f"; use {', '.join(keys)}"
            raise InputError(f"unknown keyword {key}{hint}", key.location)
        if i + 1 == len(forms) or key[1:] in pairs:
            raise InputError(f"{key} needs exactly one value", key.location)
        pairs[key[1:]] = forms[i + 1]
    return pairs
