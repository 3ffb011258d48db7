#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace uroce {

// Every reason for which a received frame is dropped: its counter's name, and a sentence in which {0} is the value
// received and {1} the value expected.
#define UROCE_DROP_REASONS(X)                                                                                       \
  X(truncated, "the frame holds {0} bytes where its headers call for {1}")                                          \
  X(foreign_mac, "it is for MAC {0:012x}, and this port is {1:012x}")                                               \
  X(wrong_vlan, "it is on VLAN {0}, and this port is on VLAN {1}")                                                  \
  X(not_roce, "it is not RoCE (EtherType {0:#06x})")                                                                \
  X(bad_ip_header, "its IP header starts with {0:#04x}, and RoCE needs {1:#04x}")                                   \
  X(ip_fragment, "it is an IP fragment, which RoCE does not allow; lower the sender's path MTU")                    \
  X(bad_ip_checksum, "its IPv4 header checksum is {0:#06x}, and should be {1:#06x}")                                \
  X(wrong_udp_port, "it looks like RoCE, but its UDP destination port is {0}, and must be {1}")                     \
  X(bad_udp_length, "its UDP length is {0}, but its IP length leaves {1}")                                          \
  X(trimmed, "a switch with a full queue cut it from {0} bytes to {1}, so it must be sent again")                   \
  X(foreign_address, "its destination address is not one of this port's")                                           \
  X(bad_version, "its BTH version is {0}, and must be {1}")                                                         \
  X(unknown_opcode, "opcode {0:#04x} is not defined")                                                               \
  X(bad_length, "it has {0} bytes of transport headers, payload and pad, where its opcode and pad count need {1}")  \
  X(bad_icrc, "its ICRC is {0:#010x}, and should be {1:#010x}")                                                     \
  X(wrong_pkey, "its P_Key is {0:#06x}, and this port's is {1:#06x}")                                               \
  X(unknown_qp, "there is no QP {0:#x}")                                                                            \
  X(not_a_member, "no QP is attached to its multicast group")                                                       \
  X(wrong_qp_state, "the QP is in state {0} (0 RESET, 1 INIT, 2 RTR, 6 ERR), which does not take it")               \
  X(wrong_transport,                                                                                                \
    "its opcode base is {0:#04x}, and the QP's is {1:#04x} (RC 0x00, UC 0x20, UD 0x60, XRC 0xa0, "                  \
    "MRC 0xc0)")                                                                                                    \
  X(wrong_source, "the QP is connected to another address")                                                         \
  X(wrong_qkey, "its Q_Key is {0:#010x}, and the QP's is {1:#010x}")                                                \
  X(psn_gap, "its PSN is {0}, ahead of the expected {1}")                                                           \
  X(duplicate, "its PSN is {0}, behind the expected {1}")                                                           \
  X(stale_response, "it answers PSN {0}, which is not outstanding; the oldest unanswered is {1}")                   \
  X(response_gap, "it answers PSN {0}, but the response to {1} is missing")                                         \
  X(bad_response, "opcode or syndrome {0:#04x} with that length does not answer the request at PSN {1}")            \
  X(opcode_order, "opcode {0:#04x} cannot follow opcode {1:#04x}")                                                  \
  X(mtu_mismatch, "{0} bytes of payload, but the QP's path MTU is {1}")                                             \
  X(length_mismatch, "the message's length comes to {0} bytes, where {1} are allowed or were announced")            \
  X(unknown_srq, "its XRCETH names SRQ {0:#x}, but the QP is no XRC target, or its domain has no such SRQ")         \
  X(srq_changed, "its XRCETH names SRQ {0:#x}, in a message that began in another one, numbered {1:#x}")            \
  X(no_receive, "no receive is posted")                                                                             \
  X(receive_too_small, "the message needs at least {0} bytes, and the posted receive holds {1}")                    \
  X(bad_lkey, "the posted receive names memory that its L_Key does not allow")                                      \
  X(qp_access, "it needs access {0:#x}, and the QP allows {1:#x} (2 write, 4 read, 8 atomic, 0x300 flush)")         \
  X(bad_rkey, "R_Key {0:#x} is not valid for this QP")                                                              \
  X(region_access, "it needs access {0:#x}, and the region allows {1:#x} (2 write, 4 read, 8 atomic, 0x300 flush)") \
  X(bad_address, "address {0:#x} is outside the region, which starts at {1:#x}")                                    \
  X(past_region_end, "it reaches {0} bytes, and the region has {1} from that address")                              \
  X(misaligned_atomic, "address {0:#x} is not a multiple of 8 in memory")                                           \
  X(too_many_reads, "it makes {0} unanswered READs and atomics, and the QP allows {1}")                             \
  X(too_many_immediates, "{0} WRITEs with immediate are already waiting for earlier data, which is the limit")      \
  X(bad_mad, "it is no connection-manager message: {0} bytes, with class, versions and attribute {1:#014x}")        \
  X(wrong_link, "it came from a process other than the one that has the sending QP")                                \
  X(control_overrun, "the control thread's queue is full")                                                          \
  X(buffer_full, "the receiver is stalled or behind, and its buffer is full")

enum class Drop : std::uint8_t {
#define UROCE_ENUMERATOR(name, sentence) name,
  UROCE_DROP_REASONS(UROCE_ENUMERATOR)
#undef UROCE_ENUMERATOR
      none
};

inline constexpr std::size_t drop_reason_count = static_cast<std::size_t>(Drop::none);

std::string_view name_of(Drop reason);

/// Why a frame cannot be used. False when nothing is wrong.
struct Fault {
  Drop reason = Drop::none;
  std::uint64_t received = 0;
  std::uint64_t expected = 0;

  explicit operator bool() const { return reason != Drop::none; }
  std::string to_string() const;
};

}  // namespace uroce
