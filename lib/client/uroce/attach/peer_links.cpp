#include "peer_links.hpp"

#include <uroce/engine/engine.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce::attach {
namespace {

/// A closed link is reused only after this long, when no datagram can still be queued for it.
constexpr Duration reuse_delay = std::chrono::seconds(2);

}  // namespace

const Welcome& Uplink::open() {
  Greeting greeting = greet(daemon_, open_writer());
  open_reader(std::move(greeting.ring));
  return welcome_ = greeting.welcome;
}

PeerLinks::PeerLinks(Device& device, shm::MessageSocket& daemon, shm::Poller& poller, const AttachOptions& options)
    : device_(device), daemon_(daemon), poller_(poller), job_(options.job), impairment_(options.impairment) {
  if (!options.capture.empty()) capture_.emplace(options);
  auto uplink = std::make_unique<Uplink>(daemon);
  port_ = uplink->open();
  poller_.watch(uplink->reader()->doorbell(), 0);

  LinkAddresses addresses{.vlan = port_.vlan};
  for (const IpAddress& address : port_.addresses.all().first(port_.wired_addresses))
    addresses.subnets.push_back({address, 0});
  add(std::move(uplink), std::move(addresses));
  device_.engine().steer_by(*this);
}

void PeerLinks::add(std::unique_ptr<shm::ShmLink> rings, LinkAddresses addresses) {
  auto peer = std::make_unique<Peer>(Peer{.rings = rings.get()});
  peer->link = std::move(rings);
  if (std::optional<Impairment> impairment = impairment_) {
    impairment->seed += (std::uint64_t{port_.block} << 16) + peers_.size();
    auto impaired = std::make_unique<ImpairedLink>(std::move(peer->link), *impairment);
    peer->impaired = impaired.get();
    peer->link = std::move(impaired);
  }
  if (capture_)
    peer->link = std::make_unique<TapLink>(
        std::move(peer->link), [capture = &*capture_, peer = peer.get()](Bytes frame, Direction direction, Time) {
          if (direction == Direction::sent || !peer->within_job) capture->add(frame);
        });
  device_.engine().add_link(*peer->link, std::move(addresses));
  peers_.push_back(std::move(peer));
}

std::uint16_t PeerLinks::direct_link(Block block) {
  if (link_of_block_[block] != 0) return link_of_block_[block];
  const auto is_spare = [&](const auto& peer) {
    const bool may_be_reused = peer->ended <= device_.now() - reuse_delay;
    return (may_be_reused || peer->block == block) && peer->connected_qps == 0 && peer->rings->reader() == nullptr;
  };
  const std::uint16_t link = std::ranges::find_if(peers_, is_spare) - peers_.begin();
  if (link == peers_.size())
    add(std::make_unique<shm::ShmLink>(port_.mac, port_.mtu), {.vlan = port_.vlan, .any_address = true});
  std::erase(draining_, peers_[link].get());
  peers_[link]->block = block;
  peers_[link]->ended = never;
  return link_of_block_[block] = link;
}

std::uint16_t PeerLinks::link_to(const Path& path, std::uint32_t peer_qp) {
  if (!path.is_local()) return 0;
  // A frame for a QP that no program can have loops back to this program, which counts it as a drop.
  const Block block = block_of(peer_qp) < block_count ? block_of(peer_qp) : port_.block;
  const std::uint16_t link = direct_link(block);
  if (shm::ShmLink& rings = *peers_[link]->rings; !rings.has_writer()) {
    if (block == port_.block)
      open_reader(link, rings.open_writer(), true);
    else
      send(daemon_, DirectRing{job_, block}, rings.open_writer());
  }
  return link;
}

void PeerLinks::on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) {
  const Connection& connection = connections_[qp] = {path.link, {path.destination, peer_qp}};
  ++peers_[path.link]->connected_qps;
  if (path.link == 0) send(daemon_, Claim{qp, connection.peer});
}

void PeerLinks::on_disconnected(std::uint32_t qp) {
  const auto entry = connections_.extract(qp);
  if (!entry) return;
  --peers_[entry.mapped().link]->connected_qps;
  if (entry.mapped().link == 0) send(daemon_, Release{entry.mapped().peer});
}

std::vector<std::uint32_t> PeerLinks::qps_with(const Claim& claim) const {
  const auto [first, last] = claim.qp == Claim::every_qp ? std::pair(connections_.begin(), connections_.end())
                                                         : connections_.equal_range(claim.qp);
  std::vector<std::uint32_t> qps;
  for (auto entry = first; entry != last; ++entry)
    if (entry->second.link == 0 && entry->second.peer == claim.peer) qps.push_back(entry->first);
  return qps;
}

std::vector<std::uint32_t> PeerLinks::qps_connected_to(Block block) const {
  std::vector<std::uint32_t> qps;
  for (const auto& [qp, connection] : connections_)
    if (connection.link != 0 && peers_[connection.link]->block == block) qps.push_back(qp);
  return qps;
}

void PeerLinks::on_ring(const DirectRing& from, shm::RingFiles ring) {
  open_reader(direct_link(from.block), std::move(ring), job_ != 0 && from.job == job_);
}

void PeerLinks::give_up_doorbell(Block block) {
  shm::RingReader& reader = *peers_[link_of_block_[block]]->rings->reader();
  poller_.forget(reader.doorbell());
  reader.take_doorbell();
  ++silent_rings_;
}

void PeerLinks::open_reader(std::uint16_t link, shm::RingFiles ring, bool within_job) {
  Peer& peer = *peers_[link];
  close_reader(peer);
  peer.rings->open_reader(std::move(ring));
  peer.within_job = within_job;
  if (peer.impaired != nullptr) peer.impaired->spare_inbound(within_job);
  peer.rings->reader()->wish(wish_);
  poller_.watch(peer.rings->reader()->doorbell(), link);
}

void PeerLinks::close_reader(Peer& peer) {
  const shm::RingReader* reader = peer.rings->reader();
  if (reader == nullptr) return;
  if (reader->doorbell() < 0) --silent_rings_;
  poller_.forget(reader->doorbell());
  peer.rings->close_reader();
}

void PeerLinks::on_gone(Block block) {
  const std::uint16_t link = std::exchange(link_of_block_.at(block), 0);
  if (link == 0) return;
  Peer& peer = *peers_[link];
  peer.rings->close_writer();
  peer.ended = device_.now();
  draining_.push_back(&peer);
}

void PeerLinks::on_doorbell(std::uint16_t link) {
  shm::RingReader* reader = peers_[link]->rings->reader();
  if (reader != nullptr && !reader->silence_doorbell()) poller_.forget(reader->doorbell());
}

bool PeerLinks::has_frames() const {
  return std::ranges::any_of(
      peers_, [](const auto& peer) { return peer->rings->reader() != nullptr && peer->rings->reader()->has_frames(); });
}

void PeerLinks::wish(shm::Wake wake) {
  wish_ = wake;
  for (const auto& peer : peers_)
    if (peer->rings->reader() != nullptr) peer->rings->reader()->wish(wake);
}

void PeerLinks::close_drained_rings() {
  if (draining_.empty()) return;
  std::erase_if(draining_, [this](Peer* peer) {
    if (peer->rings->reader() != nullptr && peer->rings->reader()->has_frames()) return false;
    close_reader(*peer);
    return true;
  });
}

void PeerLinks::close_all() {
  for (const auto& peer : peers_) {
    peer->rings->close_writer();
    close_reader(*peer);
  }
}

}  // namespace uroce::attach
