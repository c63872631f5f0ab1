"""R2U2's own suite and benchmarks."""

import json
import re

from stethos import Monitor

# R2U2's verdict where the definition gives another, which docs/reference/r2u2.md explains.
DIFFERENCES = {
    ("booleanizer_operators.log", 3, 3): "?",
    ("booleanizer_operators.log", 4, 3): "?",
}


def expanded(text):
    verdicts = {}
    for number, last, verdict in re.findall(r"^(\d+):(\d+),(.)", text, re.M):
        so_far = verdicts.setdefault(int(number), [])
        so_far += verdict * (int(last) + 1 - len(so_far))
    return verdicts


def test_the_suite_gives_the_expected_verdicts(data, cli):
    folder, differences, compared = data / "r2u2/test", {}, 0
    suites = [json.loads(path.read_text()) for path in (folder / "suites").iterdir()]
    for case in (case for suite in suites for case in suite.get("tests", [])):
        files = folder / "c2po" / case["mltl"], folder / "trace" / case["trace"]
        printed, oracle = (
            cli("monitor", *files, "--verdicts").out,
            folder / "oracle" / case["oracle"],
        )
        steps, ours = cli("monitor", *files, "--json").json["steps"], expanded(printed)
        for number, expected in expanded(oracle.read_text()).items():
            got = ours.get(number, []) + ["?"] * steps
            for step, verdict in enumerate(expected[:steps]):
                compared += 1
                if got[step] != verdict:
                    differences[oracle.name, number, step] = got[step]
        assert re.findall("Contract.*", printed) == re.findall("Contract.*", oracle.read_text())
    assert differences == DIFFERENCES
    assert compared > 80_000


def test_every_specification_compiles(data):
    paths = [*(data / "r2u2").rglob("*.c2po"), *(data / "r2u2").rglob("*.mltl")]
    # This one has a bracket too many.
    paths = [path for path in paths if path.name != "test0036.c2po"]
    assert len(paths) > 70
    for path in paths:
        assert Monitor.from_file(path, mission_time=100).stream().close().steps == 0


def test_cysat_counter_fault(data, cli):
    folder = data / "r2u2/benchmarks/cysat"
    ran = cli("monitor", folder / "c2po/eps.c2po", folder / "trace/eps.csv", "--json")
    (first, *_) = ran.json["specs"]["SPEC12"]["explanations"]
    assert (ran.status, first["first"]) == (1, 2)
    assert first["causes"][0]["values"]["Num_Under_Voltage"] == 2308


def test_sounding_rocket(data):
    folder = data / "r2u2/benchmarks/sounding-rocket"
    log = folder / "trace/SACLaunchData.csv"
    result = Monitor.from_file(folder / "c2po/rocket.c2po").run(log)
    speeds = [float(line.split(",")[6]) for line in log.read_text().splitlines()[1:]]
    assert result["SPEC_OR_3"].verdicts.tolist() == [speed < 536 for speed in speeds]


def test_mltl_atoms_are_columns(cli, write):
    spec = write("f.MLTL", "# two formulas\nG[0,1]a0 & !a2\n\n(true)U[1](a1) # second")
    ran = cli("monitor", spec, write("t.csv", "1,0,0\n1,1,1\n"), "--verdicts")
    assert ran.out.split() == ["0:0,T", "0:1,F", "1:1,T"]


def test_a_map_gives_the_columns(cli, write):
    spec = write("f.c2po", "INPUT b: bool; v: int[2]; FTSPEC b && v[0] < v[1];")
    ran = cli(
        "monitor", spec, write("t.csv", "9,1,2,1\n9,2,1,1\n"), "--verdicts",
        "--map", write("f.map", "v[0..1]:1\nb:3\n"),
    )  # fmt: skip
    assert ran.out.split() == ["0:0,T", "0:1,F"]
