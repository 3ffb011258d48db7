#pragma once

#include <functional>

#include <uroce/link/link.hpp>
#include <uroce/udp/icrc_patch.hpp>
#include <uroce/udp/port.hpp>
#include <uroce/udp/sources.hpp>

namespace uroce::udp {

/// Turns frames into datagrams, and sends them. Frames that follow each other with the same IP header become one
/// datagram, which the kernel or the NIC cuts up again (GSO).
class Sender : Pinned {
 public:
  /// Told of each datagram that the kernel refuses for good.
  using OnRefusal = std::function<void(const IpAddress& destination, int error)>;

  Sender(Sources& sources, AllowList& allowed, OnRefusal on_refusal);

  /// Takes at most a burst. Since the last, `flush` must have returned true, or `has_room` and no `flush` was tried.
  void add(std::span<const Frame> frames, Time now);
  bool has_room() const { return used_ < usual_bytes && count_ + Link::max_burst <= datagrams_.size(); }
  /// False if the socket has no room for all that was added.
  bool flush(Time now);
  bool has_unsent() const { return sent_ != count_; }
  /// Whether a send has failed since the last call. The socket may then have a report in its error queue.
  bool take_failure() { return std::exchange(has_failed_, false); }
  std::uint64_t discarded() const { return discarded_; }

 private:
  /// Room for a source address, a traffic class, a hop limit and a segment size.
  static constexpr std::size_t control_bytes = CMSG_SPACE(sizeof(in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int));

  /// More gains nothing, and would leave the cache.
  static constexpr std::size_t usual_bytes = 128 << 10;

  struct Datagram {
    wire::IpHeader ip{};
    /// That of its first frame.
    std::uint32_t qp = 0;
    Sources::Source from{};
    std::uint16_t segments = 0;
    SocketAddress to{};
    iovec bytes{};
    alignas(cmsghdr) std::array<std::uint8_t, control_bytes> control{};
  };

  /// Whether the last datagram can take one more segment with this header.
  bool continues(const wire::IpHeader& ip, std::uint32_t qp) const;
  /// The ICRC of the packet as the kernel will send it: from the socket's port, and with the segment's index as its ID.
  std::uint32_t icrc_on_wire(Bytes packet, bool is_v4, std::uint16_t port, std::uint16_t segment);
  static msghdr describe(Datagram& datagram);
  void give_up(int error);

  Sources& sources_;
  AllowList& allowed_;
  OnRefusal on_refusal_;
  std::unique_ptr<std::array<std::uint8_t, usual_bytes + Link::max_burst * max_frame_bytes>> buffer_;
  std::array<Datagram, 2 * Link::max_burst> datagrams_;
  std::array<mmsghdr, 2 * Link::max_burst> messages_{};
  LastIcrcChange port_patch_;
  std::array<LastIcrcChange, max_segments> id_patches_{};
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  std::size_t sent_ = 0;
  /// Before 5.16, Linux counted the headers too, and so refused the full number.
  std::uint16_t most_segments_ = max_segments - 1;
  Time blocked_since_ = never;
  bool has_failed_ = false;
  std::uint64_t discarded_ = 0;
};

}  // namespace uroce::udp
