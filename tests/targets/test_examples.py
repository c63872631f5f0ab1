import numpy as np
import pytest

from stethos import Monitor

STEP = np.arange(600)
LATE = STEP >= 300
ATTACKS = {
    "no_jamming": {"SYS_STATUS.errors_comm": np.cumsum(LATE)},
    "no_flood": {"COMMAND_ACK.command": LATE * 16},
    "no_unusual_command": {"COMMAND_ACK.command": (STEP == 300) * 246},
    "no_bad_gain": {"ATTITUDE.roll": LATE * 0.5 * np.sin(STEP)},
}


@pytest.mark.parametrize("violated", [None, *ATTACKS])
def test_each_attack_on_the_link_breaks_its_own_requirement(examples, violated):
    quiet = {
        "SYS_STATUS.errors_comm": STEP // 200,
        "COMMAND_ACK.command": (STEP % 100 == 0) * 16,
        "ATTITUDE.roll": 0.05 * np.sin(STEP / 10),
        "setting.changed": STEP == 290,
        "HEARTBEAT.base_mode": np.full(len(STEP), 129),
    }
    result = Monitor.from_file(examples / "health/link.stx").run(quiet | ATTACKS.get(violated, {}))
    assert {name for name in ATTACKS if result[name].counts.false} == {violated} - {None}


@pytest.mark.parametrize(
    ("charge", "amps", "states"),
    [(1, 1, ["ok", "ok"]), (0.15, 1, ["weak", "ok"]), (1, 5, ["ok", "high"])],
)
def test_prognostics_tell_a_weak_pack_from_a_high_load(examples, charge, amps, states):
    left = charge - amps * STEP[:200] / 3600 / 2
    volts = np.interp(left, np.linspace(0, 1, 5), [2.7, 3.6, 3.75, 3.9, 4.2]) - 0.19 * amps
    monitor = Monitor.from_file(examples / "health/battery.stx")
    health = monitor.run({"volts": volts, "amps": np.full(200, amps)}).health
    assert [health[node].latest.state for node in ("Pack", "Load")] == states
