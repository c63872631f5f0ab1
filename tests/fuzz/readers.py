"""Every reader of users' files, with small valid files to start from."""

import gzip
import struct
import tempfile
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import openpyxl
import pandas as pd
from blame import traces
from flight import writers
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore
from rules import d3web

from stethos import BayesNet, BudgetError, Contracts, EventLog, InputError, Model, Monitor, check
from stethos.circuit import Netlist
from stethos.dxf.catalog import catalog_xml, read_catalog
from stethos.evaluation.campaign_file import read_campaign
from stethos.evaluation.result import read_result
from stethos.monitor.live import Live
from stethos.plant import Plant
from stethos.rules import RuleBase, read_cases
from stethos.runtime import image
from stethos.spec.imports import read_map
from stethos.trace import ReadOptions
from stethos.verify.declarations import read_declarations
from tests.trace.live.satellite import ELABORATE, XTCE, framed, packet
from tests.trace.roads import piped

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Reader(NamedTuple):
    extension: str
    read: Callable[[Path], object]
    seeds: Callable[[Path], list[str | bytes]]  # takes a scratch folder

    def seed_bytes(self, folder):
        return [each.encode() if isinstance(each, str) else each for each in self.seeds(folder)]

    def accepts(self, content, folder):
        """Whether the file is read. Any exception but a refusal gets through."""
        path = folder / f"input{self.extension}"
        path.write_bytes(content)
        with warnings.catch_warnings(), suppress(InputError, BudgetError):
            warnings.simplefilter("ignore")
            self.read(path)
            return True
        return False


def inline(*seeds):
    return lambda folder: list(seeds)


def covering_lists(path):
    packed = path.with_suffix(".d3web")
    packed.write_bytes(d3web.archive({**d3web.FILES, "kb/xcl.xml": path.read_bytes()}))
    return RuleBase.from_file(packed)


def examples(*patterns):
    return lambda folder: [p.read_bytes() for each in patterns for p in sorted(EXAMPLES.glob(each))]


STX = """RATE 10Hz; MISSION 2s; ENUM E: {A, B: 5}; STRUCT P: {r: float; on: bool;};
INPUT x: float from "x" or "y" * 0.5 or 1.5 timeout 2s; m: E; v: int[2]; p: P; s: string;
  e: event from "x" == 2;
DEFINE k := 3; d := rate(mean(x, 0.3s)) + lowpass(x, 1s) - kalman(x, 1, 2) * age(x);
SPEC a "title": s == "go" -> F[0, 1s] -k <= d <= levels(2, 4);
  warn b: foreach(i: v[0..1])(i % 2 << 1 > 0) until[1,2] (m == B S p.on);
  c: count(e, 5 steps) < 2 => G[0,M] if(p.on, wrap(p.r), prev(0.0, x)) < max(x, p.on);
"""
REUSE = """IMPORT "geometry"; RATE 10Hz; INPUT x: float; v: float[2] from "v[*]" or "x";
DEFINE near(a, b) := abs(a - b) < 2; w := {latch(i, rise(x > 1)) for i: v};
SPEC foreach(n: range(0, 1)) "t" "{n}": near(w[n], median(x, 3 steps)) -> X Y F[1] F[2] x > 0;
  v[argmax(v)] > distance(0, 0, x, x) * duration(x > 1);
MEASURE m "title" := percentile(x - last(x), 90); u := settling_time(changed(x), x > m);
"""
FRET = """{"requirements": [{"reqid": "R-1", "fulltext": "It shall", "semantics": {"ptExpanded":
"(H ((Y (x >= k)) -> (p S[1,2] (absReal(x) = 1.0))))"}}], "variables": [{"variable_name": "k",
"dataType": "double", "idType": "Internal", "assignment": "2"}]}"""
BLOCKS = """RATE 100ms; INPUT x, y: float;
DEFINE b := battery(x, y, 2.0, 0.19, 2.5, {4.2, 3.6, 2.7});
SPEC bandpower(x, 8 steps, 1Hz, 3Hz) < b.remaining; stuck(x, 1s, 0.1) W[2] hysteresis(y, 1, 2);
  debounce(x > std(y, 3 steps), 0.2s) || LAST -> share(x > 0, y > 0) > norm(x, y) pow 2;
"""
C2PO = """STRUCT R: {s: int; xs: float[];}; INPUT a, b: bool; n: int; f: float;
DEFINE r := R(n, {f, 2.0}); all := {a, b};
FTSPEC one: a U[0,2] b; c: a => forexactly(x: all, 1)(x);
PTSPEC H[1,3] (r.xs[0] >= 1.0 && (n ^ 1) > TAU);
"""
CSV = 'Run 7\ntime,x,p,s\n0,1.5,true,go\n0.1,,0,"a, b"\n\n0.3,nan,1,stop\n'
DATES = "Date;X;P;S\n24.12.2026 10:00:00;1,5;TRUE;go\n24.12.2026 10:00:01;2;FALSE;go\n"
JSONL = '{"t": 0, "x": 1.5, "p": true, "s": "go"}\n{"t": 0.2, "x": null, "g": {"v": [1]}}\n'
XMLBIF = """<BIF><NETWORK><VARIABLE TYPE="nature"><NAME>a</NAME><OUTCOME>t</OUTCOME>
<OUTCOME>f</OUTCOME></VARIABLE><VARIABLE><NAME>b</NAME><OUTCOME>t</OUTCOME></VARIABLE>
<DEFINITION><FOR>a</FOR><TABLE>.2 .8</TABLE></DEFINITION>
<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>1 1</TABLE></DEFINITION></NETWORK></BIF>"""
XDSL = """<smile><nodes><cpt id="a"><state id="t"/><state id="f"/>
<probabilities>.2 .8</probabilities></cpt><deterministic id="b"><state id="t"/><state id="f"/>
<parents>a</parents><resultingstates>f t</resultingstates></deterministic></nodes></smile>"""
NOISY_XDSL = """<smile><nodes><cpt id="a"><state id="t"/><state id="f"/>
<probabilities>.2 .8</probabilities></cpt><noisymax id="b"><state id="t"/><state id="f"/>
<parents>a</parents><strengths>1 0</strengths><parameters>.8 .2 0 1 .1 .9</parameters></noisymax>
</nodes></smile>"""
COVERING_LIST = """%%Question\nAll\n- T [num]\n- Smoke [yn]\n%\n%%CoveringList
Fire { T > 5 [2], Smoke = yes [!], // a note\nNOT (T > 0) [--] }\n@minSupport: 0.5\n%\n"""
XMPL = """<xmpl><componentinstance><ci:attributetype name="level" members="dark lit"/>
<ci:attributetype name="order" members="on noCommand"/>
<ci:attributetype name="modes" members="off on burnt"/>
<ci:component name="a" type="lamp"><ci:statevector vars="mode"/>
<ci:attribute name="mode" type="modes"/><ci:attribute name="cmd" type="order"/>
<ci:attribute name="light" type="level"/>
<ci:clause><ci:term>!mode=burnt</ci:term><ci:term>light=dark</ci:term></ci:clause>
<ci:transition from="off" to="on"><ci:clause><ci:term>!cmd=on</ci:term></ci:clause></ci:transition>
<ci:transition from="*" to="burnt" probability="lessLikely"/></ci:component></componentinstance>
<mplHarness><cmd name="a.cmd"/><obs name="a.light"/></mplHarness>
<mplInit><assign eq="a.mode=off"/></mplInit></xmpl>"""
SCRIPT = """assign gauge.reading=low // first
progress isolation.driver.cmd=on
unassign gauge.reading
fc
"""
RESULT = """sensors @0 { a = false, v = 1.5 };
command @500 relay = true;
faultInjection @1000 isInjection = true, fault = { g = faulty }, parameters = { };
"""
ABC_BENCH = """INPUT(a)
OUTPUT(y)
q = DFFRSE( y, gnd, gnd, gnd, gnd )
t = vdd
y = LUT 0xe8 ( a, q, t )
"""

BLIF = """.model top
.inputs a b \\
 clock
.outputs y z
.names $true
1
.latch y q re clock 0
.subckt half x=a y=q s=y
.subckt $_SDFFE_PN0P_ C=clock D=y E=a Q=r R=b
.gate nand2 a=r b=$true O=w
.cname g
.conn w z
.end
.model half
.inputs x y
.outputs s
.names x y s
1- 1
01 1
.end
"""

VERILOG = r"""`timescale 1ns/1ps
module half(input x, y, output s, c); xor #1 g(s, x, y); assign c = x & ~y; endmodule
(* top = 1 *) module top(clock, a, y);
  input clock; input [1:0] a; output [0:2] y; wire \n.1 ; reg [1:0] q = 2'h0; supply0 low;
  half h(.x(a[0]), .y(1'b1), .s(\n.1 ), .c());
  \$_MUX_ m(.A(low), .B(q[0]), .S(\n.1 ), .Y(w));
  \$lut #(.LUT(4'h6), .WIDTH(2)) t(.A({w, a[1]}), .Y(y[2]));
  dff d(clock, r, w);
  assign y[0:1] = r ? 4'h8 >> a : {2{^q}};
  always @(posedge clock) if (a == 2'b01) q <= 2'bx1; else begin q[0] <= !w || r; end
endmodule
"""

CAMPAIGN = """clock = "lockstep"
[[algorithm]]
name = "default"
[[system]]
model = "adapt-lite"
count = 2
seed = 1
"""
TABLE_SPEC = 'RATE 10Hz; INPUT x: float; p: bool; s: string; SPEC p -> x > 1 || s == "go";'
D3WEB = """<KnowledgeBase><QASets><Question name="T" type="Num"></Question></QASets>
<Diagnoses><Diagnosis name="Fire"></Diagnosis></Diagnoses>
<KnowledgeSlice type="RuleComplex"><Action type="ActionHeuristicPS"><Score value="P7"/>
<Diagnosis name="Fire"/></Action><Condition type="and">
<Condition type="numGreater" name="T" value="5"/>
</Condition></KnowledgeSlice></KnowledgeBase>"""
XML_CASES = """<Cases><STestCase Name="one"><RatedTestCase>
<Findings><Finding Question="T" Answer="9"/></Findings>
<Solutions><Solution Name="Fire" Rating="established"/></Solutions>
</RatedTestCase></STestCase></Cases>"""
ARFF = "@relation r\n@attribute T numeric\n@attribute class {a,'b c'}\n@data\n1.5,a\n?,'b c'\n"
SUITE = "%%TestSuite\none { T = 90 : Fire (established); T = unknown : ; }\n%\n"
TOPICS = {"GPS": ([1, 2, 3, 4, 5], {"x": [1, 2, 3, 4, 5]})}


def run(monitor):
    """On a log that has whatever it asks for, in batch and as a stream."""
    log = {column: ["go"] * 3 if column == "s" else [0, 1, 1] for column in monitor.columns}
    monitor.run(log, skip_missing=True).to_json()
    if image.memory_need(monitor.exportable()) < 1 << 20:
        stream = monitor.stream()
        stream.step(dict.fromkeys(log, 1))
        stream.close()


def specification(path):
    run(Monitor.from_file(path))


def resealed_image(path):
    """With a right length and checksum, so that the checks behind them are reached."""
    head, body = (content := path.read_bytes())[:8], content[16:]
    path.write_bytes(head + struct.pack("<II", 16 + len(body), zlib.crc32(body)) + body)
    specification(path)


@cache
def monitor_of(text):
    return Monitor.from_text(text)


def log(text):
    return lambda path: [each.counts for each in monitor_of(text).run(path).values()]


table = log(TABLE_SPEC)
ros_log = log('RATE 10Hz; INPUT x: float from "cmd_vel.linear.x"; SPEC x > 1;')
flight_log = log('RATE 1Hz; INPUT x: float from "GPS.x"; SPEC x > 1;')
telemetry_log = log('RATE 1Hz; INPUT x: int from "GPS_RAW_INT.satellites_visible"; SPEC x > 1;')


def parquet(folder):
    rows = "SELECT range AS t, 1.5 AS x, true AS p, 'go' AS s FROM range(3)"
    duckdb.connect().sql(rows).write_parquet(str(folder / "seed.parquet"))
    nested = {"gps": [{"lat": 2.0}] * 3, "v": [[1, 2]] * 3, "x": 1.5, "p": True, "s": "go"}
    frame = pd.DataFrame({"t": pd.to_timedelta([0, 1, 2], unit="s"), **nested})
    return [(folder / "seed.parquet").read_bytes(), frame.to_parquet(compression=None)]


def mcap(folder):
    bag = Path(tempfile.mkdtemp(dir=folder)) / "bag"
    writers.bag(bag, [1.0, 2.0, 3.0], "MCAP")
    return [each.read_bytes() for each in bag.glob("*.mcap")]


def standard_input(path):
    monitor = monitor_of(TABLE_SPEC)
    log = piped(path.read_text(errors="replace") + "\n", monitor.columns)
    list(islice(Live(monitor.program, {}, log, "open", silence=5), 1000))
    if log.malformed:
        raise InputError("a message is malformed")


def workbook(folder):
    book = openpyxl.Workbook()
    for row in [["time", "x", "p", "s"], [0, 1.5, True, "go"], [0.5, 2, False, "stop"]]:
        book.active.append(row)
    book.save(folder / "seed.xlsx")
    return [(folder / "seed.xlsx").read_bytes()]


def sqlite_bag(folder):
    with tempfile.TemporaryDirectory() as scratch:
        writers.bag(Path(scratch, "run"), [0.5, 2.0], "SQLITE3")
        return [Path(scratch, "run", "run.db3").read_bytes()]


def ros1_bag(folder):
    path = Path(tempfile.mkdtemp(dir=folder)) / "seed.bag"
    with rosbag1.Writer(path) as writer:
        store = get_typestore(Stores.ROS1_NOETIC)
        link = writer.add_connection("/cmd_vel", "geometry_msgs/msg/Twist", typestore=store)
        for i in range(3):
            writer.write(link, 10**9 + i * 10**8, struct.pack("<6d", i, 0, 0, 0, 0, 0))
    return [path.read_bytes()]


def packets(path):
    definition = path.with_suffix(".xtce")
    definition.write_text(XTCE)
    monitor = monitor_of("INPUT BUS: float; SPEC BUS > 20;")
    monitor.run(path, reading=ReadOptions(xtce=str(definition)))


def packet_definition(path):
    log = path.with_suffix(".dat")
    log.write_bytes(packet(0, 28) + packet(1, 19) + framed(bytes(range(1, 30)), count=2))
    check(log, reading=ReadOptions(xtce=str(path)))


def as_text_log(topics):
    lines = []
    for number, (name, (times, fields)) in enumerate(topics.items()):
        if "[" not in name:
            letters = "f" * len(fields)
            lines.append(f"FMT, {number}, 0, {name}, Q{letters}, TimeUS,{','.join(fields)}")
            lines += [f"{name}, {round(time * 1e6)}{', 1.5' * len(fields)}" for time in times]
    return "\n".join(lines) + "\n"


def network(path):
    BayesNet.from_file(path).compile(100_000).posteriors()


@cache
def feed():
    return Model.from_file(EXAMPLES / "feed/feed.mpl")


@cache
def adder():
    return Netlist.from_file(EXAMPLES / "circuit/adder.bench")


@cache
def rover():
    return Plant.from_file(EXAMPLES / "plant/rover.plant")


READERS = {
    "stx": Reader(".stx", specification, inline(STX, BLOCKS, REUSE)),
    "fret": Reader(".json", specification, inline(FRET)),
    "c2po": Reader(".c2po", specification, inline(C2PO)),
    "mltl": Reader(".mltl", specification, inline("G[0,2] (a0 -> a1 U[1,3] !a2) # c\na0 & true\n")),
    "map": Reader(".map", read_map, inline("a:0\nv[0..2]:4\n")),
    "image": Reader(
        ".stxi",
        resealed_image,
        lambda folder: [image.encode(monitor_of(each).program) for each in (STX, BLOCKS, REUSE)],
    ),
    "csv": Reader(".csv", table, inline(CSV, DATES, "# x,p,s\n@2 1,0,go\n@5 2,1,go\n")),
    "jsonl": Reader(".jsonl", table, inline(JSONL)),
    "parquet": Reader(".parquet", table, parquet),
    "gzip": Reader(".csv.gz", table, inline(gzip.compress(CSV.encode(), mtime=0))),
    "workbook": Reader(".xlsx", table, workbook),
    "dataflash_text": Reader(".log", flight_log, inline(as_text_log(TOPICS))),
    "db3": Reader(".db3", ros_log, sqlite_bag),
    "bag": Reader(".bag", ros_log, ros1_bag),
    "packets": Reader(".dat", packets, inline(packet(0, 28) + packet(1, 19))),
    "alarms": Reader(".xml", packet_definition, inline(XTCE, ELABORATE)),
    "ulog": Reader(".ulg", flight_log, inline(writers.ulog(TOPICS, [(2, 3, "no barometer")]))),
    "dataflash": Reader(".bin", flight_log, inline(writers.dataflash(TOPICS))),
    "tlog": Reader(".tlog", telemetry_log, inline(writers.tlog([9, 8, 3]))),
    "mcap": Reader(".mcap", ros_log, mcap),
    "standard_input": Reader(".txt", standard_input, inline(CSV.partition("\n")[2], JSONL)),
    "hugin": Reader(".net", network, examples("health/*.net")),
    "bif": Reader(".bif", network, examples("health/*.bif")),
    "uai": Reader(".uai", network, inline("BAYES 2 2 2 2 1 0 2 0 1 2 .2 .8 4 .1 .9 .5 .5")),
    "xmlbif": Reader(".xmlbif", network, inline(XMLBIF)),
    "xdsl": Reader(".xdsl", network, inline(XDSL, NOISY_XDSL)),
    "mpl": Reader(".mpl", Model.from_file, examples("feed/feed.mpl")),
    "xmpl": Reader(".xmpl", Model.from_file, inline(XMPL)),
    "script": Reader(".scr", lambda path: feed().read_scenario(path), inline(SCRIPT)),
    "model_table": Reader(".csv", lambda p: feed().read_scenario(p), examples("feed/stuck.csv")),
    "properties": Reader(".mpl", read_declarations, examples("feed/properties.mpl")),
    "scenario": Reader(".scn", lambda p: adder().read_scenario(p), examples("circuit/*.scn")),
    "circuit_table": Reader(
        ".csv", lambda p: adder().read_scenario(p), examples("circuit/tests.csv")
    ),
    "result": Reader(".scn", read_result, inline(RESULT)),
    "catalog": Reader(".xml", read_catalog, lambda folder: [catalog_xml(rover().catalog)]),
    "netlist": Reader(".xml", Netlist.from_file, lambda folder: [catalog_xml(adder().catalog)]),
    "bench": Reader(".bench", Netlist.from_file, examples("circuit/*.bench")),
    "abc_bench": Reader(".bench", Netlist.from_file, inline(ABC_BENCH)),
    "blif": Reader(".blif", Netlist.from_file, inline(BLIF)),
    "verilog": Reader(".v", Netlist.from_file, inline(VERILOG)),
    "plant": Reader(".plant", Plant.from_file, examples("plant/*.plant")),
    "campaign": Reader(".toml", read_campaign, inline(CAMPAIGN)),
    "rules": Reader(".rules", RuleBase.from_file, examples("rules/*.rules")),
    "d3web": Reader(".xml", RuleBase.from_file, inline(D3WEB)),
    "covering_list": Reader(".rules", RuleBase.from_file, inline(COVERING_LIST)),
    "d3web_lists": Reader(".xml", covering_lists, inline(d3web.LISTS)),
    "d3web_archive": Reader(".d3web", RuleBase.from_file, inline(d3web.archive(d3web.FILES))),
    "case_table": Reader(".csv", read_cases, examples("rules/*.csv")),
    "xml_cases": Reader(".xml", read_cases, inline(XML_CASES)),
    "arff": Reader(".arff", read_cases, inline(ARFF)),
    "test_suite": Reader(".txt", read_cases, inline(SUITE)),
    "contracts": Reader(".contracts", Contracts.from_file, examples("blame/*.contracts")),
    "events": Reader(".csv", EventLog.from_file, examples("blame/example1.csv")),
    "jaeger": Reader(".json", EventLog.from_file, inline(traces.jaeger(traces.shop(0, 1)[:3]))),
    "zipkin": Reader(".json", EventLog.from_file, inline(traces.zipkin(traces.shop(0, 1)[:3]))),
    "otlp": Reader(
        ".jsonl",
        EventLog.from_file,
        lambda folder: (EXAMPLES / "blame/shop.otlp.jsonl").read_bytes().splitlines()[:1],
    ),
}
