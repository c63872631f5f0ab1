"""The description of what `verify` found in a specification."""

from stethos._base.document import Cell, Document, counted
from stethos._base.files import file_name
from stethos.report.tables import long_table
from stethos.report.verification import headline, tally
from stethos.verify.requirements import Example, SpecVerification

MAX_SHOWN_ROWS = 50
MAX_ROWS = 1000


def describe_requirements(verification: SpecVerification) -> Document:
    """The checks that did not hold, with their reasons, and each requirement's example logs."""
    document = Document(
        f"Verification of {file_name(verification.name)}", headline(verification.verdicts)
    )
    document.table(*tally(verification.verdicts))
    for verdict in verification.verdicts:
        if verdict.status != "holds":
            document.heading(f"{verdict.name}: {verdict.status}", level=3)
            place = [f"{verdict.location}: {verdict.formula}"] if verdict.location else []
            document.code("\n".join([*place, verdict.reason]))
    if verification.free:
        listed = ", ".join(verification.free)
        document.text(f"Taken as free signals, which can have any value at any step: {listed}.")
    if verification.examples:
        document.heading("Example logs")
        pairs = zip(verification.examples, verification.file_names, strict=True)
        rows: list[list[Cell]] = [
            [example.requirement, file, example.log.steps, example.log.status, _remark(example)]
            for example, file in pairs
        ]
        document.table(["requirement", "log", "steps", "monitor says", ""], rows)
        document.terminal_only(Document.text, "--traces FOLDER writes them.")
        document.page_only(_logs, verification.examples)
    return document


def _remark(example: Example) -> str:
    remarks = ["with --end finite"] if example.log.end == "finite" else []
    return ", ".join(remarks if example.log.is_shortest else [*remarks, "may not be the shortest"])


def _logs(document: Document, examples: list[Example]) -> None:
    for requirement, kind, _, log in examples:
        document.heading(f"{requirement}: a {kind} log", level=3)
        rows = [[step, *row.values()] for step, row in enumerate(log.to_json())]
        long_table(document, ["step", *log.columns], rows[:MAX_ROWS], MAX_SHOWN_ROWS)
        if rows[MAX_ROWS:]:
            document.text(f"--traces writes the other {counted(len(rows) - MAX_ROWS, 'row')}.")
