"""The monitor processor. It runs its instructions in order, once a step.

Each instruction has a row of state. Verdicts pass through queues of merged runs in one memory, as
in the C core, and moving windows lie in another. docs/reference/fpga.md describes the ports.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory

from stethos.targets.fpga import isa
from stethos.targets.fpga.isa import Capacities, Kind, Op
from stethos.targets.fpga.observers import (
    FALSE,
    NUMBER,
    PENDING,
    RUN,
    STEP,
    TRUE,
    UNKNOWN,
    Observers,
    as_probability,
    compute,
    larger,
    smaller,
)


def build(capacities: Capacities) -> tuple[Module, dict[str, Any]]:
    """The design, and its ports by name."""
    processor = _Processor(capacities)
    return processor.m, processor.ports


class _Processor:
    def __init__(self, capacities: Capacities) -> None:
        self.m = m = Module()
        fields = capacities.fields
        place, instruction = (
            fields["base"],
            StructLayout(fields | {"value": signed(isa.NUMBER_BITS)}),
        )
        row = StructLayout(
            {
                **dict.fromkeys(["decided", "scanned", "mark_0", "mark_1"], STEP),
                **dict.fromkeys(["base", "size", "newest", "place_a", "place_b"], place),
                "newest_verdict": 2,
                "now": 2,
                "number": NUMBER,
                "remembered": NUMBER,
            }
        )
        widths = {
            "program_write": 1,
            "program_address": fields["a"],
            "program_word": instruction.size,
            "input_write": 1,
            "input_address": max(1, (capacities.inputs - 1).bit_length()),
            "input_value": isa.INPUT_BITS,
            "input_known": 1,
            **dict.fromkeys(["start", "close", "finite", "busy", "result_valid"], 1),
            "result_kind": 2,
            "result_index": 16,
            "result_step": isa.STEP_BITS,
            "result_value": 32,
        }
        self.ports = {name: Signal(width, name=name) for name, width in widths.items()}
        sample = StructLayout({"value": signed(isa.INPUT_BITS), "is_known": 1})
        self._program = self._memory("program", instruction, capacities.instructions)
        self._rows = self._memory("rows", row, capacities.instructions)
        self._runs = self._memory("runs", RUN, capacities.runs)
        self._window = self._memory("window", NUMBER, capacities.samples)
        self._inputs = self._memory("inputs", sample, capacities.inputs)
        self._pc, self._steps = Signal(fields["a"], name="pc"), Signal(STEP, name="steps")
        self._is_closing, self._is_finite = Signal(name="is_closing"), Signal(name="is_finite")
        self._word, self._own = Signal(instruction, name="word"), Signal(row, name="own")
        self._a, self._b, self._c = (Signal(row, name=name) for name in "abc")
        self._observers = Observers(m, self._word, self._own, self._steps)
        self._connect_ports()
        with m.FSM() as machine:
            self._sequence()
            self._numbers()
            self._moving_window()
            self._division()
            self._verdicts()
        m.d.comb += self.ports["busy"].eq(~machine.ongoing("IDLE"))

    def _memory(self, name: str, shape: Any, depth: int) -> tuple[Any, Any]:
        memory = self.m.submodules[name] = Memory(shape=shape, depth=max(2, depth), init=[])
        return memory.read_port(), memory.write_port()

    def _store(self, memory: tuple[Any, Any], address: Any, data: Any, enable: Any = 1) -> None:
        port = memory[1]
        self.m.d.comb += [port.addr.eq(address), port.data.eq(data), port.en.eq(enable)]

    def _connect_ports(self) -> None:
        p = self.ports
        self._store(self._program, p["program_address"], p["program_word"], p["program_write"])
        sample = Cat(p["input_value"], p["input_known"])
        self._store(self._inputs, p["input_address"], sample, p["input_write"])
        self.m.d.sync += p["result_valid"].eq(0)

    def _report(self, kind: Kind, step: Any, value: Any) -> None:
        results = {
            "valid": 1,
            "kind": kind.value,
            "index": self._word.value,
            "step": step,
            "value": value,
        }
        self.m.d.sync += [
            self.ports[f"result_{name}"].eq(result) for name, result in results.items()
        ]

    def _sequence(self) -> None:
        m, ports, word, rows = self.m, self.ports, self._word, self._rows[0]
        with m.State("IDLE"):
            with m.If(ports["program_write"]):
                m.d.sync += self._steps.eq(0)
            with m.Elif(ports["start"] | (ports["close"] & (self._steps != 0))):
                m.d.sync += [self._pc.eq(0), self._steps.eq(self._steps + ports["start"])]
                m.d.sync += [
                    self._is_closing.eq(~ports["start"]),
                    self._is_finite.eq(ports["finite"]),
                ]
                m.next = "FETCH"
        with m.State("FETCH"):
            m.d.comb += [self._program[0].addr.eq(self._pc), rows.addr.eq(self._pc)]
            m.next = "DECODE"
        with m.State("DECODE"):
            fetched, is_first = self._program[0].data, (self._steps == 1) & ~self._is_closing
            m.d.sync += [word.eq(fetched), self._own.eq(Mux(is_first, 0, rows.data))]
            m.d.sync += [self._own.base.eq(fetched.base), self._own.size.eq(fetched.size)]
            m.d.comb += rows.addr.eq(fetched.a)
            m.next = "OPERAND_A"
        for name, operand, following, state in [
            ("A", self._a, word.b, "OPERAND_B"),
            ("B", self._b, word.c, "OPERAND_C"),
        ]:
            with m.State(f"OPERAND_{name}"):
                m.d.sync += operand.eq(rows.data)
                m.d.comb += rows.addr.eq(following)
                m.next = state
        with m.State("OPERAND_C"):
            m.d.sync += self._c.eq(rows.data)
            m.d.comb += self._inputs[0].addr.eq(word.value)
            with m.If(word.op == Op.END):
                m.d.sync += self._steps.eq(Mux(self._is_closing, 0, self._steps))
                m.next = "IDLE"
            with m.Elif(self._is_closing & ((word.op < Op.AND) | (word.op > Op.LAST))):
                m.next = "WRITE"
            with m.Elif((word.op >= Op.ALWAYS) & (word.op <= Op.NUMBER)):
                m.next = "SEEK_A"
            with m.Else():
                m.next = "COMPUTE"
        with m.State("WRITE"):
            self._store(self._rows, self._pc, self._own)
            m.d.sync += self._pc.eq(self._pc + 1)
            m.next = "FETCH"

    def _numbers(self) -> None:
        m, word, own, step = self.m, self._word, self._own, self._steps - 1
        a, b, out = self._a.number, self._b.number, own.number
        with m.State("COMPUTE"):
            m.next = "WRITE"
            compute(m, word, a, b, self._c.number, out)
            with m.Switch(word.op):
                with m.Case(Op.LT.value, Op.LE.value, Op.EQ.value):
                    holds = ((a.value < b.value) & (word.op != Op.EQ)) | (
                        (a.value == b.value) & (word.op != Op.LT)
                    )
                    verdict = Mux(a.is_known & b.is_known, Mux(holds, TRUE, FALSE), UNKNOWN)
                    self._observers.decide((self._steps, verdict), again=0)
                    m.next = "DECIDE_0"
                with m.Case(Op.INPUT.value):
                    sample = self._inputs[0].data
                    m.d.sync += [out.value.eq(sample.value), out.is_known.eq(sample.is_known)]
                with m.Case(Op.TAU.value):
                    m.d.sync += [out.value.eq(step), out.is_known.eq(1)]
                with m.Case(Op.PREV.value):
                    m.d.sync += [out.eq(Mux(step == 0, a, own.remembered)), own.remembered.eq(b)]
                with m.Case(Op.AGE.value):
                    arrives = a.is_known & (a.value > 0)
                    m.d.sync += out.value.eq(Mux(arrives, 0, out.value + 1))
                    m.d.sync += out.is_known.eq(arrives | out.is_known)
                with m.Case(*range(Op.WINDOW_SUM, Op.WINDOW_MAX + 1)):
                    m.next = "WINDOW"
                with m.Case(Op.RATIO.value):
                    m.next = "RATIO"
                with m.Case(Op.REPORT.value):
                    self._report(Kind.POSTERIOR, step, Mux(a.is_known, a.value, -1))

    def _moving_window(self) -> None:
        m, word, own, out = self.m, self._word, self._own, self._own.number
        place, entry = Signal.like(word.size), self._window[0].data
        with m.State("WINDOW"):
            self._store(self._window, word.base + own.newest, self._a.number)
            is_full = (self._steps >= word.size) | (word.op == Op.WINDOW_COUNT)
            m.d.sync += [place.eq(0), out.is_known.eq(is_full)]
            m.d.sync += own.newest.eq(Mux(own.newest + 1 == word.size, 0, own.newest + 1))
            m.next = "WINDOW_READ"
        with m.State("WINDOW_READ"):
            m.d.comb += self._window[0].addr.eq(word.base + place)
            m.next = "WINDOW_FOLD"
        with m.State("WINDOW_FOLD"):
            extreme = Mux(
                word.op == Op.WINDOW_MIN,
                smaller(out.value, entry.value),
                larger(out.value, entry.value),
            )
            folded = Mux(word.op >= Op.WINDOW_MIN, extreme, out.value + entry.value)
            m.d.sync += [out.value.eq(Mux(place == 0, entry.value, folded)), place.eq(place + 1)]
            m.d.sync += out.is_known.eq(out.is_known & entry.is_known)
            with m.If(place + 1 < smaller(word.size, self._steps)):
                m.next = "WINDOW_READ"
            with m.Else():
                m.next = "WRITE"

    def _division(self) -> None:
        """A posterior: two probabilities' ratio, a bit a cycle, as a fixed-point number."""
        m, out, bits = self.m, self._own.number, isa.POSTERIOR_BITS
        top, bottom = as_probability(self._a.number), as_probability(self._b.number)
        rest, quotient, count = (
            Signal(isa.MANTISSA_BITS + 1),
            Signal(bits + 2),
            Signal(range(bits + 3)),
        )
        with m.State("RATIO"):
            m.d.sync += [rest.eq(top.mantissa), count.eq(0)]
            m.next = "RATIO_BIT"
        with m.State("RATIO_BIT"):
            fits = rest >= bottom.mantissa
            m.d.sync += [rest.eq((rest - Mux(fits, bottom.mantissa, 0)) << 1), count.eq(count + 1)]
            m.d.sync += quotient.eq(Cat(fits, quotient))
            with m.If(count == bits + 2):
                places = (bottom.exponent - top.exponent + 1).as_unsigned()
                ratio = Mux(places < bits + 2, quotient >> places[:5], 0)
                m.d.sync += [
                    out.value.eq(smaller(ratio, 1 << bits)),
                    out.is_known.eq(bottom.mantissa != 0),
                ]
                m.next = "WRITE"

    def _read_operand(self, name: str, operand: Any, step: Any, run: Any, then: str) -> None:
        m, entry = self.m, self._runs[0].data
        place, is_negated = self._own[f"place_{name.lower()}"], self._word[f"negate_{name.lower()}"]
        with m.State(f"SEEK_{name}"):
            m.d.comb += self._runs[0].addr.eq(operand.base + place)
            with m.If(operand.decided <= larger(step, 0)):
                m.d.sync += [run.verdict.eq(PENDING), place.eq(operand.newest)]
                m.next = then
            with m.Else():
                m.next = f"CHECK_{name}"
        with m.State(f"CHECK_{name}"):
            with m.If(entry.end > step):
                m.d.sync += [
                    run.end.eq(entry.end),
                    run.verdict.eq(_signed(entry.verdict, is_negated)),
                ]
                m.next = then
            with m.Else():
                m.d.sync += place.eq(Mux(place + 1 == operand.size, 0, place + 1))
                m.next = f"SEEK_{name}"

    def _verdicts(self) -> None:
        m, word, own, observers = self.m, self._word, self._own, self._observers
        wanted, has_closed = observers.wanted(), Signal()
        is_binary = word.op.matches(*(op.value for op in (Op.AND, Op.IFF, Op.UNTIL, Op.SINCE)))
        has_operand = (word.op != Op.ALWAYS) & (word.op != Op.LAST)
        # An operand that the instruction lacks is asked for a step that never comes.
        never = 1 << isa.STEP_BITS
        self._read_operand("A", self._a, Mux(has_operand, wanted[0], never), observers.p, "SEEK_B")
        self._read_operand("B", self._b, Mux(is_binary, wanted[1], never), observers.q, "ADVANCE")
        with m.State("ADVANCE"):
            observers.advance()
            m.next = "DECIDE_0"
            with m.If(word.op == Op.NUMBER):
                seen = observers.p.verdict
                m.d.sync += own.number.value.eq(seen == TRUE)
                m.d.sync += own.number.is_known.eq(
                    (wanted[0] >= 0) & ((seen == TRUE) | (seen == FALSE))
                )
                m.next = "WRITE"
        for i, decision in enumerate(observers.decisions):
            with m.State(f"DECIDE_{i}"):
                with m.If(decision.end > own.decided):
                    self._append(decision)
                if i < 2:
                    m.next = f"DECIDE_{i + 1}"
                    continue
                with m.If(observers.again):
                    m.next = "SEEK_A"
                with m.Else():
                    m.next = "FINISH"
        with m.State("FINISH"):
            p, q = _signed(self._a.now, word.negate_a), _signed(self._b.now, word.negate_b)
            m.d.sync += [own.now.eq(observers.synchronous(p, q)), has_closed.eq(0)]
            m.next = "WRITE"
            with m.If(self._is_closing & ~has_closed):
                observers.close(self._is_finite)
                m.d.sync += has_closed.eq(1)
                m.next = "DECIDE_0"
            with m.Elif(~self._is_closing & (word.op == Op.EMIT)):
                self._report(Kind.SYNCHRONOUS, self._steps - 1, p)

    def _append(self, run: Any) -> None:
        m, own = self.m, self._own
        merges = (own.decided == 0) | (own.newest_verdict == run.verdict)
        place = Mux(merges, own.newest, Mux(own.newest + 1 == own.size, 0, own.newest + 1))
        m.d.sync += [
            own.decided.eq(run.end),
            own.newest.eq(place),
            own.newest_verdict.eq(run.verdict),
        ]
        with m.If(self._word.op == Op.EMIT):
            self._report(Kind.ASYNCHRONOUS, run.end - 1, run.verdict)
        with m.Else():
            self._store(self._runs, own.base + place, run)


def _signed(verdict: Any, is_negated: Any) -> Any:
    return Mux(is_negated, TRUE - verdict, verdict)[:2]
