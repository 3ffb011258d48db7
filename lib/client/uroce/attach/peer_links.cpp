#include "peer_links.hpp"

#include <uroce/engine/engine.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce::attach {
namespace {

/// A closed link is reused only after this long, when no datagram can still be queued for it.
constexpr Duration reuse_delay = std::chrono::seconds(2);

}  // namespace

PeerLinks::PeerLinks(Device& device, SharedByShards& shared, ShardIndex shard)
    : device_(device), shared_(shared), shard_(shard) {
  if (!shared.options.capture.empty()) capture_.emplace(shared.options);
  auto uplink = std::make_unique<Uplink>(
      shared, shard, [&device](std::uint32_t qp) { return device.engine().find_qp(qp) != nullptr; });
  uplink_ = uplink.get();
  Greeting greeting;
  if (shard == 0) {
    greeting = greet(shared.daemon.unlocked(), uplink->open_writer());
    shared.port = greeting.welcome;
  } else {
    shared.daemon.send(UplinkRing{shard}, uplink->open_writer());
  }

  add(std::move(uplink), {.subnets = shared.port.addresses.wired_subnets(), .vlan = shared.port.vlan});
  if (shard == 0) on_uplink_ring(std::move(greeting.ring));
  device_.engine().steer_by(*this);
}

void PeerLinks::add(std::unique_ptr<shm::ShmLink> rings, LinkAddresses addresses) {
  auto peer = std::make_unique<Peer>(Peer{.rings = rings.get()});
  peer->link = std::move(rings);
  if (std::optional<Impairment> impairment = shared_.options.impairment) {
    impairment->seed += (std::uint64_t{shard_} << 32) + (std::uint64_t{shared_.port.block} << 16) + peers_.size();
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
  links_to_read_.resize(peers_.size() + 1);  // the uplink may be listed twice
}

std::uint16_t PeerLinks::direct_link(const Route& route) {
  if (const auto found = links_.find(route); found != links_.end()) return found->second;
  const NoCancellation uninterrupted;
  const auto is_spare = [&](const auto& peer) {
    const bool may_be_reused = peer->ended <= device_.now() - reuse_delay;
    return (may_be_reused || peer->route == route) && peer->connected_qps == 0 && peer->rings->reader() == nullptr;
  };
  const std::uint16_t link = std::ranges::find_if(peers_, is_spare) - peers_.begin();
  const Welcome& port = shared_.port;
  if (link == peers_.size())
    add(std::make_unique<shm::ShmLink>(port.mac, port.mtu), {.vlan = port.vlan, .any_address = true});
  std::erase(draining_, peers_[link].get());
  peers_[link]->route = route;
  peers_[link]->ended = never;
  return links_[route] = link;
}

std::uint16_t PeerLinks::link_to(const Path& path, std::uint32_t peer_qp) {
  if (!path.is_local()) return 0;
  const Route own{shared_.port.block, shard_, shard_};
  // A frame for a QP that no program can have loops back to this shard, which counts it as a drop.
  const Route route =
      block_of(peer_qp) < block_count ? Route{static_cast<Block>(block_of(peer_qp)), shard_of(peer_qp), shard_} : own;
  const std::uint16_t link = direct_link(route);
  if (shm::ShmLink& rings = *peers_[link]->rings; !rings.has_writer()) {
    const NoCancellation uninterrupted;
    if (route == own)
      open_reader(link, rings.open_writer(), true);
    else
      shared_.daemon.send(DirectRing{shared_.options.job, route.block, shard_, route.far}, rings.open_writer());
  }
  return link;
}

bool PeerLinks::have_same_peer(std::uint16_t link, std::uint16_t other) const {
  return peers_[link]->route.block == peers_[other]->route.block && peers_[link]->ended == peers_[other]->ended;
}

std::span<const std::uint16_t> PeerLinks::links_to_read() {
  std::size_t count = 0;
  if (uplink_->has_socket()) links_to_read_[count++] = 0;
  for (const Reader& reader : readers_)
    if (reader.ring->needs_polling()) links_to_read_[count++] = reader.link;
  return std::span(links_to_read_).first(count);
}

/// Nothing shows how far another host has read, so it may be behind unless the network says that it is gone.
std::optional<Time> PeerLinks::peer_read_until(const Path& path, Time now) {
  if (path.link != 0) return peers_[path.link]->rings->peer_read_until(now);
  return uplink_->is_unreachable(path.destination, now) ? std::optional(now) : std::nullopt;
}

void PeerLinks::on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) {
  const Connection& connection = connections_[qp] = {path.link, {path.destination, peer_qp}};
  ++peers_[path.link]->connected_qps;
  if (path.link != 0) return;
  shared_.daemon.send(Claim{qp, connection.peer});
  uplink_->forget_errors_from(path.destination, std::chrono::steady_clock::now().time_since_epoch());
}

void PeerLinks::on_disconnected(std::uint32_t qp) {
  const auto entry = connections_.extract(qp);
  if (!entry) return;
  --peers_[entry.mapped().link]->connected_qps;
  if (entry.mapped().link != 0) return;
  uplink_->send_delayed_ack();  // the daemon would refuse it after the release
  shared_.daemon.send(Release{entry.mapped().peer});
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
    if (peers_[connection.link]->route.block == block) qps.push_back(qp);
  return qps;
}

std::uint16_t PeerLinks::on_ring(const DirectRing& from, shm::RingFiles ring) {
  const std::uint64_t job = shared_.options.job;
  const std::uint16_t link = direct_link({from.block, from.writer, from.reader});
  open_reader(link, std::move(ring), from.block == shared_.port.block || (job != 0 && from.job == job));
  return link;
}

std::uint16_t PeerLinks::on_uplink_ring(shm::RingFiles ring) {
  open_reader(0, std::move(ring), false);
  return 0;
}

void PeerLinks::take_socket() {
  if (wish_ != shm::Wake::for_none) uplink_->watch_socket(shard_ * tags_per_shard + socket_link);
  shared_.daemon.send(SocketTaken{shard_});
}

void PeerLinks::give_up_doorbell(std::uint16_t link) {
  shm::RingReader& reader = *peers_[link]->rings->reader();
  shared_.poller.forget(reader.doorbell());
  reader.take_doorbell();
  ++silent_rings_;
}

void PeerLinks::open_reader(std::uint16_t link, shm::RingFiles ring, bool within_job) {
  Peer& peer = *peers_[link];
  close_reader(peer);
  peer.rings->open_reader(std::move(ring));
  peer.within_job = within_job;
  if (peer.impaired != nullptr) peer.impaired->spare_inbound(within_job);
  shm::RingReader& reader = *readers_.emplace_back(Reader{peer.rings->reader(), link}).ring;
  reader.wish(wish_);
  shared_.poller.watch(reader.doorbell(), shard_ * tags_per_shard + link);
}

void PeerLinks::close_reader(Peer& peer) {
  const shm::RingReader* reader = peer.rings->reader();
  if (reader == nullptr) return;
  if (reader->doorbell() < 0) --silent_rings_;
  shared_.poller.forget(reader->doorbell());
  std::erase_if(readers_, [&](const Reader& each) { return each.ring == reader; });
  peer.rings->close_reader();
}

void PeerLinks::on_gone(Block block, Time now) {
  const auto first = links_.lower_bound({block});
  const auto last = links_.lower_bound({static_cast<Block>(block + 1)});
  for (auto entry = first; entry != last; ++entry) {
    Peer& peer = *peers_[entry->second];
    peer.rings->close_writer();
    peer.ended = now;
    draining_.push_back(&peer);
  }
  links_.erase(first, last);
}

void PeerLinks::on_doorbell(std::uint16_t link) {
  if (link == socket_link) {
    uplink_->on_socket_ready();
    return;
  }
  shm::RingReader* reader = peers_[link]->rings->reader();
  if (reader != nullptr && !reader->silence_doorbell()) shared_.poller.forget(reader->doorbell());
}

void PeerLinks::wish(shm::Wake wake, bool looks_again) {
  wish_ = wake;
  // A socket cannot tell one kind of frame from another.
  if (wake != shm::Wake::for_none) uplink_->watch_socket(shard_ * tags_per_shard + socket_link);
  for (const Reader& reader : readers_) {
    reader.ring->give_back();  // or the writer would take this program for one that is not scheduled
    reader.ring->wish(wake, looks_again);
  }
}

void PeerLinks::close_drained_rings() {
  if (draining_.empty()) return;
  const NoCancellation uninterrupted;
  std::erase_if(draining_, [this](Peer* peer) {
    if (peer->rings->reader() != nullptr && peer->rings->reader()->has_frames()) return false;
    close_reader(*peer);
    return true;
  });
}

void PeerLinks::close_all() {
  uplink_->close_socket();
  for (const auto& peer : peers_) {
    peer->rings->close_writer();
    close_reader(*peer);
  }
}

}  // namespace uroce::attach
