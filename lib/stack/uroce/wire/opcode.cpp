#include "opcode.hpp"

#include <fmt/format.h>

namespace uroce::wire {
namespace {

enum Part : std::uint16_t {
  first = 1 << 0,
  last = 1 << 1,
  only = first | last,
  payload = 1 << 2,
  deth = 1 << 3,
  xrceth = 1 << 4,
  feth = 1 << 5,
  reth = 1 << 6,
  atomic_eth = 1 << 7,
  aeth = 1 << 8,
  atomic_ack_eth = 1 << 9,
  immediate = 1 << 10,
  ieth = 1 << 11,
  meth = 1 << 12,
};

struct Row {
  std::uint8_t code;
  std::string_view name;
  Operation operation;
  unsigned parts;
};

constexpr std::array rows{
    Row{op::send_first, "SEND First", Operation::send, first | payload},
    Row{op::send_middle, "SEND Middle", Operation::send, payload},
    Row{op::send_last, "SEND Last", Operation::send, last | payload},
    Row{op::send_last_immediate, "SEND Last + immediate", Operation::send, last | immediate | payload},
    Row{op::send_only, "SEND Only", Operation::send, only | payload},
    Row{op::send_only_immediate, "SEND Only + immediate", Operation::send, only | immediate | payload},
    Row{op::write_first, "WRITE First", Operation::write, first | reth | payload},
    Row{op::write_middle, "WRITE Middle", Operation::write, payload},
    Row{op::write_last, "WRITE Last", Operation::write, last | payload},
    Row{op::write_last_immediate, "WRITE Last + immediate", Operation::write, last | immediate | payload},
    Row{op::write_only, "WRITE Only", Operation::write, only | reth | payload},
    Row{op::write_only_immediate, "WRITE Only + immediate", Operation::write, only | reth | immediate | payload},
    Row{op::read_request, "READ Request", Operation::read, only | reth},
    Row{op::read_response_first, "READ Response First", Operation::read_response, first | aeth | payload},
    Row{op::read_response_middle, "READ Response Middle", Operation::read_response, payload},
    Row{op::read_response_last, "READ Response Last", Operation::read_response, last | aeth | payload},
    Row{op::read_response_only, "READ Response Only", Operation::read_response, only | aeth | payload},
    Row{op::ack, "ACK", Operation::ack, only | aeth},
    Row{op::atomic_ack, "Atomic ACK", Operation::atomic_ack, only | aeth | atomic_ack_eth},
    Row{op::compare_swap, "Compare and Swap", Operation::compare_swap, only | atomic_eth},
    Row{op::fetch_add, "Fetch and Add", Operation::fetch_add, only | atomic_eth},
    Row{op::send_last_invalidate, "SEND Last + invalidate", Operation::send, last | ieth | payload},
    Row{op::send_only_invalidate, "SEND Only + invalidate", Operation::send, only | ieth | payload},
    Row{op::flush, "FLUSH", Operation::flush, only | feth | reth},
    Row{op::atomic_write, "ATOMIC WRITE", Operation::atomic_write, only | reth | payload},
};

constexpr OpcodeInfo lay_out(const Row& row, unsigned service_parts = 0) {
  const unsigned parts = row.parts | service_parts;
  OpcodeInfo info{row.name, row.operation, (parts & first) != 0, (parts & last) != 0, (parts & payload) != 0};
  const auto append = [&](Part part, std::uint8_t& offset, std::uint8_t size) {
    if ((parts & part) == 0) return;
    offset = info.header_bytes;
    info.header_bytes += size;
  };
  append(deth, info.deth, 8);
  append(xrceth, info.xrceth, 4);
  append(meth, info.meth, 4);
  append(feth, info.feth, 4);
  append(reth, info.reth, 16);
  append(atomic_eth, info.atomic_eth, 28);
  append(aeth, info.aeth, 4);
  append(atomic_ack_eth, info.atomic_ack_eth, 8);
  append(immediate, info.immediate, 4);
  append(ieth, info.ieth, 4);
  info.has_rare_headers = (parts & ~(only | payload | reth | aeth)) != 0;
  return info;
}

constexpr std::array<OpcodeInfo, 256> make_table() {
  std::array<OpcodeInfo, 256> table{};
  for (const Row& row : rows) {
    table[row.code] = lay_out(row);
    if (row.code <= op::write_only_immediate) table[opcode_in(Service::uc, row.code)] = lay_out(row);
    if (row.code == op::send_only || row.code == op::send_only_immediate)
      table[opcode_in(Service::ud, row.code)] = lay_out(row, deth);
    if (row.code <= op::send_only_invalidate)
      table[opcode_in(Service::xrc, row.code)] = lay_out(row, table[row.code].is_response() ? 0 : xrceth);
    if (row.operation == Operation::write || row.code == op::ack)
      table[opcode_in(Service::vendor, row.code)] = lay_out(row, row.code == op::ack ? 0 : meth | reth);
  }
  table[op::cnp] = lay_out({op::cnp, "CNP", Operation::cnp, only | payload});
  table[op::selective_ack] = lay_out({op::selective_ack, "Selective ACK", Operation::ack, only | aeth | payload});
  for (const Row& row : {Row{op::probe, "Probe", Operation::probe, only | payload},
                         Row{op::telemetry_request, "Telemetry Request", Operation::probe, only | payload},
                         Row{op::telemetry_reply, "Telemetry Reply", Operation::probe, only | payload},
                         Row{op::mrc_endpoint_request, "Endpoint Request", Operation::probe, only | payload},
                         Row{op::mrc_endpoint_response, "Endpoint Response", Operation::probe, only | payload},
                         Row{op::mrc_sack, "SACK", Operation::report, only | payload},
                         Row{op::mrc_nack, "NACK", Operation::report, only | payload},
                         Row{op::mrc_probe, "Reliability Probe", Operation::probe, only | payload}})
    table[row.code] = lay_out(row);
  return table;
}

}  // namespace

constinit const std::array<OpcodeInfo, 256> opcode_table = make_table();

std::string opcode_name(std::uint8_t opcode) {
  static constexpr std::array services{"RC ", "UC ", "RD ", "UD ", "", "XRC ", "uroce "};
  const OpcodeInfo& info = opcode_table[opcode];
  if (info.operation == Operation::unknown) return fmt::format("opcode {:#04x}", opcode);
  return fmt::format("{}{}", is_mrc(opcode) ? "MRC " : services[opcode >> 5], info.name);
}

}  // namespace uroce::wire
