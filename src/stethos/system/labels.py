"""A column that says, row by row, which fault is present."""

from stethos._base.names import loose

COLUMNS = ("fault", "label", "anomaly")
"""The names under which a benchmark looks for it."""

UNKNOWN = "unknown"
"""The name of a fault unlike any that a detector or a model knows."""

SENSOR_SUFFIX = ".sensor"
"""What follows a reading's name, in the name of the sensor that takes it."""

_HEALTHY = {"", "0", "0_0", "false", "no", "none", "ok", "normal", "nominal", "healthy", "good"}


def fault_named(cell: str | None) -> str | None:
    """The fault that a cell names, or None for a healthy row.

    >>> [fault_named(cell) for cell in ("Normal", "0.0", "2.0", "leak")]
    [None, None, '2', 'leak']
    """
    if cell is None or loose(cell) in _HEALTHY:
        return None
    return cell.removesuffix(".0") if cell.removesuffix(".0").isdigit() else cell
