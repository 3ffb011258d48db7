#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <uroce/wire/headers.hpp>
#include <uroce/wire/icrc.hpp>
#include <uroce/wire/path.hpp>

namespace uroce::wire {

/// Builds frames for one path, in place. Its template holds ones in the fields that the ICRC masks, so that one CRC
/// pass covers headers and payload; `seal` then fills those fields in.
class FrameBuilder {
 public:
  FrameBuilder() = default;
  /// The QP numbers give the flow label when the path has none.
  FrameBuilder(const Path& path, std::uint32_t local_qp, std::uint32_t remote_qp);

  /// Writes the headers, and returns where the payload goes. `frame` must hold `max_frame_bytes`.
  [[gnu::always_inline]] std::uint8_t* begin(std::uint8_t* frame, const Headers& headers,
                                             std::uint32_t payload_bytes) const {
    const OpcodeInfo& info = headers.info();
    std::memcpy(frame, template_.data(), template_.size());
    write_headers(frame + bth_, headers, info, -payload_bytes & 3);
    return frame + bth_ + info.header_bytes;
  }

  /// Pads the payload that ends at `payload_end`, adds the ICRC, and returns the frame's size.
  std::uint32_t seal(std::uint8_t* frame, std::uint8_t* payload_end, std::uint8_t fecn_becn = 0) const;

  /// The same for a payload that stays where it is: pad and ICRC follow the headers at once. The size includes it.
  std::uint32_t seal_around(std::uint8_t* frame, std::uint8_t* header_end, Bytes payload) const;

  /// All three steps, for a payload that is in one piece.
  std::uint32_t build(std::uint8_t* frame, const Headers& headers, Bytes payload = {}) const {
    std::uint8_t* end = std::ranges::copy(payload, begin(frame, headers, payload.size())).out;
    return seal(frame, end, (headers.fecn ? 0x80 : 0) | (headers.becn ? 0x40 : 0));
  }

 private:
  /// Sets the lengths for `length` bytes from the network header on, calls `add_icrc`, and fills the masked fields in.
  [[gnu::always_inline]] inline std::uint32_t finish(std::uint8_t* frame, std::uint32_t length, std::uint8_t fecn_becn,
                                                     auto add_icrc) const;

  std::array<std::uint8_t, 80> template_{};
  /// IPv4: the header's word sum for a total length of 0. Otherwise: the header's first four bytes.
  std::uint32_t first_word_or_sum_ = 0;
  std::uint8_t network_ = 0;
  std::uint8_t bth_ = 0;
  std::uint8_t traffic_class_ = 0;
  std::uint8_t hop_limit_ = 0;
  Encapsulation encapsulation_ = Encapsulation::ipv4;
};

/// One frame on the heap, for everything but the data path.
std::vector<std::uint8_t> make_frame(const Path& path, const Headers& headers, Bytes payload = {});

/// Writes a congestion notification for the sender's `dest_qp`, and returns its size.
std::uint32_t build_cnp(std::uint8_t* frame, const Path& path, std::uint32_t dest_qp);

}  // namespace uroce::wire
