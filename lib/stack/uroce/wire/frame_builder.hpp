#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <uroce/wire/frame_run.hpp>
#include <uroce/wire/headers.hpp>
#include <uroce/wire/icrc.hpp>
#include <uroce/wire/path.hpp>

namespace uroce::wire {

/// Builds frames for one path, in place, from a template of all that comes before the BTH.
class FrameBuilder {
 public:
  /// All that comes before AckReq and the PSN, which frames of one opcode and size have in common.
  struct Prefix {
    std::array<std::uint8_t, 80> bytes;
    RunLayout layout;
    std::uint32_t payload;
    std::uint32_t frame_size;
  };

  FrameBuilder() = default;
  /// The QP numbers give the flow label when the path has none.
  FrameBuilder(const Path& path, std::uint32_t local_qp, std::uint32_t remote_qp);

  /// For MRC, which gives each packet a path of its own. See `mrc::Entropy`.
  void set_entropy(std::uint32_t entropy);

  /// Writes the headers, and returns where the payload goes. `frame` must hold `max_frame_bytes`.
  [[gnu::always_inline]] std::uint8_t* begin(std::uint8_t* frame, const Headers& headers,
                                             std::uint32_t payload_bytes) const {
    const OpcodeInfo& info = headers.info();
    std::uint8_t* const bth = frame + bth_;
    std::uint8_t* const payload = bth + info.header_bytes;
    std::memcpy(frame, template_.data(), template_.size());
    write_headers(bth, headers, info, -payload_bytes & 3);
    return payload;
  }

  /// Pads the payload that ends at `payload_end`, adds the ICRC, and returns the frame's size.
  [[gnu::always_inline]] std::uint32_t seal(std::uint8_t* frame, std::uint8_t* payload_end,
                                            std::uint8_t fecn_becn = 0) const {
    const Extent extent = finish_headers(frame, payload_end - frame, fecn_becn);
    const std::uint32_t size = pad(frame, payload_end, extent);
    store_icrc(extent.icrc, chosen_crc_form.compute({extent.network, extent.icrc}, extent.mask));
    return size;
  }

  /// The same, after copying the payload to where the headers end.
  [[gnu::always_inline]] std::uint32_t fill_and_seal(std::uint8_t* frame, std::uint8_t* header_end, Bytes payload,
                                                     std::uint8_t fecn_becn = 0) const {
    if (!CrcForm::can_copy(payload.size())) {
      copy_payload(header_end, payload);
      return seal(frame, header_end + payload.size(), fecn_becn);
    }
    const Extent extent = finish_headers(frame, header_end - frame + payload.size(), fecn_becn);
    store_icrc(extent.icrc, chosen_crc_form.copy({extent.network, header_end}, payload, extent.mask, nullptr));
    return extent.icrc + icrc_bytes - frame;
  }

  /// The same for a burst's next frame, whose ICRC the burst may add later.
  [[gnu::always_inline]] std::uint32_t fill(const FrameBurst& burst, std::uint8_t* header_end, Bytes payload) const {
    std::uint8_t* const frame = burst.next();
    if (payload.size() >= crc::shortest_copy || burst.pending_icrcs() == nullptr)
      return burst.omits_payloads() ? seal_empty(frame, header_end + payload.size())
                                    : fill_and_seal(frame, header_end, payload);
    copy_payload(header_end, payload);
    const Extent extent = finish_headers(frame, header_end - frame + payload.size(), 0);
    burst.pending_icrcs()->add(extent.network, extent.icrc, extent.mask);
    return pad(frame, header_end + payload.size(), extent);
  }

  /// For a run of frames that differ only in their PSN, extension headers and payload, which is not empty.
  [[gnu::always_inline]] Prefix prefix_for(const Headers& headers, std::uint32_t payload_bytes) const {
    Prefix prefix;
    prefix.bytes = template_;
    std::uint8_t* const frame = prefix.bytes.data();
    prefix.payload = bth_ + headers.info().header_bytes;
    write_bth_start(frame + bth_, headers, -payload_bytes & 3);
    const std::uint32_t end = network_ + set_lengths(frame, prefix.payload + payload_bytes, 0);
    prefix.layout = {network_, bth_, static_cast<std::uint32_t>(end - icrc_bytes), &icrc_mask_for(encapsulation_)};
    prefix.frame_size = end;
    return prefix;
  }

  /// `seal` for a payload that stays where it is: pad and ICRC follow the headers at once. The size includes it.
  std::uint32_t seal_around(std::uint8_t* frame, std::uint8_t* header_end, Bytes payload) const;

  /// All steps, for a payload that is in one piece.
  std::uint32_t build(std::uint8_t* frame, const Headers& headers, Bytes payload = {}) const {
    return fill_and_seal(frame, begin(frame, headers, payload.size()), payload,
                         (headers.fecn ? 0x80 : 0) | (headers.becn ? 0x40 : 0));
  }

 private:
  /// What the ICRC covers.
  struct Extent {
    std::uint8_t* network;
    std::uint8_t* icrc;
    const IcrcMask& mask;
  };

  /// See `FrameBurst::omit_payloads`.
  [[gnu::noinline]] std::uint32_t seal_empty(std::uint8_t* frame, const std::uint8_t* payload_end) const;

  /// Adds the payload's pad, and Ethernet's own after the shortest packet. Returns the frame's size.
  static std::uint32_t pad(const std::uint8_t* frame, std::uint8_t* payload_end, const Extent& extent) {
    store<std::uint64_t>(payload_end, 0);
    return std::max<std::uint32_t>(extent.icrc + icrc_bytes - frame, min_frame_bytes);
  }

  [[gnu::always_inline]] Extent finish_headers(std::uint8_t* frame, std::uint32_t size, std::uint8_t fecn_becn) const {
    std::uint8_t* const network = frame + network_;
    const IcrcMask& mask = icrc_mask_for(encapsulation_);
    return {network, network + set_lengths(frame, size, fecn_becn) - icrc_bytes, mask};
  }

  /// Sets the fields that depend on the frame's size, given without pad and ICRC. Returns the IP packet's length.
  [[gnu::always_inline]] std::uint32_t set_lengths(std::uint8_t* frame, std::uint32_t size,
                                                   std::uint8_t fecn_becn) const {
    std::uint8_t* const network = frame + network_;
    std::uint8_t* const bth = frame + bth_;
    const std::uint32_t length = ((size - network_ + 3) & ~3U) + icrc_bytes;
    const Encapsulation encapsulation = encapsulation_;
    if (encapsulation == Encapsulation::ipv4) {
      store_be16(network + 10, finish_checksum(ipv4_word_sum_ + length));
      store_be16(network + 2, length);
      store_be16(bth - 4, length - ipv4_bytes);
    } else {
      store_be16(network + 4, length - ipv6_bytes);
      if (encapsulation == Encapsulation::ipv6) store_be16(bth - 4, length - ipv6_bytes);
    }
    bth[4] = fecn_becn;
    return length;
  }

  std::array<std::uint8_t, 80> template_{};
  /// For a total length of 0.
  std::uint32_t ipv4_word_sum_ = 0;
  std::uint8_t network_ = 0;
  std::uint8_t bth_ = 0;
  Encapsulation encapsulation_ = Encapsulation::ipv4;
};

/// One frame on the heap, for everything but the data path.
std::vector<std::uint8_t> make_frame(const Path& path, const Headers& headers, Bytes payload = {});

/// Writes a congestion notification for the sender's `dest_qp`, and returns its size.
std::uint32_t build_cnp(std::uint8_t* frame, const Path& path, std::uint32_t dest_qp);

}  // namespace uroce::wire
