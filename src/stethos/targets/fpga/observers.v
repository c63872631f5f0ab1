// A specification's observers, side by side. docs/reference/fpga.md describes the ports.
// Inside, a verdict is {sure, possible}, and a temporal observer runs once for each of the two.
`include "sizes.vh"

// The value of STEPS ticks ago, and 0 before that. Ticks are at least two cycles apart.
module stethos_delay #(parameter STEPS = 1, WIDTH = 1) (
    input clk, rst, tick, input [WIDTH-1:0] in, output [WIDTH-1:0] out);
  generate if (STEPS == 0) begin : none
    assign out = in;
  end else begin : line
    reg [WIDTH-1:0] memory [0:STEPS-1];
    reg [WIDTH-1:0] oldest;
    reg [$clog2(STEPS+1)-1:0] place;
    reg is_full;
    assign out = is_full ? oldest : 0;
    always @(posedge clk) begin
      if (tick) memory[place] <= in;
      else oldest <= memory[place];
      if (tick) place <= place == STEPS - 1 ? 0 : place + 1;
      if (tick && place == STEPS - 1) is_full <= 1;
      if (rst) {place, is_full} <= 0;
    end
  end endgenerate
endmodule

// p S[0, WINDOW] q. It counts the steps for which the latest q still serves.
module stethos_since #(parameter WINDOW = 0, IS_UNBOUNDED = 0) (
    input clk, rst, tick, p, q, output out);
  reg [$clog2(WINDOW+33'd2)-1:0] left;
  assign out = q || (p && left != 0);
  always @(posedge clk)
    if (rst) left <= 0;
    else if (tick) left <= IS_UNBOUNDED ? out : q ? WINDOW : out ? left - 1 : 0;
endmodule

// p U[0, WINDOW] q, WINDOW steps late. A step with q or without p is decisive, and the verdict is
// that of the window's first such step. A queue holds the q of each that is in the window.
module stethos_until #(parameter WINDOW = 0) (input clk, rst, tick, p, q, output out);
  localparam BITS = $clog2(WINDOW + 2);
  reg queue [0:(1<<BITS)-1];
  reg [BITS-1:0] first, next;
  reg head;
  wire is_decisive = q || !p;
  wire leaves;
  stethos_delay #(WINDOW, 1) window (clk, rst, tick, is_decisive, leaves);
  assign out = first == next ? q : head;
  always @(posedge clk) begin
    if (tick) queue[next] <= q;
    else head <= queue[first];
    if (tick && is_decisive) next <= next + 1;
    if (tick && leaves) first <= first + 1;
    if (rst) {first, next} <= 0;
  end
endmodule

module stethos_observers (
    input clk, rst, start, close, finite,
    input [64*`STETHOS_INPUTS-1:0] numbers,
    output busy, done,
    output reg [`STETHOS_OUTPUTS-1:0] valid,
    output reg [2*`STETHOS_OUTPUTS-1:0] verdicts, now);
  reg [64*`STETHOS_INPUTS-1:0] sample;
  reg [31:0] taken, flushed;  // ticks, of which the first saturates; and those since the close
  reg compares, tick, is_closing;
  wire is_sampled = compares && !is_closing;
  wire [1:0] beyond = finite ? 2'b00 : 2'b01;
  wire [`STETHOS_OUTPUTS-1:0] next_valid;
  wire [2*`STETHOS_OUTPUTS-1:0] next_verdicts, next_now;

  function [1:0] negated(input [1:0] p); negated = ~{p[0], p[1]}; endfunction
  function [1:0] both(input [1:0] p, q); both = p & q; endfunction
  function [1:0] same(input [1:0] p, q); same = p & q | negated(p) & negated(q); endfunction
  function [1:0] settled(input [1:0] p, q); settled = {q[1], p[0] | q[0]}; endfunction
  function [1:0] coded(input [1:0] p); coded = {p[1], p[0] & !p[1]}; endfunction

  // IEEE doubles, compared exactly. A NaN is unknown.
  function [63:0] magnitude(input [63:0] x); magnitude = {1'b0, x[62:0]}; endfunction
  function [63:0] opposite(input [63:0] x); opposite = {!x[63], x[62:0]}; endfunction
  function is_nan(input [63:0] x); is_nan = &x[62:52] && |x[51:0]; endfunction
  function is_equal(input [63:0] x, y); is_equal = x == y || !(|x[62:0] || |y[62:0]); endfunction
  function is_below(input [63:0] x, y);
    is_below = !is_equal(x, y) && (x[63] != y[63] ? x[63] : x[63] ^ (x[62:0] < y[62:0]));
  endfunction
  function [1:0] known(input [63:0] x, y, input holds);
    known = is_nan(x) || is_nan(y) ? 2'b01 : {2{holds}};
  endfunction
  function [1:0] less(input [63:0] x, y); less = known(x, y, is_below(x, y)); endfunction
  function [1:0] at_most(input [63:0] x, y); at_most = known(x, y, !is_below(y, x)); endfunction
  function [1:0] equal(input [63:0] x, y); equal = known(x, y, is_equal(x, y)); endfunction

`include "specification.vh"

  assign busy = compares || tick;
  assign done = flushed >= `STETHOS_DELAY;
  always @(posedge clk) begin
    if (start) sample <= numbers;
    if (close) is_closing <= 1;
    compares <= start || close;
    tick <= compares;
    valid <= tick ? next_valid : 0;
    if (tick) begin
      verdicts <= next_verdicts;
      now <= next_now;
      if (!(&taken)) taken <= taken + 1;
      if (is_closing) flushed <= flushed + 1;
    end
    if (rst) {taken, flushed, compares, tick, is_closing, valid, verdicts, now} <= 0;
  end
endmodule

// Two instances that check each other. `disagree` stays high from their first difference on.
module stethos_pair (
    input clk, rst, start, close, finite,
    input [64*`STETHOS_INPUTS-1:0] numbers,
    output busy, done,
    output [`STETHOS_OUTPUTS-1:0] valid,
    output [2*`STETHOS_OUTPUTS-1:0] verdicts, now,
    output reg disagree);
  wire other_busy, other_done;
  wire [`STETHOS_OUTPUTS-1:0] other_valid;
  wire [2*`STETHOS_OUTPUTS-1:0] other_verdicts, other_now;
  // Without the attribute, synthesis would merge the two.
  (* keep_hierarchy *) stethos_observers a (
      clk, rst, start, close, finite, numbers, busy, done, valid, verdicts, now);
  (* keep_hierarchy *) stethos_observers b (
      clk, rst, start, close, finite, numbers,
      other_busy, other_done, other_valid, other_verdicts, other_now);
  always @(posedge clk)
    if (rst) disagree <= 0;
    else if ({busy, done, valid, verdicts, now} !=
             {other_busy, other_done, other_valid, other_verdicts, other_now}) disagree <= 1;
endmodule
