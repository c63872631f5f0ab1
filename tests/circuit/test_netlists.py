"""Verilog, BLIF and flip-flops, against hand-worked values and the tools that write them."""

import shutil
import subprocess
from itertools import product
from random import Random

import pytest
from circuit import definition

from stethos import InputError, Netlist, dxf
from stethos.circuit import cells
from stethos.circuit.diagnosers import Exact
from stethos.system import Observation

needs_yosys = pytest.mark.skipif(not shutil.which("yosys"), reason="Yosys is not installed")

SOURCE = """
module half(input a, b, output s, c); assign s = a ^ b; assign c = a & b; endmodule
module top(input clk, rst, en, input [1:0] a, input [0:1] b, output reg [1:0] q,
           output [2:0] sum, output one, through, less);
  wire carry;
  half h(a[0], b[1], sum[0], carry);
  assign sum[2:1] = a[1] + b[0] + carry;
  assign one = 1, through = en, less = en ? a < b : q[0];
  always @(posedge clk) if (rst) q <= 2; else if (en) q <= q + a;
endmodule
"""


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def outputs(netlist, inputs):
    values = netlist.simulate(dict.fromkeys(netlist.inputs, False) | inputs)
    return {name: values[netlist.graph.nets[net]] for name, net in netlist.readable.items()}


def suspects(netlist, *readings):
    engine = Exact(netlist)
    for time, reading in enumerate(readings):
        engine.observe(Observation(time, reading))
    return {gate for candidate in engine.diagnosis().candidates for gate in candidate.faults}


@needs_yosys
def test_all_that_yosys_and_abc_write_computes_the_source(tmp_path):
    (tmp_path / "source.v").write_text(SOURCE)
    script = """read_verilog source.v; synth -top top; write_verilog nested.v
        write_blif nested.blif; flatten; opt_clean; write_verilog flat.v
        write_verilog -noexpr cells.v; write_blif -icells -conn -cname -attr cells.blif
        abc -g all; write_verilog rich.v; write_verilog -noexpr rich-cells.v
        abc -lut 4; write_verilog lut.v; write_verilog -noexpr lut-cells.v
        dffunmap; opt_clean -purge; write_blif plain.blif"""
    run("yosys", "-q", "-p", script.replace("\n", ";"), folder=tmp_path)
    if abc := shutil.which("yosys-abc") or shutil.which("berkeley-abc"):
        script = "read plain.blif; write_verilog abc.v; write_blif abc.blif; write_bench abc.bench"
        run(abc, "-c", script, folder=tmp_path)
    (tmp_path / "source.v").unlink()
    for path in tmp_path.glob("*.[vb]*"):
        netlist = Netlist.from_file(path)
        for rst, en, a, b, q in product(range(2), range(2), range(4), range(4), range(4)):
            given = {"rst": rst, "en": en, "a[0]": a & 1, "a[1]": a >> 1, "b[1]": b & 1}
            got = outputs(netlist, given | {"b[0]": b >> 1, "q[0]": q & 1, "q[1]": q >> 1})
            assert sum(got[f"sum[{i}]"] << i for i in range(3)) == a + b, path.name
            captured = got["q[0].next"] + 2 * got["q[1].next"]
            assert captured == (2 if rst else (q + a * en) % 4), path.name
            wanted = (1, en, a < b if en else q & 1)
            assert (got["one"], got["through"], got["less"]) == wanted, path.name


@needs_yosys
def test_yosys_cells_equal_what_yosys_makes_of_them(tmp_path):
    """Yosys writes each cell as an assignment or an always block, which is read apart."""
    kinds = {kind: [*pins, "Y"] for kind, (pins, _) in cells._YOSYS_GATES.items()}
    for (family, length), (letters, _) in cells._YOSYS_CONTROLS.items():
        if length:
            pins = [*letters.replace("v", ""), "D", "Q", *(["AD"] if "L" in letters else [])]
            for suffix in product(*("01" if letter == "v" else "NP" for letter in letters)):
                kinds[f"$_{family}_{''.join(suffix)}_"] = pins
    inputs = sorted({pin for pins in kinds.values() for pin in pins} - {"Y", "Q"})
    lines = [f"module all(input {', '.join(inputs)}, output [{len(kinds) - 1}:0] y);"]
    for i, (kind, pins) in enumerate(kinds.items()):
        listed = ", ".join(f".{pin}({f'y[{i}]' if pin in 'YQ' else pin})" for pin in pins)
        lines.append(f"\\{kind} cell{i}({listed});")
    (tmp_path / "all.v").write_text("\n".join([*lines, "endmodule"]))
    run("yosys", "-q", "-p", "read_verilog -icells all.v; write_verilog as.v", folder=tmp_path)
    ours, theirs = (Netlist.from_file(tmp_path / name) for name in ("all.v", "as.v"))
    random = Random(0)
    for _ in range(100):
        given = {pin: random.random() < 0.5 for pin in inputs}
        state = random.random() < 0.5
        got, wanted = (
            outputs(netlist, given | dict.fromkeys(netlist.scan_cells, state))
            for netlist in (ours, theirs)
        )
        for i, kind in enumerate(kinds):
            if f"y[{i}]" not in ours.scan_cells:
                assert got[f"y[{i}]"] == wanted[f"y[{i}]"], kind
                continue
            [cell] = {f"y[{i}]", f"y_reg[{i}]", f"cell{i}"} & theirs.scan_cells.keys()
            assert got[f"y[{i}].next"] == wanted[f"{cell}.next"], kind


def random_expression(random, depth):
    if not depth:
        return random.choice(["a", "b", "c", "a[1]", "b[0:1]", "2'b10", "3'o5", "1'h1", "4'd9"])
    x, y, z = (random_expression(random, random.randrange(depth)) for _ in range(3))
    binary = random.choice(["&", "|", "^", "~^", "^~", "&&", "||"])
    unary = random.choice(["~", "~", "!", "&", "|", "^", "~&", "~|", "~^"])
    forms = [f"{x} {binary} {y}"] * 3 + [f"{unary}({x})", f"{x} ? {y} : {z}", f"{{{x}, {y}}}"]
    forms += [f"{{2{{{x}}}}}", f"(({x}) == ({y}))", f"(({x}) != ({y}))", f"(({x}) >> b)"]
    return random.choice(forms)


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
def test_expressions_equal_icarus(tmp_path):
    random = Random(1)
    names = [f"y{i}" for i in range(80)]
    text = f"module e(input [1:0] a, input [0:2] b, input c, output [3:0] {', '.join(names)});\n"
    text += "".join(f"assign {name} = {random_expression(random, 3)};\n" for name in names)
    (tmp_path / "e.v").write_text(text + "endmodule\n")
    listed = ", ".join(names)
    (tmp_path / "t.v").write_text(
        f"module t; integer i; wire [3:0] {listed}; e u(i[1:0], i[4:2], i[5], {listed});"
        f'initial for (i = 0; i < 64; i = i + 1) #1 $display("%b", {{{listed}}}); endmodule'
    )
    run("iverilog", "-o", "t", "t.v", "e.v", folder=tmp_path)
    netlist = Netlist.from_file(tmp_path / "e.v")
    lines = run("vvp", "t", folder=tmp_path).split()
    assert len(lines) == 64
    for case, line in enumerate(lines):
        got = netlist.simulate({net: case >> i & 1 for i, net in enumerate(netlist.inputs)})
        assert "".join(str(int(got[f"{y}[{i}]"])) for y in names for i in (3, 2, 1, 0)) == line


ISCAS_89 = """// faults: stuck-at
module dff (CK, Q, D); input CK, D; output Q; %s endmodule
module s (GND, VDD, CK, a, y); input GND, VDD, CK, a; output y; wire q, d;
  dff DFF_0 (CK, q, d);
  nor NOR2_0 (d, a, q);
  not #1 (y, d);
endmodule"""
SEQUENTIAL = {
    "s.bench": "INPUT(a)\nOUTPUT(y)\nq = DFF(d)\nd = NOR(a, q)\ny = NOT(d)",
    "s.v": ISCAS_89 % "reg Q; always @ (posedge CK) Q <= D;",
    "switches.v": ISCAS_89 % "trireg M; nmos N7 (M, D, CK); not P5 (Q, M);",
    "library.v": "module s(CK, a, y); input CK, a; output y;"
    "DFF_X1 r(.CK(CK), .D(d), .Q(q), .QN());"
    "NOR2X1 g(.A(a), .B(q), .Y(d)); INV_X2 h(.ZN(y), .A(d)); endmodule",
    "s.BLIF": ".inputs \\\n a\n.outputs y\n.latch d q re NIL 0\n.names a q d\n1- 0\n-1 0\n"
    ".gate inv1 a=d O=y # mapped",
}


@pytest.mark.parametrize("name", SEQUENTIAL)
def test_a_flip_flop_is_an_input_and_an_output(write, name):
    netlist = Netlist.from_file(write(name, SEQUENTIAL[name]))
    assert netlist.scan_cells == {"q": "d"}
    assert netlist.outputs == ("y", "d")
    assert [gate.kind for gate in netlist.gates] == ["nor", "inverter"]
    assert netlist.stuck_at == ("stuck-at" in SEQUENTIAL[name])
    nor, inverter = (gate.name for gate in netlist.gates)
    assert suspects(netlist, {"a": 0, "y": 1}) == set()
    assert suspects(netlist, {"a": 0, "q": 0, "y": 1}) == {nor, inverter}
    assert suspects(netlist, {"a": 0, "q": 0, "y": 1, "q.next": 1}) == {inverter}


@pytest.mark.parametrize(("kind", "opens_at"), [("ah", True), ("al", False)])
def test_a_blif_latch_keeps_its_value_while_it_is_shut(write, kind, opens_at):
    text = f".model m\n.inputs d e\n.outputs q\n.latch d q {kind} e 2\n.end\n"
    netlist = Netlist.from_file(write("latch.blif", text))
    for d, e, q in product([False, True], repeat=3):
        captured = outputs(netlist, {"d": d, "e": e, "q": q})["q.next"]
        assert captured == (d if e == opens_at else q)


def test_a_state_does_not_outlast_its_time():
    netlist = Netlist.from_text(SEQUENTIAL["s.bench"])
    assert suspects(netlist, {"a": 0, "q": 0, "y": 0}, {"y": 1}) == set()
    with pytest.raises(InputError, match="reads both 0 and 1"):
        suspects(netlist, {"d": 0, "q.next": 1})


def test_the_example_s_scan_tests(cli, examples):
    folder = examples / "circuit"
    ran = cli("diagnose", folder / "counter.v", folder / "scan-tests.csv", "--json")
    assert [each["faults"] for each in ran.json["candidates"]] == [{"ripple0": "faulty"}]


def random_blif(random):
    """Its text, and each table as the set of the input values that give 1."""
    nets, lines, tables = ["a", "b", "c"], [".model r", ".inputs a b c", ".outputs n3 n4 n5"], {}
    for i in range(6):
        inputs = random.sample(nets, random.randint(1, 3))
        rows = ["".join(random.choices("01-", k=len(inputs))) for _ in range(random.randint(1, 3))]
        rows[0] = rows[0].replace("-", "1")
        result = random.choice("01")
        lines += [f".names {' '.join(inputs)} n{i}", *(f"{row} {result}" for row in rows)]
        on = {case for row in rows for case in product(*("01" if c == "-" else c for c in row))}
        tables[f"n{i}"] = (inputs, on, result)
        nets.append(f"n{i}")
    return "\n".join(lines), tables


def test_a_table_is_one_gate_in_every_engine(write):
    complex_gates = 0
    for seed in range(25):
        random = Random(seed)
        text, tables = random_blif(random)
        netlist = Netlist.from_file(write("r.blif", text))
        again = Netlist.from_file(write("r.xml", dxf.catalog_xml(netlist.catalog)))
        complex_gates += sum(gate.kind == "complex" for gate in netlist.gates)
        [reading] = definition.random_readings(random, netlist, 1, 0)
        diagnoses = []
        for wrong in product([False, True], repeat=6):
            values = dict(reading)
            for flip, (net, (inputs, on, result)) in zip(wrong, tables.items(), strict=True):
                case = tuple(str(int(values[name])) for name in inputs)
                values[net] = ((case in on) == (result == "1")) != flip
            if reading.items() <= values.items():
                diagnoses.append({net for net, flip in zip(tables, wrong, strict=True) if flip})
        least = min(map(len, diagnoses))
        wanted = set().union(*(gates for gates in diagnoses if len(gates) == least))
        assert suspects(netlist, reading) == suspects(again, reading) == wanted, seed
        if least == 1:
            tracker = netlist.to_model().diagnoser()
            tracker.observe(Observation(1, {net: str(v).lower() for net, v in reading.items()}))
            best = tracker.diagnosis().candidates.first(len(wanted))
            assert {gate for candidate in best for gate in candidate.faults} == wanted, seed
    assert complex_gates > 25


def module(body):
    return f"module m(a, b, y);\ninput a; input [1:0] b; output y;\n{body}\nendmodule\n"


def test_constants_cannot_fail_and_an_x_accuses_nobody(write):
    tied = Netlist.from_file(write("m.v", module("supply1 t; assign u = 0; or (y, a, u, ~t);")))
    assert suspects(tied, {"a": 0, "y": 1}) == {"y"}
    unknown = Netlist.from_file(write("m.v", module("assign y = a ? 1'bx : b[0];")))
    assert suspects(unknown, {"a": 1, "b[0]": 0, "y": 1}, {"y": 0}) == set()
    assert suspects(unknown, {"a": 0, "b[0]": 0, "y": 1}) == {"y"}


@pytest.mark.parametrize("pins", ["a=p b=q c=\\1r O", "A=\\1r B1=p B2=q ZN", "A0=p A1=q B0=1r Y"])
def test_an_and_or_cell_is_known_by_its_pins(write, pins):
    text = f".inputs p q \\1r\n.outputs y z\n.gate aoi21 {pins}=y\n.gate OAI21_X1 {pins}=z"
    netlist = Netlist.from_file(write("m.blif", text))
    for p, q, r in product([False, True], repeat=3):
        got = netlist.simulate({"p": p, "q": q, "1r": r})
        assert (got["y"], got["z"]) == (not ((p and q) or r), not ((p or q) and r))


BLIF = ".model m\n.inputs a b\n.outputs y\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.v", module("assign y = a + a;"), r":3: unexpected '\+'; only gate-level"),
        ("m.v", module("and g(y, a, b);"), ":3: a gate's pin takes one bit, not 2"),
        ("m.v", module("assign y = b[2];"), r":3: 'b' has no bits \[2\]"),
        ("m.v", module("MUX2X1 g(.A(a), .Y(y));"), ":3: the cell 'MUX2X1' is unknown"),
        ("m.v", module("AOI21X1 g(.A(a), .B(a), .Y(y));"), ":3: .* which go together"),
        ("m.v", module("NAND3X1 g(.A(a), .B(a), .Y(y));"), ":3: 'NAND3X1' has 2 inputs"),
        ("m.v", module("DFF g(.D(a), .RN(a), .Q(y));"), ":3: what the pin RN"),
        ("m.v", module("not (y, a); buf (y, a);"), "two drivers"),
        ("m.v", module("assign a = 0; not (y, a);"), ":3: the net 'a' has two drivers"),
        ("m.v", module("not (y, c);"), ":3: nothing drives the net 'c'"),
        ("m.v", module("m again(a, b, y);"), "every module is inside another"),
        ("m.v", module("assign y = " + "~" * 5000 + "a;"), "nested"),
        ("m.v", module("always @(posedge a) begin t = a; y = t; end"), "reads what it assigns"),
        ("m.v", module("")[:-10], "ends inside a module"),
        ("x.v", module("") + module("").replace(" m(", " n("), "could be any of m, n"),
        ("m.blif", BLIF + ".names a b y\n1 1", ":5: a row has one of"),
        ("m.blif", BLIF + ".names a b y\n11 1\n00 0", ":6: the rows of a table must all"),
        ("m.blif", BLIF + ".name a y", ":4: .*did you mean '.names'"),
        ("m.blif", BLIF + ".subckt m a=a b=b y=y", "'m' holds itself"),
        (
            "m.blif",
            "".join(f".model m{i}\n" + f".subckt m{i + 1}\n" * 2 for i in range(40)),
            "parts",
        ),
        ("m.blif", BLIF + ".latch a y 7", ":4: expected .latch"),
        ("m.blif", BLIF + ".latch a y\n.latch b y", ":5: the net 'y' has two drivers"),
    ],
)
def test_bad_netlists_are_named(write, name, text, message):
    with pytest.raises(InputError, match=message):
        Netlist.from_file(write(name, text))
