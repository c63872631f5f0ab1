"""A %%CoveringList block of d3web's text, read and written."""

import re
from collections.abc import Iterator

from stethos._base.names import find_name
from stethos.errors import InputError, Location
from stethos.rules.parts import (
    ROLE_MARKS,
    THRESHOLD_NAMES,
    Parts,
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
    split,
    unquoted,
)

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
        found = written.index(entry, position)
        row += written.count("\n", position, found)
        where = places[row]
        row += entry.count("\n")
        position = found + len(entry)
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
    for solution, own in entries.items():
        yield from ["%%CoveringList", f"{quoted(solution)} {{", *own, "}"]
        for name, share in zip(THRESHOLD_NAMES, parts.thresholds.get(solution, ()), strict=False):
            yield f"@{name}: {share!r}"
        yield from ["%", ""]
