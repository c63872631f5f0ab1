"""Images that version 1 of the format wrote. Never write them again: they must go on opening."""

from pathlib import Path

from stethos import Monitor

HERE = Path(__file__).parent


def test_requirements(examples):
    result = Monitor.from_file(HERE / "requirements-v1.stxi").run(
        examples / "tutorial/telemetry.csv"
    )
    assert {name: each.violations for name, each in result.items()} == {
        "pump_starts": [],
        "flow_returns": [(6, 8)],
        "cool": [(8, 8)],
    }
    assert result.explain()["cool"][0].causes[0].values == {"celsius": 49}


def test_health():
    stream = Monitor.from_file(HERE / "health-v1.stxi").stream()
    stream.step({"main.cmd": "start", "main.current": "none"})
    assert (stream.health["main"].state, stream.health["spare"].state) == ("burnt-out", "ok")
