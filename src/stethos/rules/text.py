"""d3web's text syntax: blocks of questions, solutions, rules and covering lists, amid prose."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from stethos._base.files import PathLike, read_text
from stethos._base.names import find_name
from stethos.errors import InputError, Location, suggest
from stethos.rules.parts import (
    MAX_BYTES,
    ROLE_MARKS,
    THRESHOLD_NAMES,
    Condition,
    Parts,
    Question,
    Relation,
    Rule,
    Thresholds,
    quoted,
)
from stethos.rules.syntax import (
    QUOTED,
    Lines,
    condition_of,
    number_or_text,
    parse,
    rules_in,
    split,
    unquoted,
)

# A %%CoveringList block of d3web's text, read and written.

_COMMENT = re.compile(rf'({QUOTED}|".*)|//.*')  # the group is quoted, and so no comment
_MARK = re.compile(r"\[\s*+(!|\+\+|--|)\s*+([-+\d.eE]*)\s*\]$")


def read_list(start: Location, lines: Lines, parts: Parts) -> dict[str, Thresholds]:
    """Add the entries of `Solution { finding [mark], … }`, and give the thresholds that it states.

    As in KnowWE, the list declares its solution.
    """
    written = "\n".join(_COMMENT.sub(r"\1", line) for _, line in lines if not line.startswith("@"))
    listed = re.fullmatch(
        rf'\s*+({QUOTED}\s*|[^"{{}}]+)\{{((?:{QUOTED}|[^"{{}}])*+)\}}?\s*', written
    )
    if not listed:
        raise InputError("write one covering list in a block: solution { finding, finding }", start)
    solution = unquoted(listed[1])
    parts.solutions.setdefault(solution, 1.0)
    roles = {mark: role for role, mark in ROLE_MARKS.items()}
    places = [where for where, line in lines if not line.startswith("@")]
    position = listed.start(2)
    row = written.count("\n", 0, position)
    for entry in split(listed[2], ","):
        offset = written.index(entry, position)
        row += written.count("\n", position, offset)
        where = places[row]
        row += entry.count("\n")
        position = offset + len(entry)
        marked = _MARK.search(entry)
        weight = number_or_text(marked[2] or "1") if marked else 1.0
        test, *actions = parse(entry[: marked.start()] if marked else entry, where)
        if actions or isinstance(weight, str):
            raise InputError("a finding may end in [2], [!], [++] or [--], and a comma", where)
        relation = Relation(roles[marked[1] if marked else ""], weight)
        condition = condition_of(test, parts, where, 0)
        parts.rules.append(Rule("covering", condition, solution, relation, where))
    limits = _thresholds(lines, parts)
    return {} if limits == Thresholds() else {solution: limits}


def _thresholds(lines: Lines, parts: Parts) -> Thresholds:
    limits = list(Thresholds())
    for where, line in lines:
        stated = re.fullmatch(r"@(\w+)\s*[:=]?\s*(.*)", line)
        if not stated or stated[1].lower() in ("package", "description") or stated[2] == "ignore":
            continue
        name = find_name(stated[1], THRESHOLD_NAMES)
        share = number_or_text(stated[2])
        if name is None:
            parts.warnings.append(f"{where}: @{stated[1]} is not supported, and is left out")
        elif isinstance(share, str):
            raise InputError(f"@{name} takes a number, not {share[:40]!r}", where)
        else:
            limits[THRESHOLD_NAMES.index(name)] = share
    return Thresholds(*limits)


def list_lines(parts: Parts) -> Iterator[str]:
    """A block for each covering list."""
    entries: dict[str, list[str]] = {}
    for rule in parts.rules:
        if rule.kind == "covering":
            entries.setdefault(rule.target, []).append(f"  {rule.condition}{rule.value},")
    for solution, covered in entries.items():
        yield from ["%%CoveringList", f"{quoted(solution)} {{", *covered, "}"]
        for name, share in zip(THRESHOLD_NAMES, parts.thresholds.get(solution, ()), strict=False):
            yield f"@{name}: {share!r}"
        yield from ["%", ""]


# d3web's text syntax: blocks of questions, solutions, rules and covering lists, amid prose.

EXTENSIONS = (".txt", ".rules", ".d3web")

_QUESTION = re.compile(r"(.*?) ?\[(oc|mc|num|yn|jn)\].*", re.IGNORECASE)
_KINDS = ("Question", "Solution", "Rule", "CoveringList", "TestSuite")
# Blocks that lay out a wiki, or hold tests.
_WITHOUT_KNOWLEDGE = re.compile(
    r"|testsuite|testcase\w*|package|knowledgebase\w*|\w*interview|showsolutions|todo|\W.*"
)
_STARTS_RULE = re.compile(r"IF\b")
_NOT_PROSE = re.compile(r"\b(IF|THEN|ELSE|EXCEPT)\b|=|^(?i:if\b.*[<>])")


def blocks(path: PathLike) -> Iterator[tuple[str, Location, Lines]]:
    """Each block's kind, place and lines. The text between blocks has the kind ""."""
    kind = ""
    start = Location(str(path))
    lines = Lines()
    for number, line in enumerate([*read_text(path, MAX_BYTES).split("\n"), "%"], start=1):
        line = line.strip()
        where = Location(str(path), number)
        if line in ("%", "/%") or line.startswith("%%"):
            yield kind, start, lines
            name, *rest = line[2:].split(None, 1) or [""]
            kind = name.lower()
            start = where
            lines = [(where, line) for line in rest if kind in ("rule", "coveringlist")]
        elif not line.startswith("//" if kind == "coveringlist" else ("@", "//")):
            lines.append((where, line))


def read_pages(paths: Sequence[Path]) -> Parts:
    """The parts of a rule base in pages of text."""
    parts = Parts({}, {}, [], {}, [], [])
    sections = [block for path in paths for block in blocks(path)]
    for kind, start, lines in sections:
        if kind == "question":
            _questions(lines, parts)
        elif kind == "solution":
            _solutions(lines, parts)
        elif kind not in ("rule", "testsuite", "coveringlist"):
            _refuse_stray_rules(kind, lines)
            if not _WITHOUT_KNOWLEDGE.fullmatch(kind):
                cause = f"a %%{kind} block is not supported, and is left out"
                parts.warnings.append(f"{start}: {cause}{suggest(kind, _KINDS)}")
    thresholds = {}
    for _, start, lines in (block for block in sections if block[0] == "coveringlist"):
        thresholds.update(read_list(start, lines, parts))
    for _, _, lines in (block for block in sections if block[0] == "rule"):
        for where, text in _rule_texts(lines):
            parts.rules.extend(rules_in(text, where, parts))
    return parts._replace(thresholds=thresholds)


def _refuse_stray_rules(kind: str, lines: Lines) -> None:
    for (where, line), (_, following) in pairwise([*lines, (Location(""), "")]):
        if _STARTS_RULE.match(line) and re.search(r"\bTHEN\b", f"{line} {following}"):
            place = f"in a %%{kind} block{suggest(kind, _KINDS)}" if kind else "outside %%Rule … %"
            raise InputError(f"this rule stands {place}", where)


def _outline(lines: Lines) -> Iterator[tuple[Location, int, str]]:
    for where, line in lines:
        if line:
            yield where, len(line) - len(line.lstrip("-")), line.lstrip("-").strip()


def _questions(lines: Lines, parts: Parts) -> None:
    above: list[str | None] = []  # at each depth, the question there, or None for anything else
    group: list[str] = []
    first: dict[str, float] = {}
    for where, depth, text in _outline(lines):
        declared = _QUESTION.fullmatch(text[:2000]) if not text.endswith('"') else None
        above[depth:] = [None] * (depth + 1 - len(above[:depth]))
        if declared:
            name = unquoted(declared[1])
            kind = declared[2].lower()
            answers = {"yn": ("Yes", "No"), "jn": ("Ja", "Nein")}.get(kind, ())
            if name in parts.questions:
                raise InputError(f"the question {name!r} is declared twice", where)
            parts.questions[name] = Question(name, "oc" if answers else kind, answers)  # type: ignore[arg-type]
            if not any(above):
                group.append(name)
            elif depth > 1 and not above[depth - 1] and (owner := above[depth - 2]):
                _follow_up(parts.questions[owner], name, where, parts)
            above[depth] = name
        elif depth and (owner := above[depth - 1]):
            question = parts.questions[owner]
            parts.questions[owner] = question._replace(answers=(*question.answers, unquoted(text)))
        elif not depth:
            name, _, place = text.partition(" #")
            group = parts.groups.setdefault(unquoted(name), [])
            if place.isdecimal():
                first[unquoted(name)] = float(place)  # int() refuses thousands of digits
        else:
            raise InputError(f"{text[:60]!r} needs a type, such as [oc], [mc] or [num]", where)
    parts.start.extend(sorted(first, key=first.__getitem__))


def _follow_up(question: Question, name: str, where: Location, parts: Parts) -> None:
    """A question that stands under another's latest answer is asked when that answer is given."""
    if question.kind == "num" or not question.answers:
        parts.warnings.append(f"{where}: the condition on which {name!r} is asked is left out")
    else:
        condition = Condition("=", question.name, question.answers[-1])
        parts.rules.append(Rule("indication", condition, name, None, where))


def _solutions(lines: Lines, parts: Parts) -> None:
    entries = list(_outline(lines))
    for (_, depth, text), (_, following, _) in zip(
        entries, [*entries[1:], (0, 0, 0)], strict=False
    ):
        name = text
        apriori = 1.0
        if match := re.search(r" <apriori (-?\d+(\.\d*)?(e[-+]?\d+)?)>$", text):
            name = text[: match.start()]
            apriori = float(match[1])
        if depth or not following:  # the root of a tree only groups
            parts.solutions[unquoted(name)] = apriori


def _rule_texts(lines: Lines) -> Iterator[tuple[Location, str]]:
    """From each line that starts with IF to the end of its action. Prose between is a comment."""
    start = Location("")
    pending = list[str]()
    has_action = False
    for where, line in [*lines, (Location(""), "IF")]:
        if _STARTS_RULE.match(line):
            if pending and not has_action:
                raise InputError("this rule has no THEN", start)
            if pending:
                yield start, "\n".join(pending).rstrip().removesuffix(";")
            start = where
            pending = []
            has_action = False
        elif not pending:
            if _NOT_PROSE.search(line):
                raise InputError(
                    "this is part of no rule. A rule is IF … THEN …, in capitals, with ; between "
                    "its actions and without ELSE or EXCEPT. A comment can start with //",
                    where,
                )
            continue
        pending.append(line)
        has_action = has_action or bool(re.search(r"\bTHEN\b", line))
        if has_action and line and not line.endswith((";", "THEN")):
            yield start, "\n".join(pending)
            pending = []


def page(parts: Parts) -> str:
    """A rule base as text. Its questions form one questionnaire, so a dialog's order is lost."""
    lines = ["%%Question", "Questions #1"]
    for name, kind, answers in parts.questions.values():
        lines += [f"- {quoted(name)} [{kind}]", *(f"-- {quoted(answer)}" for answer in answers)]
    lines += ["%", "", "%%Solution", "Solutions"]
    for name, apriori in parts.solutions.items():
        lines.append(f"- {quoted(name)}" + ("" if apriori == 1 else f" <apriori {apriori!r}>"))
    rules = [str(rule) for rule in parts.rules if rule.kind != "covering"]
    return "\n".join([*lines, "%", "", "%%Rule", *rules, "%", "", *list_lines(parts)])
