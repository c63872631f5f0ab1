"""Hugin's .net, BIF and UAI. Tables are most of such a file, so a scanner takes each run of
numbers whole, where a parser generator would take seconds over them."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, groupby, product

import numpy as np

from stethos._base.files import PathLike, read_text
from stethos.bayes.variable import BayesVariable, Declared, shape_of
from stethos.errors import InputError, Location, suggest

MAX_BYTES = 64 << 20

# If an escaped quote could open a string, each one after an unclosed quote would scan to the end.
_STRING = r'(?<!\\)"(?:\\.|[^"\\])*+"'
_REST = re.compile(rf'(?:{_STRING}|[^";{{}}]++)*+')
_UNSUPPORTED = {
    "continuous": "continuous nodes",
    "decision": "decisions",
    "utility": "decisions' utilities",
    "function": "function nodes",
    "instance": "instances of classes",
    "temporal": "temporal clones",
}


class _Scanner:
    def __init__(self, path: PathLike, comment: str, marks: str) -> None:
        def blanked(match: re.Match[str]) -> str:
            return match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n")

        self.file = str(path)
        self._text = re.sub(rf"{_STRING}|{comment}", blanked, read_text(path, MAX_BYTES))
        self._token = re.compile(rf'\s*({_STRING}|[{marks}]|[^\s"{marks}]+|"|$)')
        self._at, self._line, self._counted = 0, 1, 0

    @property
    def where(self) -> Location:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return Location(self.file, self._line)

    def peek(self) -> str:
        match = self._token.match(self._text, self._at)
        return match[1] if match else ""

    def next(self) -> str:
        match = self._token.match(self._text, self._at)
        if not match or not match[1]:
            raise InputError("the file ends too soon", self.where)
        self._at = match.end()
        return match[1]

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if (seen := self.next()).lower() != token:
                raise InputError(f"expected {token!r}, but found {seen[:40]!r}", self.where)

    def names(self, closer: str) -> list[str]:
        return [_unquoted(token) for token in iter(self.next, closer) if token != ","]

    def states(self, closer: str, count: int | None) -> list[str]:
        """Names with spaces, between commas, where there are `count` of those. Or else words."""
        parts = groupby(iter(self.next, closer), ",".__eq__)
        groups = [list(map(_unquoted, words)) for is_comma, words in parts if not is_comma]
        return list(map(" ".join, groups) if len(groups) == count else chain(*groups))

    def rest(self) -> str:
        """The text up to the next semicolon, which is passed."""
        match = _REST.match(self._text, self._at)
        assert match
        self._at = match.end()
        self.expect(";")
        return match[0]

    def skip_block(self) -> None:
        depth = 0
        while depth := depth + {"{": 1, "}": -1}.get(self.next(), 0):
            pass


def _unquoted(token: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token[0] == '"' else token


def _numbers(text: str) -> list[str]:
    return text.replace("(", " ").replace(")", " ").replace(",", " ").split()


def _attributes(scanner: _Scanner) -> dict[str, str]:
    scanner.expect("{")
    attributes = {}
    for name in iter(scanner.next, "}"):
        scanner.expect("=")
        attributes[name] = scanner.rest()
    return attributes


def _family(scanner: _Scanner, nodes: dict[str, Declared], needs_bar: bool = False) -> Declared:
    scanner.expect("(")
    names = scanner.names(")")
    if names[1:2] not in ([], ["|"]) and (needs_bar or "|" in names):
        cause = f"{names[0]}: joint tables are not supported; write (child | parents)"
        raise InputError(cause, scanner.where)
    name, *parents = [name for name in names if name != "|"] or [""]
    if name not in nodes or nodes[name].values is not None:
        cause = "a second table" if name in nodes else f"a table, but no node{suggest(name, nodes)}"
        raise InputError(f"{name!r} has {cause}", scanner.where)
    return nodes[name]._replace(parents=parents, where=scanner.where)


def _declare(nodes: dict[str, Declared], node: Declared) -> None:
    if nodes.setdefault(node.name, node) is not node:
        raise InputError(f"there are two nodes named {node.name!r}", node.where)


def read_hugin(path: PathLike) -> list[Declared]:
    scanner = _Scanner(path, r"%[^\n]*", r"{}()=;|")
    nodes: dict[str, Declared] = {}
    classes = 0
    while scanner.peek():
        word = scanner.next()
        if word in _UNSUPPORTED or (word == "class" and (classes := classes + 1) > 1):
            kind = _UNSUPPORTED.get(word, "several classes")
            name = scanner.next() if scanner.peek() != "node" else scanner.next() and scanner.next()
            cause = f"{name}: {kind} are not supported, only discrete chance nodes"
            raise InputError(cause, scanner.where)
        if word == "class":
            scanner.next()
            scanner.expect("{")
        elif word == "net":
            _attributes(scanner)
        elif word == "node":
            name, where = scanner.next(), scanner.where
            states = re.findall(rf'{_STRING}|[^\s()"]+', _attributes(scanner).get("states", ""))
            states = [_unquoted(state) or str(i) for i, state in enumerate(states)]
            _declare(nodes, Declared(name, states, where=where, may_be_counts=True))
        elif word == "potential":
            node, attributes = _family(scanner, nodes, needs_bar=True), _attributes(scanner)
            if "data" not in attributes and "model_data" in attributes:
                raise InputError(
                    f"{node.name}: tables as expressions are not supported", node.where
                )
            nodes[node.name] = node._replace(values=_hugin_table(attributes.get("data", ""), node))
        elif classes and scanner.peek() == "=":
            scanner.rest()
        elif word != "discrete" and not (classes and word == "}"):
            raise InputError(f"expected a node or a potential, not {word[:40]!r}", scanner.where)
    return list(nodes.values())


def _hugin_table(data: str, node: Declared) -> list[str]:
    for i, row in enumerate(re.findall(r"\(([^()]*)\)", data), start=1):
        if node.states and len(_numbers(row)) % len(node.states):
            cause = f"row {i} of {node.name} needs {len(node.states)} values"
            raise InputError(f"{cause}, and has {len(_numbers(row))}", node.where)
    return _numbers(data)


def read_bif(path: PathLike) -> list[Declared]:
    scanner = _Scanner(path, r"(?<![\w/])//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)", r"{}(),;|")
    nodes: dict[str, Declared] = {}
    while scanner.peek():
        word = scanner.next().lower()
        if word == "network":
            while scanner.peek() != "{":
                scanner.next()
            scanner.skip_block()
        elif word == "variable":
            _declare(nodes, _bif_variable(scanner))
        elif word == "probability":
            node = _family(scanner, nodes)
            nodes[node.name] = node._replace(values=_bif_table(scanner, node, nodes))
        else:
            raise InputError(
                f"expected a variable or a probability, not {word[:40]!r}", scanner.where
            )
    return list(nodes.values())


def _bif_variable(scanner: _Scanner) -> Declared:
    name, states, where = _unquoted(scanner.next()), [], scanner.where
    scanner.expect("{")
    for word in iter(scanner.next, "}"):
        if word.lower() == "type":
            kind = "".join(scanner.names("{"))
            if not kind.lower().startswith("discrete"):
                raise InputError(f"{name}: only discrete nodes are supported", scanner.where)
            size = re.search(r"\[0*([1-9]\d*|0)\]", kind)
            states = scanner.states("}", size and int(size[1][:9]))
            if size and size[1] != str(len(states)):
                cause = f"{name} declares {size[1][:20]} states, and names {len(states)}"
                raise InputError(cause, scanner.where)
        elif word != ";":
            scanner.rest()
    return Declared(name, states, where=where)


def _bif_table(scanner: _Scanner, node: Declared, nodes: dict[str, Declared]) -> list[list[str]]:
    states = {name: nodes[name].states for name in node.parents if name in nodes}
    width = shape_of(node, states)[-1]
    rows: dict[tuple[str, ...], list[str] | None] = dict.fromkeys(product(*states.values()))
    default = None
    scanner.expect("{")
    for word in map(str.lower, iter(scanner.next, "}")):
        if word not in ("(", "table", "default", "property"):
            cause = f"expected a row, a table or a default for {node.name}, not {word[:40]!r}"
            raise InputError(cause, scanner.where)
        if (word == "table" and any(rows.values())) or (word == "default" and default):
            raise InputError(f"{node.name} has a second {word}", scanner.where)
        label = tuple(scanner.states(")", len(states))) if word == "(" else ()
        values = _numbers(scanner.rest())
        needed = {"(": width, "default": width, "table": width * len(rows)}.get(word, len(values))
        if len(values) != needed or (word == "(" and rows.get(label, ()) is not None):
            cause = f"needs {needed} values" if len(values) != needed else "is unknown or repeated"
            raise InputError(f"the row ({', '.join(label)}) of {node.name} {cause}", scanner.where)
        if word == "(":
            rows[label] = values
        elif word == "table":  # here the child varies slowest
            rows = {key: values[i :: len(rows)] for i, key in enumerate(rows)}
        elif word == "default":
            default = values
    for key, row in rows.items():
        if row is None and default is None:
            raise InputError(f"{node.name} has no row for ({', '.join(key)})", node.where)
    return [row or default or [] for row in rows.values()]


def read_uai(path: PathLike) -> list[Declared]:
    """Nodes and states have no names in this format, and are numbered from 0."""
    where = Location(str(path))
    kind, *words = re.sub(r"#[^\n]*", "", read_text(path, MAX_BYTES)).split() or [""]
    if kind.upper() != "BAYES":
        raise InputError(f"only BAYES networks are supported, and this is {kind[:20]!r}", where)
    at = 0

    def counted() -> list[str]:
        nonlocal at
        if at >= len(words) or not 0 <= int(words[at]) < len(words) - at:
            raise ValueError("the file ends too soon")
        start, at = at + 1, at + 1 + int(words[at])
        return words[start:at]

    try:
        sizes = [int(size) for size in counted()]
        factors, at = int(words[at]), at + 1
        if factors != len(sizes) or sum(map(abs, sizes)) > len(words):
            raise ValueError("there must be one whole table for each variable")
        scopes = [[str(int(i)) for i in counted()] for _ in sizes]
        if not all(0 <= int(i) < len(sizes) for scope in scopes for i in scope):
            raise ValueError("a table names a variable that does not exist")
        states = [[str(i) for i in range(size)] for size in sizes]
        nodes = [Declared(s[-1], states[int(s[-1])], s[:-1], counted(), where) for s in scopes]
        if at < len(words):
            raise ValueError(f"{words[at][:20]!r} follows the last table")
    except (ValueError, IndexError) as error:
        raise InputError(f"this is not valid UAI: {error}", where) from error
    return sorted(nodes, key=lambda node: int(node.name))


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _rows(
    variable: BayesVariable, variables: Mapping[str, BayesVariable]
) -> Iterator[tuple[str, str]]:
    labels = product(*(variables[parent].states for parent in variable.parents))
    rows = np.reshape(variable.table, (-1, len(variable.states))).tolist()
    for label, row in zip(labels, rows, strict=True):
        yield ", ".join(map(_bif_name, label)), ", ".join(map(repr, row))


def _bif_name(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else _quoted(name)


def bif_text(variables: Mapping[str, BayesVariable]) -> str:
    lines = ["network unnamed {", "}"]
    for name, states, _, _ in variables.values():
        type = f"type discrete [ {len(states)} ] {{ {', '.join(map(_bif_name, states))} }};"
        lines += [f"variable {_bif_name(name)} {{", f"  {type}", "}"]
    for variable in variables.values():
        given = " | " + ", ".join(map(_bif_name, variable.parents)) if variable.parents else ""
        lines.append(f"probability ( {_bif_name(variable.name)}{given} ) {{")
        lines += [
            f"  {f'({k})' if given else 'table'} {row};" for k, row in _rows(variable, variables)
        ]
        lines.append("}")
    return "\n".join(lines) + "\n"


def hugin_text(variables: Mapping[str, BayesVariable]) -> str:
    lines = ["net", "{", "}"]
    for name, states, _, _ in variables.values():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"{name!r} is no name for a Hugin node; save the network as .bif")
        lines += [f"node {name}", "{", f"  states = ({' '.join(map(_quoted, states))});", "}"]
    for name, _, parents, table in variables.values():
        data = str(table.tolist()).translate({ord("["): "(", ord("]"): ")", ord(","): None})
        given = f" | {' '.join(parents)}" if parents else ""
        lines += [f"potential ({name}{given})", "{", f"  data = {data};", "}"]
    return "\n".join(lines) + "\n"
