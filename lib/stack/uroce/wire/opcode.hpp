#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace uroce::wire {

/// The top three bits of an opcode.
enum class Service : std::uint8_t { rc = 0x00, uc = 0x20, rd = 0x40, ud = 0x60, cnp = 0x80, xrc = 0xA0, vendor = 0xC0 };

/// The low five bits of an opcode. With nothing added they are RC's opcodes.
namespace op {
inline constexpr std::uint8_t send_first = 0x00;
inline constexpr std::uint8_t send_middle = 0x01;
inline constexpr std::uint8_t send_last = 0x02;
inline constexpr std::uint8_t send_last_immediate = 0x03;
inline constexpr std::uint8_t send_only = 0x04;
inline constexpr std::uint8_t send_only_immediate = 0x05;
inline constexpr std::uint8_t write_first = 0x06;
inline constexpr std::uint8_t write_middle = 0x07;
inline constexpr std::uint8_t write_last = 0x08;
inline constexpr std::uint8_t write_last_immediate = 0x09;
inline constexpr std::uint8_t write_only = 0x0A;
inline constexpr std::uint8_t write_only_immediate = 0x0B;
inline constexpr std::uint8_t read_request = 0x0C;
inline constexpr std::uint8_t read_response_first = 0x0D;
inline constexpr std::uint8_t read_response_middle = 0x0E;
inline constexpr std::uint8_t read_response_last = 0x0F;
inline constexpr std::uint8_t read_response_only = 0x10;
inline constexpr std::uint8_t ack = 0x11;
inline constexpr std::uint8_t atomic_ack = 0x12;
inline constexpr std::uint8_t compare_swap = 0x13;
inline constexpr std::uint8_t fetch_add = 0x14;
inline constexpr std::uint8_t send_last_invalidate = 0x16;
inline constexpr std::uint8_t send_only_invalidate = 0x17;
inline constexpr std::uint8_t flush = 0x1C;
inline constexpr std::uint8_t atomic_write = 0x1D;
inline constexpr std::uint8_t cnp = 0x81;
// uroce's own, for selective recovery.
inline constexpr std::uint8_t selective_ack = 0xC0;
inline constexpr std::uint8_t probe = 0xC1;
// uroce's own, for congestion control that reads the switches' telemetry.
inline constexpr std::uint8_t telemetry_request = 0xC2;
inline constexpr std::uint8_t telemetry_reply = 0xC3;
// MRC's WRITEs and its ACK are RC's, in the vendors' range. These are its others.
inline constexpr std::uint8_t mrc_endpoint_request = 0xD8;
inline constexpr std::uint8_t mrc_endpoint_response = 0xD9;
inline constexpr std::uint8_t mrc_sack = 0xDC;
inline constexpr std::uint8_t mrc_nack = 0xDD;
inline constexpr std::uint8_t mrc_probe = 0xDE;
}  // namespace op

constexpr Service service_of(std::uint8_t opcode) { return static_cast<Service>(opcode & 0xE0); }
constexpr bool is_mrc(std::uint8_t opcode) { return opcode >= 0xC0 + op::write_first && opcode <= op::mrc_probe; }

constexpr std::uint8_t opcode_in(Service service, std::uint8_t operation) {
  return static_cast<std::uint8_t>(service) | operation;
}

enum class Operation : std::uint8_t {
  unknown,
  send,
  write,
  read,
  compare_swap,
  fetch_add,
  flush,
  atomic_write,
  cnp,
  probe,
  read_response,
  ack,
  atomic_ack,
  /// MRC's SACK and NACK, which say what has arrived and complete nothing.
  report,
};

inline constexpr std::uint8_t bth_bytes = 12;

/// What an opcode means and which headers follow its BTH.
struct OpcodeInfo {
  std::string_view name = "unknown";
  Operation operation = Operation::unknown;
  bool first = false;
  bool last = false;
  bool has_payload = false;
  /// The BTH and all extension headers.
  std::uint8_t header_bytes = bth_bytes;
  // Each extension header's offset from the start of the BTH, or 0 where the opcode has none.
  std::uint8_t deth = 0;
  std::uint8_t xrceth = 0;
  std::uint8_t meth = 0;
  std::uint8_t feth = 0;
  std::uint8_t reth = 0;
  std::uint8_t atomic_eth = 0;
  std::uint8_t aeth = 0;
  std::uint8_t atomic_ack_eth = 0;
  std::uint8_t immediate = 0;
  std::uint8_t ieth = 0;
  /// Any but a RETH or an AETH.
  bool has_rare_headers = false;

  constexpr bool is_response() const { return operation >= Operation::read_response; }
  /// Whether its payload is a program's data.
  constexpr bool carries_data() const {
    return operation == Operation::send || operation == Operation::write || operation == Operation::read_response;
  }
};

extern const std::array<OpcodeInfo, 256> opcode_table;

/// "RC WRITE First", "CNP", "opcode 0x1f".
std::string opcode_name(std::uint8_t opcode);

}  // namespace uroce::wire
