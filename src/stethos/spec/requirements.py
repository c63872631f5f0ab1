"""Requirements, and templates that give one for each item of an array."""

import re
from typing import NamedTuple

from stethos.runtime.program import WARN_SUFFIX, Requirement
from stethos.spec.arrays import keyed, keys_of
from stethos.spec.changes import Changes
from stethos.spec.expressions import array, condition, evaluate, ungrouped
from stethos.spec.imports import is_ready
from stethos.spec.scope import Scope, Unlimited, Value
from stethos.spec.syntax import Node, unquoted
from stethos.spec.terms import Term, logic, next_serial, reachable


class Checked(NamedTuple):
    """A requirement as far as it is known before lowering, and its formula."""

    requirement: Requirement
    term: Term
    is_contract: bool


class Requirements:
    """Checks requirements, and keeps them by name."""

    def __init__(self, scope: Scope, changes: Changes) -> None:
        self.checked: dict[str, Checked] = {}
        self._scope = scope
        self._changes = changes
        self._places: dict[str, Node] = {}
        self._next_number = 0

    def declare(self, declaration: Node) -> None:
        """One requirement. Without a label, its number is its name."""
        parts = list(declaration.children)
        if parts[0].kind != "label":
            self._check(declaration, parts, str(self._next_number), "", is_advice=False)
            return
        is_advice, label, title = parts.pop(0).children
        name = _label(label)
        term = self._check(declaration, parts, name, unquoted(title), bool(is_advice))
        self._scope.label(name, term)

    def declare_template(self, declaration: Node) -> None:
        """A requirement for each item, which is named by the item or its position."""
        quantity, variable, over, amount, heading, *parts = declaration.children
        if quantity.value != "foreach" or amount:
            raise declaration.error("write a template as: foreach(x: array) name: formula;")
        is_advice, label, title = heading.children
        items = array(self._scope, over)
        is_dropped = self._changes.drops(_label(label))
        terms: list[Value] = []
        for key, item in zip(keys_of(items), items, strict=True):
            name = f"{_label(label)}[{key}]"
            own_title = unquoted(title).replace(f"{{{variable.value}}}", key)
            with self._scope.bound(variable.value, item):
                terms.append(
                    self._check(declaration, parts, name, own_title, bool(is_advice), is_dropped)
                )
        self._scope.label(_label(label), keyed(items, terms))

    def _check(
        self,
        declaration: Node,
        parts: list[Node],
        name: str,
        title: str,
        is_advice: bool,
        is_dropped: bool = False,
    ) -> Term:
        """Add a requirement at each of its levels, and give the formula that must not fail."""
        scope = self._scope
        body = parts[0]
        guarantee = parts[1] if parts[1:] else None
        scope.has_levels = False
        strict = self._formula(body, guarantee, "fail")
        if is_dropped or self._changes.drops(name):
            return strict
        if name in self.checked:
            hint = scope.hint_to_change(self._places[name], declaration, f"without {name}")
            raise declaration.error(f"there is already a requirement named {name!r}{hint}")
        self._places[name] = declaration
        written = body.text(guarantee or None, limit=2000)
        terms, texts = {name: strict}, {name: self._at_level(written)}
        if scope.has_levels:
            terms[name + WARN_SUFFIX] = self._formula(body, guarantee, "warn")
            texts[name + WARN_SUFFIX] = self._at_level(written)
        for own_name, term in terms.items():
            if not guarantee and self._is_unbounded_always(body):
                term = term.args[0]
            requirement = Requirement(
                own_name,
                self._next_number,
                texts[own_name],
                scope.line_of(declaration),
                subformula=0,
                level="warn" if is_advice or own_name != name else "fail",
                title=title,
            )
            self.checked[own_name] = Checked(requirement, term, bool(guarantee))
            self._next_number += 3 if guarantee else 1
        return strict

    def _formula(self, body: Node, guarantee: Node | None, level: str) -> Term:
        scope = self._scope
        scope.level, scope.chosen_levels = level, {}
        serial = next_serial()
        term = condition(scope, body)
        if guarantee:
            term = logic("implies", term, condition(scope, guarantee), text=body.text(guarantee))
        scope.level = None
        if not is_ready(body.source):  # a user's own words stay as they were written
            scope.chosen_levels = {}
        for part in reachable([term], since=serial) if scope.chosen_levels else ():
            part.text = self._at_level(part.text)
        return term

    def _at_level(self, text: str) -> str:
        """With the limit in force in place of each call of `levels`."""
        for call, argument in self._scope.chosen_levels.items():
            is_one_term = " " not in re.sub(r"\(.*\)", "", argument)
            text = text.replace(call, argument if is_one_term else f"({argument})")
        return text

    def _is_unbounded_always(self, body: Node) -> bool:
        body = ungrouped(body)
        if body.kind != "unary" or body.children[0].value != "G":
            return False
        intervals = body.children[0].children
        bounds = [
            evaluate(self._scope, b) for interval in intervals for b in interval.children if b
        ]
        starts_now = all(isinstance(low, Term) and low.constant == 0 for low in bounds[:-1])
        return not bounds or (starts_now and bounds[-1] == Unlimited("inf"))


def _label(label: Node) -> str:
    name = unquoted(label)
    if not name.strip() or name.endswith(WARN_SUFFIX):
        raise label.error(f"{label.value} cannot be a requirement's name")
    return name
