"""What the descriptions share: colours, long tables, and the wording of a lead."""

from collections.abc import Sequence

from stethos._base.document import Cell, Document

# A table's cell that is one of these words takes its colour.
STATUS_COLOURS = {
    **dict.fromkeys(["pass", "holds", "ok"], "#1a7f4b"),
    **dict.fromkeys(["fail", "fails", "faulty"], "#c8322b"),
    **dict.fromkeys(["warn", "vacuous"], "#b26a00"),
    **dict.fromkeys(["undecided", "untriggered", "skipped"], "#667085"),
}
# For series. They can be told apart with the common kinds of colour blindness.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6fbe", "#555555"]

FEW_RUNS = 5  # fewer may well agree by chance, and then show no noise at all


def long_table(
    document: Document, header: Sequence[str], rows: Sequence[Sequence[Cell]], shown: int
) -> None:
    """Add the first rows, and the rest to be opened by a click."""
    document.table(header, rows[:shown])
    if rest := rows[shown:]:
        document.folded(f"and {len(rest):,} more", Document.table, header, rest)


def who_won(
    ahead: str, behind: str, what: str, lead: float, margin: float | None, runs: int = FEW_RUNS
) -> str:
    """A sentence on a lead, where `margin` is half its 95% interval, if there is one.

    >>> who_won("A", "B", "utility", 0.04, 0.12)
    'No clear winner: A leads B in utility by 0.040 ± 0.120, which is within the noise.'
    """
    if lead < 1e-9:
        return f"{ahead} and {behind} tie in {what}."
    leads = f"leads {behind} in {what} by {lead:.3f}"
    if margin is None:
        return f"No clear winner: {ahead} {leads}, but one run cannot tell that from noise."
    if runs < FEW_RUNS:
        return f"No clear winner: {ahead} {leads}, but {runs} runs cannot tell that from noise."
    if lead <= margin:
        return f"No clear winner: {ahead} {leads} ± {margin:.3f}, which is within the noise."
    return f"{ahead} wins: it {leads} ± {margin:.3f}, which is outside the noise."
