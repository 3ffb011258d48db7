#pragma once

#include <algorithm>

#include <uroce/wire/headers.hpp>

namespace uroce::wire {

/// Cuts one SEND, WRITE or READ response into packets. Any other message is one packet.
class Segments {
 public:
  /// `whole` are the headers that it would have as an Only packet.
  Segments(const Headers& whole, std::uint32_t length, std::uint32_t path_mtu)
      : whole_(whole), length_(whole.info().has_payload ? length : 0), mtu_(path_mtu) {}

  std::uint32_t count() const { return length_ == 0 ? 1 : (length_ - 1) / mtu_ + 1; }
  std::uint32_t payload_bytes(std::uint32_t index) const { return std::min(mtu_, length_ - index * mtu_); }

  Headers headers(std::uint32_t index) const {
    Headers headers = whole_;
    headers.psn = whole_.psn + index;
    if (count() == 1) return headers;
    const bool last = index + 1 == count();
    if (whole_.info().meth != 0) headers.address += std::uint64_t{index} * mtu_;
    headers.solicited &= last;
    headers.ack_request &= last;
    headers.opcode =
        opcode_in(service_of(whole_.opcode), last ? last_operation() : first_operation() + (index > 0 ? 1 : 0));
    return headers;
  }

 private:
  /// Each Middle follows its First.
  std::uint8_t first_operation() const {
    if (whole_.info().operation == Operation::read_response) return op::read_response_first;
    return whole_.info().operation == Operation::write ? op::write_first : op::send_first;
  }
  std::uint8_t last_operation() const {
    const std::uint8_t only = whole_.opcode & 0x1F;
    return only - (only == op::read_response_only || only == op::send_only_invalidate ? 1 : 2);
  }

  Headers whole_;
  std::uint32_t length_;
  std::uint32_t mtu_;
};

}  // namespace uroce::wire
