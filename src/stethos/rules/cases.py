"""Cases: d3web's XML and text test suites, ARFF, and tables."""

import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.files import PathLike, extension
from stethos._base.names import find_name
from stethos._base.notices import warn
from stethos._base.options import is_in_memory, refuse_given
from stethos._base.xml import read_xml
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.rules import text
from stethos.rules.arff import read_rows
from stethos.rules.parts import (
    CATEGORIES,
    MAX_BYTES,
    STATES,
    THRESHOLDS,
    UNANSWERED,
    Question,
    score_named,
)
from stethos.rules.syntax import QUOTED, Lines, split, unquoted
from stethos.system import Value
from stethos.system.scenario import NOTHING
from stethos.trace import ReadOptions, open_table
from stethos.trace.memory import InMemory

SEVERAL = "#####"  # between the choices of one answer, as d3web writes them

_SOLUTION_COLUMNS = ("solution", "solutions", "diagnosis", "class", "label", "expected")
_NAME_COLUMNS = ("case", "name", "id")
# A name may wrap over lines. With a brace in it, that is two stray quotes and the cases between.
_WRAPPED = r'"(?:\\.|[^"\\{}])*+"'
_COMMENT = r"(?<![^\s{},;])//.*"  # not within a word, as in a web address
_QUOTE_OR_COMMENT = re.compile(rf'{QUOTED}|{_WRAPPED}|(?P<comment>{_COMMENT})|(?P<stray>")')


class Case(NamedTuple):
    """Answers to questions, and the ratings that they should give."""

    name: str
    findings: Mapping[str, str]  # question to answer, as written
    ratings: Mapping[str, str]  # solution to its expected state
    earlier: tuple["Case", ...] = ()  # the steps before this one, in a sequential case

    @property
    def solutions(self) -> list[str]:
        """The solutions that should be established."""
        return [name for name, state in self.ratings.items() if state == "established"]


def read_cases(
    path: PathLike,
    questions: Mapping[str, Question] = NOTHING,
    solution_column: str | None = None,
    reading: ReadOptions | None = None,
) -> list[Case]:
    """The cases in a file, by its extension. `reading` applies to a table."""
    if reading:
        refuse_given(reading._replace(decimal=None)._asdict(), "cases")
    kind = extension(path)
    if kind == ".xml":
        cases = list(_from_xml(path))
    elif kind == ".arff":
        cases = list(_from_arff(path, solution_column))
    elif kind in text.EXTENSIONS and (
        suites := [b for b in text.blocks(path) if b[0] == "testsuite"]
    ):
        cases = [
            case for _, where, lines in suites for case in _from_suite(where, lines, questions)
        ]
    else:
        cases = list(_from_table(path, questions, solution_column, reading))
    if not cases:
        raise NoEvidenceError("there is no case", Location(str(path)))
    return [_answered(case, questions) for case in cases]


def _answered(case: Case, questions: Mapping[str, Question]) -> Case:
    """A word such as "unknown" is an answer only where the question offers it."""
    findings = {
        name: answer
        for name, answer in case.findings.items()
        if answer.lower() not in UNANSWERED
        or (name in questions and answer.lower() in map(str.lower, questions[name].answers))
    }
    earlier = tuple(_answered(session, questions) for session in case.earlier)
    return case._replace(findings=findings, earlier=earlier)


def _sequence(name: str, steps: list[tuple[dict[str, str], dict[str, str]]]) -> Iterator[Case]:
    """Each step adds to the findings before it."""
    cases: list[Case] = []
    for findings, ratings in steps:
        so_far = {**(cases[-1].findings if cases else {}), **findings}
        cases.append(Case(name, so_far, ratings))
    if cases:
        yield cases[-1]._replace(earlier=tuple(cases[:-1]))


def _from_xml(path: PathLike) -> Iterator[Case]:
    for case in read_xml(path, MAX_BYTES).iter("STestCase", "SequentialTestCase"):
        steps = []
        for step in case.iter("RatedTestCase"):
            given = step.iterfind("Findings/Finding")
            findings = {f.get("Question", "").strip(): f.get("Answer", "").strip() for f in given}
            expected = step.iterfind("Solutions/Solution")
            ratings = {
                s.get("Name", "").strip(): _state(
                    s.get("Rating", ""), Location(str(path), s.sourceline)
                )
                for s in expected
            }
            steps.append((findings, ratings))
        yield from _sequence(case.get("Name", ""), steps)


def _state(rating: str, where: Location) -> str:
    """A rating as a state. d3web also stores it as a score."""
    word = rating.strip().lower()
    if word in STATES:
        return word
    category = score_named(word)
    score = CATEGORIES[category] if category else number_in(word)
    if word.lstrip("-") == "infinity":
        score = float(word)
    if score is None:
        raise InputError(f"the rating {rating[:40]!r} is no score, nor {', '.join(STATES)}", where)
    return STATES[bisect(THRESHOLDS, score)]


def _suite_text(lines: Lines) -> str:
    """A test suite as one line, without its comments."""
    written = "\n".join(line for _, line in lines)

    def kept(match: re.Match[str]) -> str:
        if match["stray"]:
            where, _ = lines[written.count("\n", 0, match.start())]
            raise InputError("a quote is not closed", where)
        return "" if match["comment"] else match[0]

    return _QUOTE_OR_COMMENT.sub(kept, written).replace("\n", " ")


def _from_suite(where: Location, lines: Lines, questions: Mapping[str, Question]) -> Iterator[Case]:
    for written in split(_suite_text(lines), "}"):
        try:
            name, body = split(written, "{")
            steps: list[tuple[dict[str, str], dict[str, str]]] = []
            for given, *expected in (split(step, ":") for step in split(body, ";")):
                # The choices of a multiple-choice question add up from step to step.
                earlier = steps[-1][0].items() if steps else ()
                findings = {
                    k: v for k, v in earlier if k in questions and questions[k].kind == "mc"
                }
                for question, answer in (map(unquoted, split(f, "=")) for f in split(given, ",")):
                    findings[question] = SEVERAL.join(
                        filter(None, [findings.get(question), answer])
                    )
                rated = (
                    entry.rstrip(")").rsplit("(", 1) for entry in split(",".join(expected), ",")
                )
                steps.append((findings, {unquoted(k): _state(v, where) for k, v in rated}))
        except InputError:
            raise
        except ValueError:
            cause = f"write {written[:40]!r} as: name {{ question = answer : solution (state); }}"
            raise InputError(cause, where) from None
        yield from _sequence(unquoted(name), steps)


def _row_case(name: str, cells: dict[str, str], solution_column: str | None) -> Iterator[Case]:
    expected = cells.pop(solution_column, "") if solution_column else ""
    solutions = [solution for solution in choices(expected) if solution not in ("", "?")]
    return _sequence(name, [(cells, dict.fromkeys(solutions, "established"))])


def choices(answer: str) -> list[str]:
    """The choices in an answer to a multiple-choice question."""
    return [part.strip() for part in re.split(rf"{SEVERAL}|[;|]", answer)]


def _from_arff(path: PathLike, solution_column: str | None) -> Iterator[Case]:
    for where, row in read_rows(path):
        if solution_column not in (None, *row):
            raise InputError(f"there is no attribute {solution_column!r}", Location(str(path)))
        yield from _row_case(f"line {where.line}", row, solution_column or list(row)[-1])


def _from_table(
    source: Any,
    questions: Mapping[str, Question],
    solution_column: str | None,
    reading: ReadOptions | None,
) -> Iterator[Case]:
    expected = [*questions, solution_column or "", *_SOLUTION_COLUMNS]
    options = reading or ReadOptions()
    table = (
        InMemory(source, options) if is_in_memory(source) else open_table(source, expected, options)
    )
    path = table.name
    if not table.has_header:
        raise InputError("a table of cases needs a header that names its questions", Location(path))
    columns = {place: name for name in questions if (place := table.find(name)) is not None}

    def first_of(names: tuple[str, ...]) -> int | None:
        return next((p for p in map(table.find, names) if p is not None and p not in columns), None)

    label = first_of(_NAME_COLUMNS)
    stated = table.require(solution_column) if solution_column else first_of(_SOLUTION_COLUMNS)
    last = len(table.columns) - 1
    solution = last if stated is None and last not in (*columns, label) else stated
    names = [columns.get(i, name) for i, name in enumerate(table.columns)]
    absent = questions.keys() - columns.values()
    notices = []
    kept = [i for i in range(len(names)) if i in columns or i == solution or not questions]
    for i, title in enumerate(names):
        is_named = i in (*columns, label, stated)
        if not is_named and (hint := suggest(title, absent)):
            raise InputError(f"the column {title!r} is no question{hint}", Location(path))
        if i not in (*kept, label) and title.strip():
            notices.append(f"{path}: ignored the column {title!r}")
    # Without a base to say how answers are spelled, the first spelling in each column stands.
    spellings: dict[tuple[int, str], str] = {}
    for number, row in enumerate(table.text_rows(), start=1):
        cells = {
            i: _with_point(row[i] or "", options.decimal)
            for i in kept
            if i != label or i == solution
        }
        if not questions:
            cells = {i: spellings.setdefault((i, c.casefold()), c) for i, c in cells.items()}
        name = (label is not None and row[label]) or f"row {number}"
        named = {names[i]: cell for i, cell in cells.items()}
        yield from _row_case(name, named, None if solution is None else names[solution])
    # Only now has the reader met all that it leaves out.
    warn(*table.warnings, *notices, *(f"{path}: left out {loss}" for loss in table.losses))


def _with_point(answer: str, decimal: str | None) -> str:
    """An answer as written, but with a stated decimal comma as a point."""
    is_number = decimal == "," and re.fullmatch(r"[-+]?\d*,\d+(e[-+]?\d+)?", answer, re.I)
    return answer.replace(",", ".") if is_number else answer


def number_in(answer: str) -> float | None:
    """An answer's number, with a decimal point or comma. 1,234 could be either, and is none."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", answer):
        return None
    is_number = re.fullmatch(r"[-+]?(\d++[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", answer, re.I | re.A)
    return float(answer.replace(",", ".")) if is_number else None


def questions_of(cases: list[Case], most_choices: int = 8) -> dict[str, Question]:
    """A question is numeric where its answers are numbers, and more than a few different ones."""
    seen: dict[str, set[str]] = {}
    for case in cases:
        for name, answer in case.findings.items():
            seen.setdefault(name, set()).add(answer)
    questions = {}
    for name, answers in seen.items():
        words = sorted(answer for answer in answers if number_in(answer) is None)
        is_numeric = len(answers) - len(words) > max(most_choices, 4 * len(words))
        if is_numeric and words:
            raise InputError(f"{name!r} holds numbers, but also {words[0][:60]!r}")
        if is_numeric:
            questions[name] = Question(name, "num")
        elif any("|" in answer or SEVERAL in answer for answer in answers):
            offered = {choice for answer in answers for choice in choices(answer)}
            questions[name] = Question(name, "mc", tuple(sorted(offered)))
        else:
            questions[name] = Question(name, "oc", tuple(sorted(answers)))
    return questions


# Cases as a matrix: a row a question, and a column a case.
#
# A cell is a number, a choice's position, or for multiple choice a mask. NaN is no answer.

Answers = NDArray[np.float64]


def code_of(question: Question, answer: Value | None) -> float:
    """The cell that stands for an answer."""
    text = str(answer).strip()
    if answer is None or (text.lower() in UNANSWERED and text not in question.answers):
        return np.nan
    if question.kind == "num":
        if (number := number_in(text)) is None:
            raise InputError(f"{question.name!r} takes a number, not {text[:60]!r}")
        return number
    is_one = question.kind == "oc" or text in question.answers
    places = {_place(question, answer) for answer in ([text] if is_one else choices(text))}
    return float(places.pop() if question.kind == "oc" else sum(1 << place for place in places))


def _place(question: Question, choice: str) -> int:
    answer = find_name(choice, question.answers)
    if answer is None:
        hint = suggest(choice, question.answers) or f"; it has {', '.join(question.answers[:12])}"
        raise InputError(f"{question.name!r} has no answer {choice[:60]!r}{hint}")
    return question.answers.index(answer)


def encode(
    questions: Mapping[str, Question], cases: Sequence[Mapping[str, Value | None]]
) -> Answers:
    """The matrix of these cases' findings."""
    rows = {name: i for i, name in enumerate(questions)}
    answers = np.full((len(rows), len(cases)), np.nan)
    for column, findings in enumerate(cases):
        for name, answer in findings.items():
            if name not in rows:
                raise InputError(f"unknown question {name!r}{suggest(name, rows)}")
            answers[rows[name], column] = code_of(questions[name], answer)
    return answers


def translated(
    answers: Answers, old: Mapping[str, Question], new: Mapping[str, Question]
) -> Answers:
    """The same answers for another base. What that base does not know is unanswered."""
    out = np.full((len(new), answers.shape[1]), np.nan)
    rows = dict(zip(old, answers, strict=True))
    for row, (name, question) in zip(out, new.items(), strict=True):
        if name not in old or old[name].kind != question.kind:
            continue
        for code in np.unique(rows[name][~np.isnan(rows[name])]) if question.answers else ():
            places = enumerate(old[name].answers)
            picked = [
                a for i, a in places if (int(code) >> i & 1 if question.kind == "mc" else i == code)
            ]
            if known := [answer for answer in picked if answer in question.answers]:
                row[rows[name] == code] = code_of(question, SEVERAL.join(known))
        if question.kind == "num":
            row[:] = rows[name]
    return out
