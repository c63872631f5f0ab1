"""d3web's text syntax: %%Question, %%Solution and %%Rule blocks, with any prose around them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedInput

from stethos.errors import InputError, Location
from stethos.files import PathLike, read_text
from stethos.rules.parts import (
    CATEGORICAL,
    MAX_BYTES,
    MAX_NESTING,
    Condition,
    Formula,
    Parts,
    Question,
    Rule,
    quoted,
)

EXTENSIONS = (".txt", ".rules", ".d3web")

Lines = list[tuple[Location, str]]
_QUESTION = re.compile(r"(.*?) ?\[(oc|mc|num|yn|jn)\].*", re.IGNORECASE)


def blocks(path: PathLike) -> Iterator[tuple[str, Location, Lines]]:
    kind, start, lines = "", Location(str(path)), Lines()
    for number, line in enumerate([*read_text(path, MAX_BYTES).split("\n"), "%"], start=1):
        line = line.strip()
        if line in ("%", "/%") or line.startswith("%%"):
            if kind:
                yield kind, start, lines
            kind, start, lines = line[2:].partition(" ")[0].lower(), Location(str(path), number), []
        elif kind and not line.startswith(("@", "//")):
            lines.append((Location(str(path), number), line))


def unquoted(name: str) -> str:
    name = name.strip()
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"'
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if is_quoted else name


def read_pages(paths: Sequence[Path]) -> Parts:
    parts, found = (
        Parts({}, {}, [], {}, [], []),
        [block for path in paths for block in blocks(path)],
    )
    for kind, start, lines in found:
        if kind == "question":
            _questions(lines, parts)
        elif kind == "solution":
            _solutions(lines, parts)
        elif kind in ("coveringlist", "diaflux", "tree", "questiontree"):
            parts.warnings.append(f"{start}: a %%{kind} block is not supported, and is left out")
    for _, _, lines in (each for each in found if each[0] == "rule"):
        for where, text in _rule_texts(lines):
            parts.rules.extend(_rules(text, where, parts))
    return parts


def _outline(lines: Lines) -> Iterator[tuple[Location, int, str]]:
    for where, line in lines:
        if line:
            yield where, len(line) - len(line.lstrip("-")), line.lstrip("-").strip()


def _questions(lines: Lines, parts: Parts) -> None:
    above: list[str | None] = []  # at each depth, the question there, or None for anything else
    group: list[str] = []
    first: dict[str, int] = {}
    for where, depth, text in _outline(lines):
        declared = _QUESTION.fullmatch(text[:2000]) if not text.endswith('"') else None
        above[depth:] = [None] * (depth + 1 - len(above[:depth]))
        if declared:
            name, kind = unquoted(declared[1]), declared[2].lower()
            answers = {"yn": ("Yes", "No"), "jn": ("Ja", "Nein")}.get(kind, ())
            if name in parts.questions:
                raise InputError(f"the question {name!r} is declared twice", where)
            parts.questions[name] = Question(name, "oc" if answers else kind, answers)  # type: ignore[arg-type]
            group += [] if any(above) else [name]
            above[depth] = name
        elif depth and (owner := above[depth - 1]):
            question = parts.questions[owner]
            parts.questions[owner] = question._replace(answers=(*question.answers, unquoted(text)))
        elif not depth:
            name, _, place = text.partition(" #")
            group = parts.groups.setdefault(unquoted(name), [])
            first |= {unquoted(name): int(place)} if place.isdecimal() else {}
        else:
            raise InputError(f"{text[:60]!r} needs a type, such as [oc], [mc] or [num]", where)
    parts.start.extend(sorted(first, key=first.__getitem__))


def _solutions(lines: Lines, parts: Parts) -> None:
    entries = list(_outline(lines))
    for (_, depth, text), (_, following, _) in zip(
        entries, [*entries[1:], (0, 0, 0)], strict=False
    ):
        name, apriori = text, 1.0
        if found := re.search(r" <apriori (-?\d+(\.\d*)?(e[-+]?\d+)?)>$", text):
            name, apriori = text[: found.start()], float(found[1])
        if depth or not following:  # the root of a tree only groups
            parts.solutions[unquoted(name)] = apriori


def _rule_texts(lines: Lines) -> Iterator[tuple[Location, str]]:
    """From each line that starts with IF to the end of its action. Other lines are comments."""
    start, pending = Location(""), list[str]()
    for where, line in lines:
        if pending or re.match(r"IF\b", line):
            start = start if pending else where
            pending.append(line)
            has_action = any(re.search(r"\bTHEN\b", each) for each in pending[-2:])
            if has_action and not line.endswith((";", "THEN")):
                yield start, "\n".join(pending)
                pending = []
        elif re.match(r"(THEN|ELSE|EXCEPT)\b|(?i:if\b.*=|then\b.*=)", line):
            raise InputError("a rule is IF … THEN …, in capitals, without ELSE or EXCEPT", where)
    if pending:
        raise InputError("this rule has no THEN", start)


@cache
def _parser() -> Lark:
    return Lark(Path(__file__).with_name("rule.lark").read_text("utf-8"), parser="lalr", cache=True)


def _rules(text: str, where: Location, parts: Parts) -> Iterator[Rule]:
    try:
        test, *actions = _parser().parse(text).children
    except UnexpectedInput as error:
        line = (where.line or 1) + max(error.line, 1) - 1
        cause = "this rule cannot be read from here on"
        raise InputError(cause, Location(where.file, line, max(error.column, 1))) from None
    condition = _condition(test, parts, where, 0)
    for action in actions:
        name, _, value = action.children  # type: ignore[union-attr]
        target = unquoted(str(name))
        if value is None:
            yield Rule("indication", condition, target, None, where)
        elif target in parts.questions:
            is_plain = isinstance(value, Token) and value.type == "NAME"
            given = _value(str(value), target, parts) if is_plain else _formula(value, where, 0)
            if isinstance(given, str) and parts.questions[target].kind == "num":
                given = Formula("+", given, 0.0)
            yield Rule("abstraction", condition, target, given, where)
        else:
            word = unquoted(str(value)).upper()
            yield Rule(
                "scoring", condition, target, CATEGORICAL.get(word, word.replace("X", "x")), where
            )


def _value(text: str, subject: str, parts: Parts) -> str | float:
    question, text = parts.questions.get(subject), unquoted(text)
    if question is None:
        return text.lower()
    if question.kind == "num":
        return _number(text)
    alike = [answer for answer in question.answers if answer.casefold() == text.casefold()]
    return alike[0] if len(alike) == 1 else text


def _number(text: str) -> str | float:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) else text


def _check_depth(depth: int, where: Location) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"this is nested more than {MAX_NESTING} deep, which is the limit", where)


def _condition(tree: Any, parts: Parts, where: Location, depth: int) -> Condition:
    _check_depth(depth, where)
    if tree.data in ("known", "test"):
        subject = unquoted(tree.children[0])
        if not subject:
            raise InputError("a name is empty", where)
        if tree.data == "known":
            return Condition("known", subject)
        return Condition(str(tree.children[1]), subject, _value(tree.children[2], subject, parts))
    op = {"any": "or", "all": "and", "negation": "not"}[tree.data]
    return Condition(op, parts=tuple(_condition(c, parts, where, depth + 1) for c in tree.children))


def _formula(tree: Any, where: Location, depth: int) -> Formula | str | float:
    _check_depth(depth, where)
    if isinstance(tree, Token):
        return unquoted(tree) if tree.startswith('"') else _number(tree.strip())
    left, op, right = tree.children
    return Formula(str(op), _formula(left, where, depth + 1), _formula(right, where, depth + 1))


def page(parts: Parts) -> str:
    """Questions are written as one questionnaire, so a dialog's structure is not kept."""
    lines = ["%%Question", "Questions #1"]
    for name, kind, answers in parts.questions.values():
        lines += [f"- {quoted(name)} [{kind}]", *(f"-- {quoted(answer)}" for answer in answers)]
    lines += ["%", "", "%%Solution", "Solutions"]
    for name, apriori in parts.solutions.items():
        lines.append(f"- {quoted(name)}" + ("" if apriori == 1 else f" <apriori {apriori!r}>"))
    return "\n".join([*lines, "%", "", "%%Rule", *map(str, parts.rules), "%", ""])
