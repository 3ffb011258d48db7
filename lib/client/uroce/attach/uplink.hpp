#pragma once

#include <uroce/attach/daemon_socket.hpp>
#include <uroce/attach/job.hpp>
#include <uroce/shm/poller.hpp>
#include <uroce/shm/shm_link.hpp>
#include <uroce/udp/udp_link.hpp>

namespace uroce::attach {

/// What all shards of a program have in common.
struct SharedByShards {
  DaemonSocket daemon;
  AttachOptions options;
  shm::Poller poller{};
  Welcome port{};
  /// A thread polls the shards whenever the program does not.
  bool has_progress_thread = false;
};

/// Prints a sentence for the program's user.
void print_note(std::string_view text);

/// A shard's link to other hosts and to multicast groups. Its rings lead through the daemon. If the daemon has given it
/// a socket on its UDP port, unicast frames take that instead.
class Uplink final : public shm::ShmLink {
 public:
  /// Its port is known only once the daemon has answered. `has_qp` tells the engine's QP numbers.
  Uplink(SharedByShards& shared, ShardIndex shard, std::function<bool(std::uint32_t)> has_qp)
      : ShmLink({}), shared_(shared), shard_(shard), has_qp_(std::move(has_qp)) {}

  MacAddress mac() const override { return shared_.port.mac; }
  std::uint32_t mtu() const override { return shared_.port.mtu; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  std::size_t bursts_per_poll() const override { return udp_ ? udp_->bursts_per_poll() : 1; }
  void expect_more() override { udp_->expect_more(); }
  bool takes_packed_frames() const override { return !udp_ && ShmLink::takes_packed_frames(); }
  Time deadline() const override { return std::min(ShmLink::deadline(), udp_ ? udp_->deadline() : never); }
  std::uint64_t window_bytes() const override { return shared_.port.congestion.window_bytes; }
  void accept_multicast(const MulticastGroup& group) override { shared_.daemon.send(JoinGroup{group, shard_}); }

  void open_socket(const SocketOffer& offer, FileDescriptor socket);
  void close_socket();
  void send_delayed_ack();
  /// Valid while the ring to the daemon is open.
  UplinkMemo& memo() { return *reinterpret_cast<UplinkMemo*>(writer()->memo()); }
  /// Only a system call shows whether it has frames.
  bool has_socket() const { return udp_ != nullptr; }
  /// Whether the last look at the socket found some.
  bool socket_had_frames() const { return socket_had_frames_; }
  /// The socket's next frame makes the poller give `tag`, after which `on_socket_ready` must be called.
  void watch_socket(std::uint64_t tag);
  void on_socket_ready() { is_watched_ = false; }

  void on_unreachable(const IpAddress& host, Time now);
  /// For a new connection, of which errors that answered earlier ones say nothing.
  void forget_errors_from(const IpAddress& host, Time now);
  /// Whether the network has lately said that no RoCE device is at this address.
  bool is_unreachable(const IpAddress& host, Time now);

 private:
  std::span<const Frame> receive_from_socket(Time now);
  bool is_for_this_shard(const Frame& frame) const;

  SharedByShards& shared_;
  ShardIndex shard_;
  std::function<bool(std::uint32_t)> has_qp_;
  std::shared_ptr<const FileDescriptor> socket_;
  std::unique_ptr<udp::UdpLink> udp_;
  std::span<Frame> reserved_;
  std::array<Frame, max_burst> own_frames_;
  /// The time of the last call that could have found an error on the socket.
  Time now_{};
  Time errors_read_at_{};
  std::map<IpAddress, Time> unreachable_until_;
  bool ring_had_frames_ = false;
  bool socket_had_frames_ = false;
  bool is_watched_ = false;
};

}  // namespace uroce::attach
