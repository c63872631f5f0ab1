"""A monitor is all clear only on evidence, and guesses nothing in silence."""

import json
import subprocess
import sys
import tracemalloc
from xml.etree import ElementTree

import pytest
from targets.test_c import build, run

from stethos import InputError, Monitor
from tests.trace.test_bags import db3, mcap


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in rows)


@pytest.fixture
def monitor(cli, write):
    def judge(specification, log, *flags, name="log.csv"):
        return cli("monitor", write("s.stx", specification), write(name, log), *flags)

    return judge


def piped(specification, text, *flags):
    command = [sys.executable, "-m", "stethos", "monitor", specification, "-", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)


WARM = "INPUT heat: float; SPEC warm: heat > 5;"
ANSWERED = "RATE 1Hz; INPUT ask, say: event; SPEC answered: ask -> F[0,1s] say;"

NOT_DECIDED = {
    "only NaN": (WARM, table(time=range(4), heat=["nan"] * 4)),
    "no rows": (WARM, "time,heat\n"),
    "a sensor that dies": (WARM, table(time=range(40), heat=[9] * 12 + [None] * 28)),
    "one that dies early": (WARM, table(time=range(40), heat=[9] * 3 + [None] * 37)),
    "one that dies at once": (WARM, table(time=range(40), heat=[9] + [None] * 39)),
    "one that dies before it has a rhythm": (
        WARM,
        table(time=range(40), heat=[9, 9, None, None, None, 9] + [None] * 34),
    ),
    "a pause after the first row": (WARM, table(time=[0, *range(50, 60)], heat=[9] * 11)),
    "an uneven sensor that dies": (
        WARM,
        table(
            time=range(400), heat=[9 if t % 5 in (0, 1) and t < 90 else None for t in range(400)]
        ),
    ),
    "an event on an empty column": (
        'INPUT surge: event from "amps" > 9; SPEC calm: !surge;',
        table(time=range(4), amps=[None] * 4),
    ),
    "an event on a sensor that dies": (
        'INPUT surge: event from "amps" > 9; SPEC calm: !surge;',
        table(time=range(40), amps=[1] * 9 + [None] * 31),
    ),
    "a gap": ("RATE 1Hz;" + WARM, table(time=[*range(9), *range(50, 59)], heat=[9] * 18)),
    "an answer across a restart": (
        "RATE 1Hz; INPUT ask, say: bool; SPEC answered: ask -> F[0,3s] say;",
        table(time=[7, 8, 9, 0, 1, 2, 3, 4], ask=[0, 0, 1] + [0] * 5, say=[0, 0, 0, 1] + [0] * 4),
    ),
    "an instance without a sample": (
        'INPUT p: float[2] from "tyre{i}"; SPEC full: foreach(x: p)(x > 2);',
        table(time=range(3), tyre0=[3] * 3, tyre1=[None] * 3),
    ),
    "an event that tests NaN against a limit": (
        'INPUT surge: event from "amps" > 9; SPEC calm: !surge;',
        table(time=range(4), amps=["nan", "nan", 1, 1]),
    ),
    "a measure of NaN": (
        "INPUT w: float; MEASURE peak := max(w);",
        table(time=range(4), w=[1, "nan", "nan", 1]),
    ),
    "an integral over NaN": (
        "RATE 1Hz; INPUT w: float; SPEC spent: integral(w) < 50;",
        table(time=range(30), w=[4, 4] + ["nan"] * 27 + [4]),
    ),
    "a phase over NaN": (
        "RATE 1Hz; INPUT w: float; SPEC peak: LAST -> max(w, true) < 50;",
        table(time=range(30), w=[4, 4] + ["nan"] * 27 + [4]),
    ),
}


@pytest.mark.parametrize("case", NOT_DECIDED)
def test_what_the_data_cannot_decide_exits_3(monitor, case):
    ran = monitor(*NOT_DECIDED[case])
    assert ran.status == 3
    assert "not decided" in (ran.out + ran.err).lower()


def test_python_and_junit_agree_with_the_status(monitor, write, tmp_path):
    specification, log = NOT_DECIDED["a sensor that dies"]
    result = Monitor.from_text(specification).run(write("log.csv", log))
    assert not result.passed()
    with pytest.raises(AssertionError, match="warm"):
        result.assert_passed()
    monitor(specification, log, "--junit", tmp_path / "j.xml")
    [case] = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert case.find("error") is not None
    assert case.get("classname") == "stethos.s"


def test_the_two_ends_of_a_log_alone_give_no_3(monitor):
    text = "RATE 1Hz; INPUT x: float; SPEC soon: G[0,3s] x < 9; smooth: mean(x, 3s) < 9;"
    assert monitor(text, table(time=range(12), x=[1] * 12)).status == 0


def test_a_signal_that_is_logged_on_change_can_say_so(monitor):
    log = NOT_DECIDED["a sensor that dies"][1]
    assert monitor(WARM.replace("float", "float on change"), log).status == 0


@pytest.mark.parametrize("rate", ["", "RATE 1Hz;"])
@pytest.mark.parametrize(
    "sampled, passes",
    [([0], False), ([0, 1, 5], False), ([0, 35, 36, 38], False), ([0, 30], True), ([0, 9], True)],
)
def test_every_road_sees_a_lapse(monitor, tmp_path, rate, sampled, passes):
    heat = [9 if second in sampled else None for second in range(40)]
    log = table(time=range(40), heat=heat)
    status = 0 if passes else 3
    ran = monitor(rate + WARM, log, "--json")
    assert (ran.status, ran.json["coverage"]["lapsed"]) == (status, [] if passes else ["heat"])
    warm = Monitor.from_text(rate + WARM)
    for has_times in (False, True):
        stream = warm.stream()
        for second, value in enumerate(heat):
            stream.step({"heat": value} | ({"time": second} if has_times else {}))
        assert stream.close().passed() == passes
    assert run(build(tmp_path, warm), text=log).returncode == status


def test_a_stream_without_a_rate_sees_a_gap():
    for last, passes in [(10, True), (70, False)]:
        stream = Monitor.from_text(WARM).stream()
        for second in [*range(10), last]:
            stream.step({"time": second, "heat": 9})
        assert stream.close().passed() == passes


def test_a_measure_says_what_it_missed(monitor):
    text = "RATE 1Hz; INPUT w: float; MEASURE used := integral(w); peak := max(w);"
    found = monitor(text, NOT_DECIDED["a phase over NaN"][1], "--json").json
    assert found["measures"] == {"used": None, "peak": 4}
    assert found["missed_steps"]["peak"] == 27


def test_an_empty_pipe_and_an_event_that_never_came(write):
    assert piped(write("a.stx", WARM), "").returncode == 3
    text = 'INPUT heat: float; trip: event from "tripped"; SPEC calm: !trip; warm: heat > 5;'
    ran = piped(write("b.stx", text), '{"heat": 9, "triped": 1}\n', "--json")
    assert (ran.returncode, json.loads(ran.stdout)["not_decided"]) == (3, ["calm"])


def test_time_runs_on_while_a_stamped_source_is_silent(write):
    text = "RATE 10Hz; INPUT v: float timeout 0.3s; SPEC up: v > 1; fresh: age(v) < 0.3s;"
    command = [sys.executable, "-m", "stethos", "monitor", write("s.stx", text), "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "--silence", "0.3"], text=True, **pipes) as process:
        print('{"time": 0, "v": 5}\n{"time": 0.1, "v": 5}', file=process.stdin, flush=True)
        lines = []
        while not lines or lines[-1].get("last", 0) < 20:
            lines.append(json.loads(process.stdout.readline()))
        summary = json.loads(process.communicate()[0].splitlines()[-1])["summary"]
    assert any(line.get("source") == "silent" for line in lines)
    assert [own["status"] for own in summary["specs"].values()] == ["undecided", "fail"]
    assert not summary["coverage"]["complete"]


def test_a_segment_that_nobody_writes_is_not_read(write):
    import threading

    stop = threading.Event()
    watcher = Monitor.from_text("RATE 50Hz; INPUT n: int; SPEC low: n < 9;")
    live = watcher.follow(f"shm:{write('segment', bytes([3] * 8))},n=i8@0", silence=0.2, stop=stop)
    for _ in live:
        stop.set()
    assert live.totals.exit_status == 3


def test_gaps_in_mavlink_sequence_numbers_are_losses(write):
    from pymavlink.dialects.v20 import common

    link = common.MAVLink(None, 1, 1)
    content = b""
    for number in (0, 1, 2, 6, 7):
        link.seq = number
        packet = link.system_time_encode(0, 100 * number).pack(link)
        content += (1_700_000_000_000_000 + 100_000 * number).to_bytes(8, "big") + packet
    text = 'INPUT t: int from "SYSTEM_TIME.time_boot_ms"; SPEC runs: t >= 0;'
    result = Monitor.from_text(text).run(write("a.tlog", content))
    assert [loss.samples for loss, _ in result.coverage.left_out] == [3]
    assert result.exit_status == 3


def test_a_text_file_in_a_folder_is_judged(cli, write, tmp_path):
    (tmp_path / "logs").mkdir()
    write("logs/one.csv", table(time=[0, 1], heat=[9, 9]))
    write("logs/two.txt", table(time=[0, 1], heat=[9, 1]))
    assert cli("monitor", write("s.stx", WARM), tmp_path / "logs").status == 1


FAILING = {
    "an answer before its request": (
        ANSWERED,
        table(time=[0, 0.3, 0.9, 2, 3, 4], ask=["", "", 1, "", "", ""], say=["", 1] + [""] * 4),
    ),
    "jitter": (
        "RATE 1Hz; INPUT on: bool; SPEC short: !(TAU >= 2 && H[0,2s] on);",
        table(time=[0, 1.3, 1.7, 3, 4, 5, 6], on=[0, 1, 1, 1, 0, 0, 0]),
    ),
    "a spike in a step that a window looks at": (
        "RATE 1Hz; INPUT x: float; SPEC before: H[1,1] x < 7;",
        table(time=[0, 1, 1.4, 1.7, 2, 3, 4], x=[1, 1, 50, 1, 1, 1, 1]),
    ),
    "a clock that only the row of units shows": (
        "RATE 1000Hz; INPUT line: float; SPEC back: line < 1 -> F[0,3ms] line > 4;",
        "axis,line\nsecond,Volt\n"
        + "".join(f"{i / 500},{5 * (i not in (2, 3, 4))}\n" for i in range(9)),
    ),
    "a date in six columns": (
        "RATE 1Hz; INPUT on: bool; SPEC off: on -> F[0,3s] !on;",
        "Year,Month,Day,Hour,Minute,Second,on\n"
        + "".join(f"2025,3,9,8,30,{s},{int(0 < s < 9)}\n" for s in (0, 3, 6, 9, 12)),
    ),
}


@pytest.mark.parametrize("case", FAILING)
def test_a_violation_by_the_stamps_is_found(monitor, case):
    assert monitor(*FAILING[case]).status == 1


def test_an_answer_that_is_late_by_the_stamps_is_no_pass(monitor):
    log = table(time=[0, 0.2, 1.9, 3, 4], ask=["", 1, "", "", ""], say=["", "", 1, "", ""])
    assert monitor(ANSWERED, log).status in (1, 3)


def test_the_exported_program_sees_each_sample(tmp_path):
    program = build(tmp_path, Monitor.from_text("RATE 1Hz;" + WARM), "CFLAGS=-O0")
    assert run(program, text=table(time=[0, 0.4, 0.6, 1, 2], heat=[9, 1, 9, 9, 9])).returncode == 1
    assert run(program, text=table(time=range(4), heat=[9] * 4)).returncode == 0
    assert run(program, text=table(time=range(4), heat=["nan"] * 4)).returncode == 3
    assert run(program, text="time,heat\n").returncode == 3


def test_a_rate_is_between_a_signals_own_samples():
    text = "RATE 20Hz; INPUT depth: float; MEASURE fastest := max(rate(depth));"
    result = Monitor.from_text(text).run({"time": [0, 0.5, 1, 1.5], "depth": [0, 1, 2, 3]})
    assert result.measures["fastest"] == pytest.approx(2)


REFUSED = {
    "a sign": ('INPUT i: float from "I+"; SPEC i > 0;', "time,I-\n0,1\n", "no column 'I+'"),
    "a unit's case": ('INPUT r: float from "R (MOhm)"; SPEC r > 0;', "R (mOhm)\n1\n", "no column"),
    "milliseconds": (
        "RATE 1Hz;" + WARM,
        table(stamp=[0] * 5, time=range(0, 5000, 1000), heat=[9] * 5),
        "--time-unit",
    ),
    "a clock for each signal": (
        "RATE 1Hz; INPUT a, b: float; SPEC a < b;",
        table(time_a=[0, 2, 4], a=[1] * 3, time_b=[0, 7, 14], b=[2] * 3),
        "--time",
    ),
    "an event's spelling": (
        'INPUT opens: event from "door" == "open"; SPEC !opens;',
        "door\nshut\nOPEN\n",
        "'OPEN'",
    ),
    "a word in another case": (
        'INPUT falls: event from "text" contains "stall"; SPEC !falls;',
        "text\nReady\nStall warning\n",
        "'Stall warning'",
    ),
    "a truncated quotient": (
        "INPUT lost, sent: int; SPEC lost / sent < 0.05;",
        "lost,sent\n7,8\n",
        "1.0 * lost / sent",
    ),
    "an instance beyond the size": (
        'INPUT p: float[2] from "tyre[*]"; SPEC foreach(x: p)(x > 2);',
        "tyre[0],tyre[1],tyre[2]\n3,3,0\n",
        "tyre[2]",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_guess_is_refused(monitor, case):
    specification, log, cause = REFUSED[case]
    ran = monitor(specification, log)
    assert ran.status == 2
    assert cause in ran.err


def test_a_repeated_key_is_refused_in_a_file_and_left_out_of_a_pipe(monitor, tmp_path):
    line = '{"heat": 1, "heat": 9}\n'
    assert "'heat' comes twice" in monitor(WARM, line, name="log.jsonl").err
    ran = piped(tmp_path / "s.stx", line + '{"heat": 9}\n')
    assert (ran.returncode, "'heat' comes twice" in ran.stderr) == (3, True)


def test_a_default_that_stood_in_is_shown_beside_the_status(monitor):
    text = 'INPUT heat: float from "heat" or 20; fan: int; SPEC warm: heat > 5; runs: fan > 0;'
    ran = monitor(text, "temperature,fan\n1,1\n")
    assert "its default 20 stood in" in next(row for row in ran.out.splitlines() if "warm" in row)


def test_an_item_that_has_left_an_array_is_unknown(tmp_path):
    log = mcap(tmp_path / "a.mcap", enumerate([{"e": [1, 8]}, {"e": [1]}, {"e": [1]}]))
    text = (
        'RATE 1Hz; INPUT e: float from "/a.e[1]"; SPEC there: known(e); gone: TAU > 0 -> !known(e);'
    )
    result = Monitor.from_text(text).run(log)
    assert (result["there"].violations, result["gone"].status) == ([(1, 2)], "pass")


def test_an_empty_message_is_an_event(tmp_path):
    from tests.trace.test_bags import FLOAT, cdr

    speeds = [("/speed", FLOAT, second, cdr(2)) for second in range(6)]
    log = db3(tmp_path / "a.db3", [*speeds, ("/halt", "std_msgs/msg/Empty", 2, b"\0\1\0\0\0")])
    text = """RATE 1Hz; INPUT halt: event from "/halt"; v: float from "/speed.data";
        SPEC stops: halt -> F[0,1s] v < 1;"""
    assert Monitor.from_text(text).run(log)["stops"].violations == [(2, 2)]


def within(seconds, unit="seconds"):
    formula = f"(H ((O[{seconds},{seconds}] ((go & (Z (! go))) & (! done))) -> "
    formula += f"(O[0,{seconds - 1}] ((Z FALSE) | done))))"
    text = f"when go the arm shall within {seconds} {unit} satisfy done"
    return {"reqid": "prompt", "fulltext": text, "semantics": {"ptExpanded": formula}}


@pytest.mark.parametrize("period", [0.05, 0.1, 0.25, 1, 2, 5])
@pytest.mark.parametrize("rows", [1, 2, 3, 15, 16, 17, 40, 41, 70, 90])
def test_frets_seconds_are_seconds(write, period, rows):
    steps = range(200)
    log = {"go": [i >= 5 for i in steps], "done": [i >= 5 + rows for i in steps]}
    fret = Monitor.from_file(write("e.json", json.dumps([within(4)])))
    timed = fret.run(log | {"time": [round(i * period, 6) for i in steps]})
    assert timed.exit_status == (rows * period > 4 + 1e-9)
    assert fret.run(log).exit_status == (rows > 4)


def test_a_fret_requirement_that_cannot_be_read_is_not_decided(cli, write):
    odd = {"reqid": "odd", "semantics": {"ptExpanded": "(H (filtered(go) < 3))"}}
    export = write("e.json", json.dumps([within(2, "ticks"), odd]))
    ran = cli("monitor", export, write("l.csv", "go,done\n0,0\n1,1\n"), "--json")
    assert (ran.status, ran.json["not_decided"]) == (3, ["odd"])
    assert cli("verify", export).status == 3


def test_a_flat_formula_is_refused_before_it_is_parsed(monkeypatch):
    Monitor.from_text(WARM)
    monkeypatch.setattr("lark.Lark.parse", None)
    with pytest.raises(InputError, match="past the limit"):
        Monitor.from_text("INPUT p: bool; SPEC " + "&&".join(["p"] * 330_000) + ";")


def test_a_leap_of_the_clock_holds_no_signal_for_each_step():
    watcher = Monitor.from_text("RATE 10Hz; INPUT x, y: float; SPEC a: x < 4; b: x + y < 9;")
    tracemalloc.start()
    result = watcher.run({"time": [0, 0.1, 8e5, 8e5 + 0.1], "x": [1] * 4, "y": [1] * 4})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.exit_status == 3
    assert peak < 4 * result.steps  # a float for each step would take 8 bytes


@pytest.mark.parametrize("rate", ["", "RATE 1Hz;"])
def test_every_road_misses_the_sensor_of_an_event(tmp_path, write, rate):
    watcher = Monitor.from_text(rate + 'INPUT surge: event from "amps" > 9; SPEC calm: !surge;')
    program = build(tmp_path / "c", watcher, "CFLAGS=-O0")
    for samples, status in [(40, 0), (9, 3), (0, 3)]:
        amps = [1] * samples + [None] * (40 - samples)
        log = table(time=range(40), amps=amps)
        timed, untimed = watcher.stream(), watcher.stream()
        for second, value in enumerate(amps):
            timed.step({"time": second, "amps": value})
            untimed.step({"amps": value})
        results = watcher.run(write("log.csv", log)), timed.close(), untimed.close()
        assert [own.exit_status for own in results] == [status] * 3
        assert run(program, text=log).returncode == status
