// The clock is made here, since that is much faster than making it in Python.
`timescale 1ns / 1ps
module top;
  reg clk = 0, rst = 1, rx_valid = 0, rx_last = 0;
  reg [7:0] rx_data = 0;
  wire rx_ready, tx_valid, tx_last;
  wire [7:0] tx_data;

  always #2 clk = !clk;
  initial #10 rst = 0;

  responder dut (.*);
endmodule
