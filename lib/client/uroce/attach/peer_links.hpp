#pragma once

#include <map>

#include <uroce/api/device.hpp>
#include <uroce/attach/uplink.hpp>
#include <uroce/engine/steering.hpp>
#include <uroce/link/impaired_link.hpp>

namespace uroce::attach {

/// One shard's links: link 0, the uplink, which leads to other hosts and to multicast groups; and
/// one straight to each shard of a program that it talks to, its own included. Each end makes the ring that it writes
/// to when it first needs it.
class PeerLinks final : public engine::Steering, Pinned {
 public:
  /// A doorbell's tag in the poller is its shard times this, plus its link's index.
  static constexpr std::uint64_t tags_per_shard = 1 << 16;
  /// Stands for the uplink's socket in the place of a link's index.
  static constexpr std::uint16_t socket_link = tags_per_shard - 1;

  /// The first shard greets the daemon, and fills in `shared.port`.
  PeerLinks(Device& device, SharedByShards& shared, ShardIndex shard);

  std::uint16_t link_to(const Path& path, std::uint32_t peer_qp) override;
  bool leads_to(std::uint16_t link, std::uint32_t peer_qp) const override {
    return link == 0 || peers_[link]->route.block == block_of(peer_qp);
  }
  bool have_same_peer(std::uint16_t link, std::uint16_t other) const override;
  std::span<const std::uint16_t> links_to_read() override;
  std::optional<Time> peer_read_until(const Path& path, Time now) override;
  void on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) override;
  void on_disconnected(std::uint32_t qp) override;

  // These throw std::runtime_error for files that are no ring, and return the ring's link.
  std::uint16_t on_ring(const DirectRing& from, shm::RingFiles ring);
  std::uint16_t on_uplink_ring(shm::RingFiles ring);
  /// Frees the descriptor that the link's incoming ring takes. Nothing then announces its frames.
  void give_up_doorbell(std::uint16_t link);
  /// Whether some ring has no doorbell, and so needs polling.
  bool has_silent_ring() const { return silent_rings_ != 0; }
  void on_gone(Block block, Time now);
  /// Tells the daemon that the uplink reads the socket which it was offered.
  void take_socket();
  Uplink& uplink() { return *uplink_; }
  void on_doorbell(std::uint16_t link);
  /// The QPs that still rely on a claim.
  std::vector<std::uint32_t> qps_with(const Claim& claim) const;
  /// The QPs that are connected to a program, or with `block_count`, to other hosts.
  std::vector<std::uint32_t> qps_connected_to(Block block) const;

  bool has_frames() const {
    return uplink_->socket_had_frames() ||
           std::ranges::any_of(readers_, [](const Reader& reader) { return reader.ring->has_frames(); });
  }
  bool needs_polling() const {
    return uplink_->has_socket() ||
           std::ranges::any_of(readers_, [](const Reader& reader) { return reader.ring->needs_polling(); });
  }
  /// See `RingReader::wish`.
  void wish(shm::Wake wake, bool looks_again = false);
  /// Frees the rings of programs that have gone, once they are read.
  void close_drained_rings();
  void close_all();

 private:
  struct Route {
    Block block = block_count;
    ShardIndex far = 0;
    /// This one's, unless the program has one engine for all shards.
    ShardIndex near = 0;

    auto operator<=>(const Route&) const = default;
  };

  struct Peer {
    shm::ShmLink* rings = nullptr;
    ImpairedLink* impaired = nullptr;
    std::unique_ptr<Link> link{};
    Route route{};
    bool within_job = false;
    std::size_t connected_qps = 0;
    Time ended = never;
  };

  struct Reader {
    shm::RingReader* ring;
    std::uint16_t link;
  };

  struct Connection {
    std::uint16_t link = 0;
    RemoteQp peer{};
  };

  void add(std::unique_ptr<shm::ShmLink> rings, LinkAddresses addresses);
  std::uint16_t direct_link(const Route& route);
  void open_reader(std::uint16_t link, shm::RingFiles ring, bool within_job);
  void close_reader(Peer& peer);

  Device& device_;
  SharedByShards& shared_;
  ShardIndex shard_;
  std::optional<SharedCapture> capture_;
  std::vector<std::unique_ptr<Peer>> peers_;
  /// The first peer's.
  Uplink* uplink_ = nullptr;
  /// Side by side, because every poll looks at each.
  std::vector<Reader> readers_;
  std::vector<std::uint16_t> links_to_read_;
  std::map<Route, std::uint16_t> links_;
  std::map<std::uint32_t, Connection> connections_;
  std::vector<Peer*> draining_;
  std::size_t silent_rings_ = 0;
  shm::Wake wish_ = shm::Wake::for_none;
};

}  // namespace uroce::attach
