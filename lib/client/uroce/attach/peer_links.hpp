#pragma once

#include <map>

#include <uroce/api/device.hpp>
#include <uroce/attach/job.hpp>
#include <uroce/attach/protocol.hpp>
#include <uroce/engine/steering.hpp>
#include <uroce/link/impaired_link.hpp>
#include <uroce/shm/poller.hpp>
#include <uroce/shm/shm_link.hpp>

namespace uroce::attach {

/// Link 0, which leads through the daemon to other hosts and to multicast groups.
class Uplink : public shm::ShmLink {
 public:
  explicit Uplink(shm::MessageSocket& daemon) : ShmLink({}), daemon_(daemon) {}

  /// Sends `Hello`, and opens both rings.
  const Welcome& open();

  MacAddress mac() const override { return welcome_.mac; }
  std::uint32_t mtu() const override { return welcome_.mtu; }
  void accept_multicast(const MacAddress& group) override { attach::send(daemon_, JoinGroup{group}); }

 private:
  shm::MessageSocket& daemon_;
  Welcome welcome_;
};

/// A program's links: the uplink, and one straight to each program that it talks to, itself included. Each end makes
/// the ring that it writes to when it first needs it. Doorbells are watched under their link's index.
class PeerLinks final : public engine::Steering, Pinned {
 public:
  PeerLinks(Device& device, shm::MessageSocket& daemon, shm::Poller& poller, const AttachOptions& options);

  const Welcome& port() const { return port_; }

  std::uint16_t link_to(const Path& path, std::uint32_t peer_qp) override;
  bool leads_to(std::uint16_t link, std::uint32_t peer_qp) const override {
    return link == 0 || peers_[link]->block == block_of(peer_qp);
  }
  void on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) override;
  void on_disconnected(std::uint32_t qp) override;

  /// Throws std::runtime_error for files that are no ring.
  void on_ring(const DirectRing& from, shm::RingFiles ring);
  /// Frees the descriptor that the program's ring takes. Nothing then announces its frames.
  void give_up_doorbell(Block block);
  /// Whether some ring has no doorbell, and so needs polling.
  bool has_silent_ring() const { return silent_rings_ != 0; }
  void on_gone(Block block);
  void on_doorbell(std::uint16_t link);
  /// The QPs that still rely on a claim.
  std::vector<std::uint32_t> qps_with(const Claim& claim) const;
  /// The QPs that are connected to a program.
  std::vector<std::uint32_t> qps_connected_to(Block block) const;

  bool has_frames() const;
  void wish(shm::Wake wake);
  /// Frees the rings of programs that have gone, once they are read.
  void close_drained_rings();
  void close_all();

 private:
  struct Peer {
    shm::ShmLink* rings = nullptr;
    ImpairedLink* impaired = nullptr;
    std::unique_ptr<Link> link{};
    Block block = block_count;
    bool within_job = false;
    std::size_t connected_qps = 0;
    Time ended = never;
  };

  struct Connection {
    std::uint16_t link = 0;
    RemoteQp peer{};
  };

  void add(std::unique_ptr<shm::ShmLink> rings, LinkAddresses addresses);
  std::uint16_t direct_link(Block block);
  void open_reader(std::uint16_t link, shm::RingFiles ring, bool within_job);
  void close_reader(Peer& peer);

  Device& device_;
  shm::MessageSocket& daemon_;
  shm::Poller& poller_;
  std::uint64_t job_;
  std::optional<Impairment> impairment_;
  std::optional<SharedCapture> capture_;
  Welcome port_;
  std::vector<std::unique_ptr<Peer>> peers_;
  /// 0 where there is none.
  std::array<std::uint16_t, block_count> link_of_block_{};
  std::map<std::uint32_t, Connection> connections_;
  std::vector<Peer*> draining_;
  std::size_t silent_rings_ = 0;
  shm::Wake wish_ = shm::Wake::for_none;
};

}  // namespace uroce::attach
