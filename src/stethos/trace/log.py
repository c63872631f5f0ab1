"""What every log format offers: its columns, and the ones asked for as `Trace`s."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

from stethos._base.names import caseless, loose, means_the_same
from stethos._base.typed import Kind
from stethos.errors import InputError, Location, suggest
from stethos.trace.coverage import Loss
from stethos.trace.trace import Trace

HEAD_ROWS = 200

DecimalMark = Literal[".", ",", "either", "unknown"]
"""With "either" or "unknown", both marks are read, but not in 1,234, which may be thousands.
With "unknown", 1.234 may be thousands too."""


class Request(NamedTuple):
    """A column, to be read as this kind and given this name."""

    name: str
    column: int
    kind: Kind
    members: tuple[tuple[str, int], ...] = ()
    is_counted: bool = False  # a step takes the sum of its samples, and nothing holds
    is_c_bool: bool = False  # any whole number but 0 is true, as in R2U2's traces
    is_kept: bool = False  # a silence does not make it unknown
    is_timed: bool = False  # each step also has the time of its latest sample
    is_measured: bool = False  # it is counted, but from a sensor that can fall silent


class ReadOptions(NamedTuple):
    """What a user can say where a log is ambiguous.

    Args:
        time: The time column's name, or "none" to take each row as a step.
        time_unit: That of a numeric time column: "ns", "us", "ms", "s", "min", "h" or "d".
        time_format: The spelling of a column of dates, as for `strptime`.
        decimal: The decimal mark.
        dbc: The database by which a log is read as CAN frames.
        header_line: The number of the line of text that names the columns.
        message_folders: Folders of .msg files, for a ROS bag that lacks its definitions.
        vehicle: The system id to follow, where a MAVLink link is shared.
        xtce: The definition by which a log is read as CCSDS packets.
        container: The XTCE container that starts every packet.
        packet_prefix: How many bytes stand before each packet.

    For example, `ReadOptions(time="stamp", time_unit="ms")`.
    """

    time: str | None = None
    time_unit: str | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    message_folders: tuple[str, ...] = ()
    vehicle: int | None = None
    xtce: str | None = None
    container: str | None = None
    packet_prefix: int | None = None
    header_line: int | None = None
    dbc: str | None = None


class OpenClock(Protocol):
    """What reading a log's time column has shown. `time.read.Clock` is one."""

    column: int
    is_numeric: bool
    unit: str | None

    @property
    def epoch(self) -> float | None:
        """The Unix time of second 0, if the stamps have dates."""


class Log(ABC):
    """An open log of any format: its columns, and their samples in pieces."""

    name: str
    columns: list[str]
    has_header = True
    is_ordered = True  # whether a column's position means anything
    is_in_memory = False
    is_live = False
    is_link = False  # live, and no pipe
    has_open_columns = False  # whether `columns` are only the names that may come
    has_many_rates = False  # so a row without a sample is normal, and no empty cell
    origin: str | None = None  # the date, as written, from which times count
    heard_at: float | None = None  # when anything last came, on the monotonic clock
    now: float | None = None  # the present in the traces' time, if that is arrival time
    zero_at: float | None = None  # and then its second 0, on the monotonic clock
    malformed = 0  # how many cells, rows and messages a live source lost
    read_elsewhere: Sequence[str] = ()  # the columns that a watch's other files read

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.units: dict[int, str] = {}  # by column, from a row of units under the header
        self.warnings: list[str] = []
        self.losses: list[Loss] = []
        self.clock: OpenClock | None = None  # once it has been opened
        self._indexed: list[str] = []  # the columns grow as a reader derives more
        self._column_index = index_of(())

    @abstractmethod
    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        """Consecutive pieces of the log. Unless `needs_time`, its times only label the rows."""

    def wait_for_columns(self) -> Iterator[None]:
        """Yield at each tick until `columns` are settled, which a file's are at once."""
        yield from ()

    def head(self, column: int) -> list[str]:
        """A column's first cells as trimmed text, by which the clock is told from the others."""
        return []

    def holds_numbers(self, column: int) -> bool:
        """Whether a column's type says that it holds no dates."""
        return False

    def decimal_mark(self, columns: list[int]) -> DecimalMark:
        """How the numbers in these columns' text are written."""
        return self.options.decimal or "."

    def warn(self, *texts: str) -> None:
        """Add warnings, each once."""
        self.warnings += [text for text in dict.fromkeys(texts) if text not in self.warnings]

    def fastest_period(self, requests: Sequence[Request]) -> Fraction | None:
        """The period to use where none is stated, unless a row is then a step."""
        return None

    def is_logged_on_change(self, column: int) -> bool:
        """Whether the format says that a column's value holds however long it is silent."""
        return False

    def may_omit(self, name: str) -> bool:
        """Whether the lack of this column just means that nothing of the kind happened."""
        return False

    def messages(self) -> list[tuple[float, str]]:
        """The vehicle's own text messages, with their times."""
        return []

    def modes(self) -> list[tuple[float, str]]:
        """When each flight mode began."""
        return []

    def leave_out(
        self, reason: str, place: str = "", samples: int | None = None, topic: str | None = None
    ) -> None:
        """Enter in the ledger what the reader cannot deliver. The arguments are a `Loss`'s."""
        loss = Loss(reason, place, samples, topic)
        if loss not in self.losses:
            self.losses.append(loss)

    def error(self, row: int, cause: str) -> InputError:
        """An error about a row, which counts from 0."""
        return InputError(f"row {row + 1}: {cause}", Location(self.name))

    def find(self, name: str) -> int | None:
        """A column by its name, or failing that, by the name in another case or spacing."""
        if self._indexed != self.columns:
            self._indexed = list(self.columns)
            self._column_index = index_of(tuple(self.columns))
        try:
            return self._column_index.find(name)
        except InputError as error:
            raise InputError(error.cause, Location(self.name)) from None

    def require(self, name: str) -> int:
        """A column's position. Raises `InputError` where there is none of that name."""
        column = self.find(name)
        if column is None:
            raise InputError(self.lacks(name), Location(self.name))
        return column

    def lacks(self, name: str) -> str:
        """The message for a missing column, with the nearest name."""
        listed = ", ".join(self.columns[:12]) + (", …" if len(self.columns) > 12 else "")
        return f"there is no column {name!r}" + (suggest(name, self.columns) or f" among {listed}")


class ColumnIndex:
    """Some columns' positions by their names, in each way of spelling those."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._by_spelling: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def find(self, name: str) -> int | None:
        """A column's position by its name, or failing that, by it in another case or spacing."""
        columns = self._columns
        for spelling in (str, caseless, loose):
            wanted = spelling(name)
            matches = self._spelt(spelling).get(wanted, []) if wanted else []
            matches = [at for at in matches if means_the_same(name, columns[at])]
            if len(matches) > 1:
                places = " and ".join(f"{i + 1} ({columns[i]!r})" for i in matches[:5])
                raise InputError(f"{name!r} could be column {places}")
            if matches:
                return matches[0]
        return None

    def _spelt(self, spelling: Callable[[str], str]) -> dict[str, list[int]]:
        if spelling not in self._by_spelling:
            positions: dict[str, list[int]] = {}
            for at, column in enumerate(self._columns):
                positions.setdefault(spelling(column), []).append(at)
            self._by_spelling[spelling] = positions
        return self._by_spelling[spelling]


index_of = lru_cache(maxsize=16)(ColumnIndex)
"""For a tuple of columns. The logs of a fleet mostly have the same."""
