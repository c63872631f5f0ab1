"""Files as other tools write them."""

import pytest

from stethos import BayesNet, InputError, Monitor, diagnose


def test_mltl_with_doubled_operators(write):
    monitor = Monitor.from_file(write("f.mltl", "a0 && ~p1 && TRUE || FALSE\n"))
    assert monitor.run(write("a.csv", "1,0\n1,1\n"))[0].counts == (1, 1, 0)


def test_bif_states_with_spaces(write):
    text = """variable P { type discrete [ 2 ] { no fault, worn out }; }
    variable N { type discrete [ 2 ] { loud quiet }; }
    probability ( P ) { table 0.9, 0.1; }
    probability ( N | P ) { (worn out) 0.8, 0.2; (no fault) 0.1, 0.9; }"""
    posteriors = BayesNet.from_file(write("n.bif", text)).compile().posteriors({"N": "loud"})
    assert posteriors["P"]["worn out"] == pytest.approx(0.08 / 0.17)


def test_verilog_cells_of_a_library_and_names_that_clash(write):
    cell = (
        "module c(input a, b, output y); sky130_fd_sc_hd__nand2_1 g(.A(a), .B(b), .Y(y)); endmodule"
    )
    assert diagnose(write("c.v", cell), write("t.csv", "a,b,y\n1,1,0\n0,1,1\n")).exit_status == 0
    cells = "l__a21oi_1 g(.A1(a), .A2(b), .B1(1'b0), .Y(n)); l__clkbuf_2 h(.A(n), .X(y));"
    design = write("d.v", f"module c(input a, b, output y); wire n; {cells} endmodule")
    assert diagnose(design, write("t.csv", "a,b,y\n1,1,0\n0,1,1\n")).exit_status == 0
    clash = r"module c(input \a[1] , input [1:0] a, output y); assign y = \a[1]  & a[1]; endmodule"
    with pytest.raises(InputError, match="escaped name"):
        diagnose(write("c.v", clash), write("t.csv", "y\n1\n"))
