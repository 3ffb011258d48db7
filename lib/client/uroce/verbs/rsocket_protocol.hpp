#pragma once

#include <sys/uio.h>

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/wire/address.hpp>

// The rsockets protocol, as librdmacm speaks it. Nothing here does I/O, and nothing trusts the peer.
namespace uroce::verbs::rsockets {

/// A place in the caller's list of buffers.
class IoCursor {
 public:
  explicit IoCursor(std::span<const iovec> pieces);

  std::size_t done() const { return done_; }
  std::size_t left() const { return size_ - done_; }
  // Each moves `left()` bytes at most.
  void copy_to(MutableBytes into);
  void copy_from(Bytes from);

 private:
  MutableBytes take(std::size_t most);

  const iovec* piece_;
  std::size_t offset_ = 0;
  std::size_t done_ = 0;
  std::size_t size_ = 0;
};

struct RemoteBuffer {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
  std::uint32_t length = 0;
};

/// What `riomap` tells the peer.
struct IoMapping {
  std::uint64_t offset = 0;
  RemoteBuffer buffer{};
};

struct StreamSizes {
  std::uint32_t send_bytes = 128 << 10;
  std::uint32_t receive_bytes = 128 << 10;
  std::uint32_t send_queue = 384;
  std::uint32_t receive_queue = 384;
  /// How many buffers the peer may map.
  std::uint32_t mappings = 0;
};

/// The nearest number of mappings, not above this one, that the greeting's one byte can express.
std::uint32_t expressible_mappings(std::uint32_t wanted);

/// One end of a byte stream. Each end WRITEs into the halves of the other's receive buffer in turn, and the immediate
/// data says how much. When a half has been read, its owner WRITEs its address into a table at the sender.
class Stream : Pinned {
 public:
  /// The private data of the CM's request and reply.
  using Greeting = std::array<std::uint8_t, 40>;
  /// The send queue's entries that data leaves to control messages.
  static constexpr std::uint32_t control_slots = 4;

  struct Write {
    Bytes data{};
    /// It is in `send_buffer()`, and stays until `on_sent`. Other data is short, and gone after the call.
    bool is_buffered = false;
    std::uint64_t address = 0;
    std::uint32_t key = 0;
    std::optional<std::uint32_t> immediate{};
  };

  Stream(const StreamSizes& sizes, std::function<void(const Write&)> post);

  MutableBytes send_buffer() { return send_buffer_; }
  /// The peer writes here.
  MutableBytes exposed() { return exposed_; }
  /// `key` is the R_Key of `exposed()`.
  Greeting greeting(std::uint32_t key);
  /// False if the peer is no rsocket.
  bool on_greeting(Bytes greeting);

  /// A WRITE with immediate data has arrived. False if it breaks the protocol.
  bool on_message(std::uint32_t immediate, std::uint32_t length);
  /// The oldest WRITE has completed.
  void on_sent(std::uint32_t buffered_bytes);
  /// Sends the control messages that are due and have room.
  void send_control();

  bool can_post() const;
  bool can_send() const;
  std::size_t unread() const { return arrived_ - read_; }
  bool is_all_sent() const { return posted_ == 0 && !farewell_; }
  bool has_peer_finished() const { return has_peer_finished_; }
  bool has_peer_closed() const { return has_peer_closed_; }

  // These move what they can at once.
  void send(IoCursor& from);
  void receive(IoCursor& into, bool peeks);
  /// False if the peer has not mapped the next byte's offset. `offset` is that of the cursor's first byte.
  bool write_mapped(IoCursor& from, std::uint64_t offset);

  /// How many buffers this end may map.
  std::uint32_t mapping_slots() const { return peer_mappings_; }
  void announce(std::uint32_t slot, const IoMapping& mapping) { announcements_.emplace_back(slot, mapping); }
  void send_keepalive();
  /// No more data follows. If it `closes`, none is taken either.
  void finish(bool closes);

 private:
  std::uint32_t half() const { return sizes_.receive_bytes / 2; }
  std::uint8_t* table() { return exposed_.data() + sizes_.receive_bytes; }
  bool has_slot() const { return posted_ < sizes_.send_queue; }
  RemoteBuffer in_peers_order(const RemoteBuffer& buffer) const;
  Bytes buffer_next(IoCursor& from, std::uint64_t most);
  void post(const Write& write);
  void grant();
  bool take_target();

  StreamSizes sizes_;
  std::function<void(const Write&)> post_;
  std::vector<std::uint8_t> send_buffer_;
  /// The receive buffer, then the table of the peer's two halves, then the table of its mappings.
  std::vector<std::uint8_t> exposed_;
  std::uint32_t key_ = 0;

  RemoteBuffer peer_table_{};
  std::uint32_t peer_mappings_ = 0;
  bool swaps_bytes_ = false;

  // Sending. The tables are copied when a message announces a change, because the peer can write them at any time.
  std::array<RemoteBuffer, 2> targets_{};
  std::uint64_t targets_given_ = 0;
  std::uint64_t targets_filled_ = 0;
  std::vector<IoMapping> mappings_;
  std::uint16_t messages_sent_ = 0;
  std::uint16_t message_limit_ = 0;
  std::uint32_t posted_ = 0;
  std::uint64_t buffered_ = 0;
  std::uint64_t released_ = 0;
  std::deque<std::pair<std::uint32_t, IoMapping>> announcements_;
  std::optional<std::uint32_t> farewell_;
  bool has_closed_ = false;

  // Receiving, in bytes since the start.
  std::uint64_t offered_ = half();
  std::uint64_t arrived_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t messages_received_ = 0;
  std::uint64_t received_at_last_grant_ = 0;
  bool has_peer_finished_ = false;
  bool has_peer_closed_ = false;
};

/// A datagram socket sends through UDP until it has learnt its peer's QP from the header of a UDP datagram.
struct DatagramHeader {
  /// With its header.
  static constexpr std::size_t max_datagram_bytes = 2048;
  static constexpr std::size_t max_bytes = 28;

  bool is_v4 = true;
  IpAddress source{};
  /// Only between QPs.
  std::uint16_t source_port = 0;
  // Only through UDP.
  std::uint32_t qp = 0;
  bool has_data = true;

  std::size_t udp_size() const { return is_v4 ? 16 : 28; }
  std::size_t qp_size() const { return is_v4 ? 8 : 24; }
  void store_for_udp(std::uint8_t* into) const;
  void store_for_qp(std::uint8_t* into) const;
  static std::optional<DatagramHeader> parse_from_udp(Bytes datagram);
  static std::optional<DatagramHeader> parse_from_qp(Bytes datagram);
  bool operator==(const DatagramHeader&) const = default;
};

}  // namespace uroce::verbs::rsockets
