#pragma once

#include <cstdint>
#include <string_view>

#include <uroce/transport/work_request.hpp>

namespace uroce {

/// The values are verbs' own.
enum class Status : std::uint8_t {
  success = 0,
  local_length_error = 1,
  local_qp_operation_error = 2,
  local_protection_error = 4,
  flushed = 5,
  window_bind_error = 6,
  bad_response = 7,
  remote_invalid_request = 9,
  remote_access_error = 10,
  remote_operation_error = 11,
  retry_exceeded = 12,
  rnr_retry_exceeded = 13,
};

/// Verbs' name for the status, and its usual cause.
std::string_view describe(Status status);

/// A UD receive starts with this many bytes: the IPv6 header or GRH, or 20 zero bytes and the IPv4 header.
inline constexpr std::uint32_t datagram_header_bytes = 40;

struct Completion {
  static constexpr std::uint32_t no_copy = ~std::uint32_t{0};

  std::uint64_t id = 0;
  Status status = Status::success;
  Opcode opcode = Opcode::send;
  bool has_immediate = false;
  bool has_invalidated = false;
  std::uint32_t byte_length = 0;
  std::uint32_t qp = 0;
  /// The immediate data, or the key that the peer invalidated.
  std::uint32_t immediate = 0;
  /// For receive_write_immediate: where the WRITE began.
  RemoteAddress written{};
  /// For a UD receive, the sender. For an XRC receive, the number of the SRQ that it was posted to.
  std::uint32_t source_qp = 0;
  // For a UD receive.
  MacAddress source_mac{};
  RoceVersion version = RoceVersion::v2;
  bool over_ipv4 = false;
  /// How many requests it stands for: its own, and the unsignalled sends before it. It wraps.
  std::uint16_t requests = 1;
  /// For a receive whose sender asked for an event.
  bool solicited = false;
  /// For receive_write_immediate on a QP that has `WriteCopies`: the message's copy, unless it is empty or found no
  /// room.
  std::uint32_t copy = no_copy;

  bool ok() const { return status == Status::success; }
  bool is_receive() const { return opcode >= Opcode::receive; }
};

enum class EventKind : std::uint8_t {
  cq_error,
  qp_fatal,
  qp_request_error,
  qp_access_error,
  communication_established,
  send_queue_drained,
  last_receive_reached,
  srq_limit_reached,
  /// The daemon that the device is attached to has ended.
  device_fatal,
};

std::string_view name_of(EventKind kind);

/// An asynchronous event. `source` is a QP's number, or a CQ's or SRQ's ID.
struct Event {
  EventKind kind = EventKind::qp_fatal;
  std::uint32_t source = 0;

  bool operator==(const Event&) const = default;
};

}  // namespace uroce
