"""Names, conditions and single rules in d3web's text syntax."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lark import Token, UnexpectedInput

from stethos._base.grammar import load_grammar, parse_within
from stethos._base.names import find_name
from stethos.errors import InputError, Location
from stethos.rules.parts import (
    MAX_NESTING,
    STATES,
    Arithmetic,
    Condition,
    Parts,
    Rule,
    score_named,
)

_GRAMMAR = Path(__file__).with_name("rule.lark")
QUOTED = r'"(?:\\.|[^"\\\n])*"'

Lines = list[tuple[Location, str]]


def unquoted(name: str) -> str:
    """A name without its quotes and escapes."""
    name = name.strip()
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"'
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if is_quoted else name


def split(written: str, mark: str) -> list[str]:
    """The pieces between the marks that stand outside quotes, which must all be closed."""
    return [p.strip() for p in re.findall(rf'(?:{QUOTED}|[^"{mark}])+', written) if p.strip()]


def parse(text: str, where: Location) -> list[Any]:
    """A condition's tree, and then those of its actions."""
    try:
        parser = load_grammar(_GRAMMAR, positions=False)
        return parse_within(parser, text, MAX_NESTING, where).children
    except UnexpectedInput as error:
        line = (where.line or 1) + max(error.line, 1) - 1
        cause = "this rule cannot be read from here on"
        raise InputError(cause, Location(where.file, line, max(error.column, 1))) from None


def rules_in(text: str, where: Location, parts: Parts) -> Iterator[Rule]:
    """A rule for each action of IF … THEN …."""
    test, *actions = parse(text, where)
    condition = condition_of(test, parts, where, 0)
    for action in actions:
        name, _, value = action.children
        target = unquoted(str(name))
        is_asked = target in parts.groups or target in parts.questions
        is_score = target in parts.solutions and score_named(str(value))
        if value is None and target in parts.solutions and not is_asked:
            raise InputError(f"the solution {target!r} needs a score, such as = P5", where)
        if value is None:
            yield Rule("indication", condition, target, None, where)
        elif target in parts.questions and not is_score:
            is_plain = isinstance(value, Token) and value.type == "NAME"
            given = _value(str(value), target, parts) if is_plain else _formula(value, where, 0)
            if isinstance(given, str) and parts.questions[target].kind == "num":
                given = Arithmetic("+", given, 0.0)
            yield Rule("abstraction", condition, target, given, where)
        else:
            word = unquoted(str(value))
            yield Rule("scoring", condition, target, score_named(word) or word.upper(), where)


def _value(text: str, subject: str, parts: Parts) -> str | float:
    question = parts.questions.get(subject)
    text = unquoted(text)
    if question is None:
        return text.lower()
    answer = find_name(text, question.answers)
    if not answer and subject in parts.solutions and text.lower() in STATES:
        return text.lower()
    return number_or_text(text) if question.kind == "num" else answer or text


def number_or_text(text: str) -> str | float:
    """The number that a text is, or else the text."""
    return float(text) if re.fullmatch(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else text


def _check_depth(depth: int, where: Location) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"this is nested more than {MAX_NESTING} deep, which is the limit", where)


def condition_of(tree: Any, parts: Parts, where: Location, depth: int) -> Condition:
    """The condition that a parsed tree stands for."""
    _check_depth(depth, where)
    if tree.data in ("known", "test"):
        subject = unquoted(tree.children[0])
        if not subject:
            raise InputError("a name is empty", where)
        if tree.data == "known":
            return Condition("known", subject)
        if tree.children[0].endswith("!") and subject not in parts.questions:
            raise InputError("there is no !=; write NOT (question = answer)", where)
        return Condition(str(tree.children[1]), subject, _value(tree.children[2], subject, parts))
    op = {"any": "or", "all": "and", "negation": "not"}[tree.data]
    return Condition(
        op, parts=tuple(condition_of(c, parts, where, depth + 1) for c in tree.children)
    )


def _formula(tree: Any, where: Location, depth: int) -> Arithmetic | str | float:
    _check_depth(depth, where)
    if isinstance(tree, Token):
        return unquoted(tree) if tree.startswith('"') else number_or_text(tree.strip())
    left, op, right = tree.children
    return Arithmetic(str(op), _formula(left, where, depth + 1), _formula(right, where, depth + 1))
