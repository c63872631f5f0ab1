"""A command's exit status. A result is all clear only where its evidence covers the question."""

from collections.abc import Iterable

ALL_CLEAR = 0
FINDING = 1
BAD_INPUT = 2
NOT_DECIDED = 3


def exit_status(*, has_finding: bool, is_covered: bool, strict: bool = False) -> int:
    """A finding stands on any evidence. With `strict`, what is not covered is a finding too."""
    if has_finding:
        return FINDING
    if is_covered:
        return ALL_CLEAR
    return FINDING if strict else NOT_DECIDED


def worst_status(statuses: Iterable[int]) -> int:
    """That of several results together. Where there is none, nothing is decided."""
    order = (BAD_INPUT, FINDING, NOT_DECIDED, ALL_CLEAR)
    return min(statuses, key=order.index, default=NOT_DECIDED)
