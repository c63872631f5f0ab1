import subprocess

import numpy as np
import pytest
from targets import cases

from stethos import InputError, Monitor
from stethos.targets.fpga.assembler import assemble, input_scale
from stethos.targets.fpga.export import export_verilog
from stethos.targets.fpga.isa import POSTERIOR_BITS, Capacities, Kind

SIZES = Capacities(instructions=512, runs=1024, samples=256, inputs=8)


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    """One build, which every test loads with a program of its own."""
    folder = tmp_path_factory.mktemp("verilog")
    export_verilog(cases.random_case(0).monitor.program, folder, SIZES)
    subprocess.run(
        ["iverilog", "-o", "sim", "testbench.v", "stethos_monitor.v"], cwd=folder, check=True
    )
    return folder / "sim"


def samples_text(program, rows):
    """Input values, a row a step and in the program's order, as the testbench reads them."""
    scales = [float(input_scale(program, i)) for i in range(len(program.inputs))]
    lines = []
    for row in rows:
        pairs = zip(row, scales, strict=True)
        cells = ["0 0" if x != x else f"1 {round(x / scale)}" for x, scale in pairs]
        lines.append(" ".join([str(len(scales)), *cells]) + "\n")
    return "".join(lines)


def check(simulation, folder, case):
    program = case.monitor.program
    facts = export_verilog(program, folder, SIZES)
    rows = list(zip(*(case.data[each.name] for each in program.inputs), strict=True))
    (folder / "samples.txt").write_text(samples_text(program, rows))
    command = ["vvp", "-n", simulation, *["+finite"] * (case.end == "finite")]
    printed = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=300
    ).stdout
    results, _, cycles = printed.partition("cycles")
    results = np.array(results.split(), int).reshape(-1, 4)
    assert int(cycles.split()[0]) <= facts["worst_step_cycles"]

    def reported(kind, index):
        return results[(results[:, 0] == kind) & (results[:, 1] == index)][:, 2:]

    letters, posteriors = case.expected()
    stream = case.monitor.stream()
    glances = [(stream.step(dict(zip(case.data, row, strict=True))), stream.now)[1]
               for row in zip(*case.data.values(), strict=True)]  # fmt: skip
    for i, expected in enumerate(letters):
        found = ""
        for last, verdict in reported(Kind.ASYNCHRONOUS, i):
            found = found.ljust(last + 1, "F?T"[verdict])
        assert found == expected, program.requirements[i].text
        synchronous = [(False, None, True)[verdict] for _, verdict in reported(Kind.SYNCHRONOUS, i)]
        assert synchronous == [now[program.requirements[i].name] for now in glances]
    for i, expected in enumerate(posteriors):
        found = reported(Kind.POSTERIOR, i)[:, 1] / 2**POSTERIOR_BITS
        np.testing.assert_allclose(found, expected, rtol=0, atol=facts["posterior_error"])
    return facts


@cases.needs("iverilog")
@pytest.mark.parametrize("seed", range(10))
def test_random_specifications(simulation, tmp_path, seed):
    check(simulation, tmp_path, cases.random_case(seed, steps=24))


@cases.needs("iverilog")
def test_the_altimeter_example(simulation, tmp_path):
    assert check(simulation, tmp_path, cases.altimeter_case())["posterior_error"] < 1e-4


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sin(x) > 0", "cannot do sin"),
        ("lowpass(x, 1s) > 0", "cannot do lowpass"),
        ("1 / x > 0", "cannot do division"),
        ("x * x * x > 0", "over 64 bits"),
        ("x > 0 -> F[0, 5000] x < 0", "needs 15,0.* runs"),
    ],
)
def test_what_the_hardware_cannot_do_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        assemble(Monitor.from_text(f"RATE 1Hz; INPUT x: float; SPEC {formula};").program, SIZES)


@cases.needs("yosys")
def test_yosys_synthesises_it(cli, tmp_path):
    sizes = [
        word for pair in SIZES._asdict().items() for word in ("--capacity", "{}={}".format(*pair))
    ]
    ran = cli("compile", cases.ALTIMETER, "--target", "verilog", "-o", tmp_path, *sizes)
    assert "cycles" in ran.out
    script = "read_verilog stethos_monitor.v; synth -top stethos_monitor -run :fine; check -assert"
    subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=True, timeout=300)
