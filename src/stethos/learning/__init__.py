"""Learning from recordings. The output's extension says what is learned."""

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pkgutil import resolve_name
from typing import Any, NamedTuple

from stethos._base.files import PathLike, extension
from stethos._base.notices import collected
from stethos._base.options import applicable, one_or_several, refuse_given
from stethos._base.outputs import check_not_input
from stethos.errors import InputError, Location

__all__ = ["Learned", "learn"]

# An output's extension, to a function from the sources and its own options to a product with
# `save(path)`, the counts of what it read and made, and perhaps further facts.
_LEARNERS = dict.fromkeys([".rules", ".txt", ".d3web"], "stethos.learning.rules:learn_rules")
_LEARNERS[".contracts"] = "stethos.learning.contracts:learn_contracts"
_LEARNERS[".stx"] = "stethos.learning.detector:learn_detector"
_CASES = (".xml", ".arff", ".txt", ".d3web")


class Learned(NamedTuple):
    """What was learned, and where it was saved."""

    product: Any  # such as a `RuleBase`
    path: str | None
    counts: dict[str, int]  # of what was read and made, by plural noun
    warnings: list[str]
    facts: Mapping[str, Any] = {}  # such as how it did on held-out data

    @property
    def exit_status(self) -> int:
        """Always 0, since learning finds no fault."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos learn --json` prints."""
        return {"path": self.path, **self.counts, **self.facts, "warnings": self.warnings}


def learn(sources: Any, output: PathLike | None = None, **options: Any) -> Learned:
    """Learn a detector from healthy logs, contracts from traces, or a rule base from cases.

    Args:
        sources: One source or several: files, data frames, mappings of columns, or `Case` objects.
        output: The file to save, whose extension says what is learned: .stx, .contracts or .rules.
            Without it, tables give a detector unless an option is one of a rule base.
        options: For a detector, `faults` (a name to its logs), `label` (a column of fault names),
            `signals`, `ignore`, `inputs`, `false_alarms` (a rate such as "1/30d") and `reading`.
            With `to_failure`, remaining life: `by` (a column of units), `horizon` (in the clock's
            unit) and `withdrawn` (logs of units that did not fail). For a rule base, `method`
            ("scores" or "tree") and `solution_column`. None stands for the default.

    Returns:
        The product, and counts of what was read and made.

    For example, `stethos.learn("healthy.csv", "detector.stx").counts`.
    """
    from stethos.spec.imports import has_equations
    from stethos.trace.applying import among_others, refuse_for_all

    listed = one_or_several(sources)
    kind = ".rules" if _asks_for_rules(listed, options) else ".stx"
    kind = kind if output is None else extension(output)
    if kind not in _LEARNERS:
        cause = f"the name of what is learned ends in {' or '.join(_LEARNERS)}"
        raise InputError(cause, Location(str(output)))
    if output is not None:
        check_not_input(output, [path for path in listed if isinstance(path, str | os.PathLike)])
    logs = [source for source in listed if not has_equations(source)]
    learner, product_name = _LEARNERS[kind], f"a {kind} file"
    if kind == ".stx":
        product_name = "a detector"
        to_failure = options.pop("to_failure", False)
        if len(logs) < len(listed):
            learner, product_name = "stethos.equations.learning:learn_equations", "equations"
            refuse_given({"to_failure": to_failure or None}, product_name)
        elif to_failure:
            learner, product_name = "stethos.learning.life:learn_life", "remaining life"
    function = resolve_name(learner)
    given = applicable(options, function, product_name)
    if "reading" in given:
        if isinstance(given.get("faults"), Iterator):  # it is gone through twice
            given["faults"] = list(given["faults"])
        refuse_for_all([*logs, *_other_logs(given)], given["reading"])
    is_alone = len(logs) == 1 and not _other_logs(given)
    with collected() as warnings, nullcontext() if is_alone else among_others():
        product, counts, *facts = function(listed, **given)
    if output is not None:
        product.save(output)
    return Learned(product, None if output is None else str(output), counts, warnings, *facts)


def _other_logs(options: Mapping[str, Any]) -> list[Any]:
    """The logs of known faults and of withdrawn units."""
    faults = options.get("faults", ())
    named = faults.items() if isinstance(faults, Mapping) else faults
    groups = [options.get("withdrawn", ()), *(logs for _, logs in named)]
    return [log for logs in groups for log in one_or_several(logs)]


def _asks_for_rules(sources: list[Any], options: Mapping[str, Any]) -> bool:
    """Whether the sources or the options can only be meant for a rule base."""
    from stethos.rules.cases import Case

    if options.get("method") or options.get("solution_column"):
        return True
    return any(isinstance(source, Case) or extension(source) in _CASES for source in sources)
