"""The colours of pages and plots, and users' text in a plot."""

# A table's cell that is one of these words takes its colour.
STATUS_COLOURS = {
    **dict.fromkeys(["pass", "holds", "ok"], "#1a7f4b"),
    **dict.fromkeys(["fail", "fails", "faulty"], "#c8322b"),
    **dict.fromkeys(["warn", "vacuous"], "#b26a00"),
    **dict.fromkeys(["undecided", "untriggered", "skipped"], "#667085"),
}
# For series. They can be told apart with the common kinds of colour blindness.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6fbe", "#555555"]
