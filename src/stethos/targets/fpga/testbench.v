// Runs the processor in a simulator, and shows how to drive it.
//
//     iverilog -o simulation testbench.v stethos_monitor.v
//     vvp simulation +program=program.hex +samples=samples.txt [+finite]
//
// A line of samples is the number of inputs, then "known value" for each, as whole numbers.
// It prints "kind index step value" for each result, and the most cycles that a step took.
`include "capacities.vh"

module testbench;
  reg clk = 0, rst = 1, program_write = 0, input_write = 0, input_known = 0;
  reg start = 0, close = 0, finite = 0;
  reg [`ADDRESS_BITS-1:0] program_address = 0;
  reg [`WORD_BITS-1:0] program_word = 0;
  reg [`INPUT_ADDRESS_BITS-1:0] input_address = 0;
  reg signed [31:0] input_value = 0;
  wire busy, result_valid;
  wire [1:0] result_kind;
  wire [15:0] result_index;
  wire [31:0] result_step;
  wire signed [31:0] result_value;
  reg [8*1024-1:0] path;
  integer file, count, i, found, cycles, most = 0;

  stethos_monitor processor(
    .clk(clk), .rst(rst), .start(start), .close(close), .finite(finite), .busy(busy),
    .program_write(program_write), .program_address(program_address), .program_word(program_word),
    .input_write(input_write), .input_address(input_address), .input_value(input_value),
    .input_known(input_known), .result_valid(result_valid), .result_kind(result_kind),
    .result_index(result_index), .result_step(result_step), .result_value(result_value));

  task tick;
    begin
      #1 clk = 1;
      #1 clk = 0;
      if (result_valid) $display("%0d %0d %0d %0d", result_kind, result_index, result_step, result_value);
    end
  endtask

  task finish_pass;
    begin
      tick;
      start = 0;
      close = 0;
      for (cycles = 1; busy; cycles = cycles + 1) tick;
    end
  endtask

  initial begin
    tick;
    rst = 0;
    finite = $test$plusargs("finite");
    if (!$value$plusargs("program=%s", path)) path = "program.hex";
    file = $fopen(path, "r");
    program_write = 1;
    while ($fscanf(file, "%h", program_word) == 1) begin
      tick;
      program_address = program_address + 1;
    end
    program_write = 0;
    if (!$value$plusargs("samples=%s", path)) path = "samples.txt";
    file = $fopen(path, "r");
    while ($fscanf(file, "%d", count) == 1) begin
      input_write = 1;
      for (i = 0; i < count; i = i + 1) begin
        found = $fscanf(file, "%d %d", input_known, input_value);
        input_address = i;
        tick;
      end
      input_write = 0;
      start = 1;
      finish_pass;
      if (cycles > most) most = cycles;
    end
    close = 1;
    finish_pass;
    $display("cycles %0d", most);
    $finish;
  end
endmodule
