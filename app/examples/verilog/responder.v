// A small RoCEv2 responder: one RC QP over IPv4, with WRITE and READ on one region. It stores a frame, checks it, and
// then acts on it. Frames come and go a byte at a time, without their FCS. After a NAK it expects the same PSN again.
`timescale 1ns / 1ps
module responder #(
    parameter [23:0] QP = 24'h100,
    parameter [23:0] PEER_QP = 24'h700,
    parameter [23:0] FIRST_PSN = 0,
    parameter [31:0] RKEY = 32'h1234,
    parameter [63:0] BASE = 64'h10000000,
    parameter SIZE = 4096,
    parameter MTU = 256
) (
    input clk,
    input rst,
    input rx_valid,
    input [7:0] rx_data,
    input rx_last,
    output rx_ready,
    // The receiver takes every byte.
    output reg tx_valid,
    output reg [7:0] tx_data,
    output reg tx_last
);
  localparam [7:0] WRITE_FIRST = 8'h06, WRITE_MIDDLE = 8'h07, WRITE_LAST = 8'h08, WRITE_ONLY = 8'h0a, READ = 8'h0c;
  localparam [7:0] READ_FIRST = 8'h0d, READ_MIDDLE = 8'h0e, READ_LAST = 8'h0f, READ_ONLY = 8'h10, ACKNOWLEDGE = 8'h11;
  localparam [7:0] ACK = 8'h1f, NAK_SEQUENCE = 8'h60, NAK_INVALID = 8'h61, NAK_ACCESS = 8'h62;
  localparam [2:0] RECEIVE = 0, DECIDE = 1, PLACE = 2, PREPARE = 3, SEND = 4;
  // The CRC's register after the eight bytes of ones that come first, and after a packet with its right ICRC.
  localparam [31:0] CRC_START = 32'hdebb20e3, CRC_RESIDUE = 32'hdebb20e3;

  // Adds byte `at` of a frame. TOS, TTL, both checksums and the BTH's byte 4 count as ones.
  function [31:0] crc_with(input [31:0] so_far, input [15:0] at, input [7:0] data);
    integer i;
    begin
      crc_with = so_far ^ ((at == 15 || at == 22 || at == 24 || at == 25 || at == 40 || at == 41 || at == 46) ? 8'hff : data);
      for (i = 0; i < 8; i = i + 1) crc_with = (crc_with >> 1) ^ (crc_with[0] ? 32'hedb88320 : 0);
    end
  endfunction

  reg [7:0] memory[0:SIZE-1];
  reg [7:0] frame[0:MTU+127];
  reg [70*8-1:0] header;
  reg [2:0] state;
  reg [15:0] at;
  reg [31:0] crc;
  reg [23:0] expected, msn, answer_psn;
  reg has_nakked, in_message, is_reading, is_first_response;
  reg [7:0] syndrome;
  reg [31:0] write_at, write_left, read_at, read_left;

  `define FIELD(offset, bytes) header[(70 - (offset)) * 8 - 1 -: (bytes) * 8]
  wire [15:0] ip_length = `FIELD(16, 2);
  wire [7:0] opcode = `FIELD(42, 1), flags = `FIELD(43, 1), ack_byte = `FIELD(50, 1);
  wire [15:0] pkey = `FIELD(44, 2);
  wire [23:0] psn = `FIELD(51, 3);
  wire [63:0] offset = `FIELD(54, 8) - BASE;
  wire [31:0] length = `FIELD(66, 4);

  wire is_own = `FIELD(12, 2) == 16'h0800 && `FIELD(36, 2) == 4791 && `FIELD(47, 3) == QP && pkey[14:0] == 15'h7fff &&
      flags[3:0] == 0 && opcode[7:5] == 0 && (opcode < READ_FIRST || opcode > 8'h12);
  wire begins = opcode == WRITE_FIRST || opcode == WRITE_ONLY || opcode == READ;
  wire ends = opcode != WRITE_FIRST && opcode != WRITE_MIDDLE;
  wire is_known = begins || opcode == WRITE_MIDDLE || opcode == WRITE_LAST;
  wire [15:0] payload_at = begins ? 70 : 54;
  wire [15:0] payload = ip_length + 14 - payload_at - 4 - flags[5:4];
  wire [31:0] left = begins ? length : write_left;
  wire fits_message = opcode == READ ? payload == 0 : ends ? payload == left && payload <= MTU : payload == MTU && left > MTU;
  wire is_allowed = !begins || length == 0 || (`FIELD(62, 4) == RKEY && offset <= SIZE && length <= SIZE - offset);
  wire [23:0] ahead = psn - expected;

  // The frame that is being sent.
  wire is_last_response = read_left <= MTU;
  wire [15:0] data_bytes = !is_reading ? 0 : is_last_response ? read_left : MTU;
  wire [1:0] pad = -data_bytes[1:0];
  wire [7:0] answer = !is_reading ? ACKNOWLEDGE : is_first_response ? (is_last_response ? READ_ONLY : READ_FIRST) :
      is_last_response ? READ_LAST : READ_MIDDLE;
  wire [15:0] data_at = answer == READ_MIDDLE ? 54 : 58;
  wire [15:0] icrc_at = data_at + data_bytes + pad;
  wire [15:0] ip_bytes = icrc_at + 4 - 14, udp_bytes = ip_bytes - 20;
  wire [19:0] sum = 20'h4500 + ip_bytes + 20'h4000 + 20'h4011 + `FIELD(26, 2) + `FIELD(28, 2) + `FIELD(30, 2) + `FIELD(32, 2);
  wire [16:0] folded = sum[15:0] + sum[19:16];
  wire [15:0] checksum = ~(folded[15:0] + folded[16]);
  wire [58*8-1:0] answer_header = {
    `FIELD(6, 6), `FIELD(0, 6), 16'h0800,
    16'h4500, ip_bytes, 32'h00004000, 16'h4011, checksum, `FIELD(30, 4), `FIELD(26, 4),
    16'hc000, 16'd4791, udp_bytes, 16'h0000,
    answer, 2'b01, pad, 4'h0, 16'hffff, 8'h00, PEER_QP, 8'h00, answer_psn,
    syndrome, msn
  };
  wire [7:0] next_byte = at < data_at ? answer_header[(58-at)*8-1-:8] :
      at < data_at + data_bytes ? memory[read_at+at-data_at] : at < icrc_at ? 8'h00 : ~crc[7:0];

  task reply(input [7:0] with_syndrome, input [23:0] with_psn);
    begin
      {syndrome, answer_psn, state} <= {with_syndrome, with_psn, PREPARE};
      if (with_syndrome > NAK_SEQUENCE) in_message <= 0;
    end
  endtask

  task start_reading;
    begin
      {is_reading, is_first_response, read_at, read_left} <= {2'b11, offset[31:0], length};
      reply(ACK, psn);
    end
  endtask

  integer place;
  initial for (place = 0; place < SIZE; place = place + 1) memory[place] = 0;

  assign rx_ready = state == RECEIVE;

  always @(posedge clk) begin
    tx_valid <= 0;
    case (state)
      RECEIVE:
      if (rx_valid) begin
        if (at < 70) header[(70-at)*8-1-:8] <= rx_data;
        if (at < MTU + 128) frame[at] <= rx_data;
        // Ethernet's own pad may follow the ICRC.
        if (at < 14) crc <= CRC_START;
        else if (at < 18 || at < ip_length + 14) crc <= crc_with(crc, at, rx_data);
        at <= at + 1;
        if (rx_last) state <= DECIDE;
      end
      DECIDE: begin
        {at, state, is_reading} <= {16'd0, RECEIVE, 1'b0};
        if (at < 58 || !is_own || crc != CRC_RESIDUE) begin
          // It is dropped.
        end else if (ahead[23]) begin
          if (opcode == READ && is_allowed) start_reading;
          else if (ack_byte[7]) reply(ACK, expected - 1);
        end else if (ahead != 0) begin
          if (!has_nakked) reply(NAK_SEQUENCE, expected);
          has_nakked <= 1;
        end else begin
          has_nakked <= 0;
          if (!is_known || begins == in_message || !fits_message) reply(NAK_INVALID, psn);
          else if (!is_allowed) reply(NAK_ACCESS, psn);
          else begin
            {in_message, msn} <= {!ends, msn + ends};
            expected <= expected + (opcode == READ && length != 0 ? (length + MTU - 1) / MTU : 1);
            if (opcode == READ) start_reading;
            else {state, write_at, write_left} <= {PLACE, begins ? offset[31:0] : write_at, left - payload};
          end
        end
      end
      PLACE:
      if (at < payload) begin
        memory[write_at] <= frame[payload_at+at];
        write_at <= write_at + 1;
        at <= at + 1;
      end else begin
        {at, state} <= {16'd0, RECEIVE};
        if (ack_byte[7]) reply(ACK, psn);
      end
      PREPARE: {at, crc, state} <= {16'd0, CRC_START, SEND};
      SEND: begin
        {tx_valid, tx_data, tx_last} <= {1'b1, next_byte, at == icrc_at + 3};
        if (at >= 14) crc <= at < icrc_at ? crc_with(crc, at, next_byte) : crc >> 8;
        at <= at + 1;
        if (at == icrc_at + 3) begin
          {at, state} <= {16'd0, is_reading && !is_last_response ? PREPARE : RECEIVE};
          is_first_response <= 0;
          read_at <= read_at + MTU;
          read_left <= read_left - MTU;
          answer_psn <= answer_psn + 1;
        end
      end
    endcase
    if (rst) {state, at, expected, msn, has_nakked, in_message, is_reading} <= {RECEIVE, 16'd0, FIRST_PSN, 24'd0, 3'd0};
  end
endmodule
