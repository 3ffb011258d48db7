#pragma once

#include <functional>

#include <uroce/link/delay_line.hpp>
#include <uroce/udp/port.hpp>
#include <uroce/udp/socket.hpp>

namespace uroce::udp {

/// Writes the frame that `payload` came in, of which a socket shows only `ip` and the source port. The buffer must hold
/// `max_frame_bytes`. An IPv4 frame gets `guessed_id`.
Frame rebuild_frame(std::uint8_t* buffer, const MacAddress& port, wire::IpHeader ip, std::uint16_t source_port,
                    Bytes payload, std::uint16_t guessed_id);
/// Gives a rebuilt IPv4 frame the ID with which its ICRC is right. A frame that has no such ID keeps the guess, and so
/// fails its check. Returns whether the guess was right.
bool recover_id(const Frame& frame);
/// The same for one or more frames of a datagram, whose guesses count up. If the first and the last are right, so are
/// those between, which saves a CRC for each.
void recover_ids(std::span<const Frame> frames);

/// Reads datagrams, each of which may hold many frames (GRO), and turns them into frames again.
class Receiver : Pinned {
 public:
  /// Told of each datagram from an address that is not allowed.
  using OnStranger = std::function<void(const IpAddress& source)>;

  Receiver(int socket, const MacAddress& mac, AllowList& allowed, OnStranger on_stranger);

  /// As `Link::receive`.
  std::span<const Frame> receive(Time now);
  /// Whether frames are left that the socket no longer shows.
  bool has_more() const { return !rest_.empty() || next_ != count_; }
  /// Whether a read has failed since the last call. The socket may then have a report in its error queue.
  bool take_failure() { return std::exchange(has_failed_, false); }
  std::uint64_t refused() const { return refused_; }

 private:
  static constexpr std::size_t batch = 16;

  struct Slot {
    /// Leaves the memory untouched, so that a slot that is never used costs none.
    Slot() {}  // NOLINT(modernize-use-equals-default)

    SocketAddress from;
    iovec part;
    alignas(cmsghdr) std::array<std::uint8_t, 256> control;
    alignas(64) std::array<std::uint8_t, 1 << 16> bytes;
  };

  void prepare(std::size_t index);
  void read_datagrams();
  /// Moves on to the next datagram that was read.
  void open_datagram(Time now);

  int socket_;
  MacAddress mac_;
  AllowList& allowed_;
  OnStranger on_stranger_;
  std::vector<Slot> slots_{batch};
  std::array<mmsghdr, batch> messages_{};
  std::size_t count_ = 0;
  std::size_t next_ = 0;
  // The datagram that is being cut up.
  wire::IpHeader ip_;
  std::uint16_t source_port_ = 0;
  std::size_t segment_bytes_ = 0;
  std::uint16_t segment_ = 0;
  Bytes rest_;
  StagingBuffers frames_;
  bool has_failed_ = false;
  std::uint64_t refused_ = 0;
};

}  // namespace uroce::udp
