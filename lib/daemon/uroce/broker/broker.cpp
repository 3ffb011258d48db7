#include "broker.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <uroce/attach/host_addresses.hpp>
#include <uroce/shm/passed_files.hpp>

namespace uroce::broker {

using namespace attach;
using namespace std::chrono_literals;

namespace {

// The poller's tag for a program's socket is its serial. A doorbell's has this bit too, and its shard above.
constexpr std::uint64_t doorbell_bit = 1 << 16;
constexpr int shard_shift = 18;
constexpr std::uint64_t listener_tag = 1 << 17;
constexpr std::uint64_t addresses_tag = listener_tag + 1;

bool may_attach(int socket, std::optional<gid_t> group) {
  ucred client{};
  socklen_t size = sizeof client;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &client, &size) != 0) return false;
  if (client.uid == geteuid() || client.uid == 0 || client.gid == group) return true;
  std::vector<gid_t> groups(NGROUPS_MAX);
  size = groups.size() * sizeof(gid_t);
  if (!group || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) return false;
  groups.resize(size / sizeof(gid_t));
  return std::ranges::find(groups, *group) != groups.end();
}

/// As the program reports them.
Counters counters_of(const Program& program) {
  Counters total;
  for (const auto& [shard, uplink] : program.uplinks) total += uplink.memo().counters;
  return total;
}

}  // namespace

Broker::Broker(FileDescriptor listener, BrokerSetup setup, control::Channel& channel)
    : listener_(std::move(listener)), setup_(std::move(setup)), channel_(channel) {
  if (!poller_.watch(listener_.get(), listener_tag)) throw_errno("cannot wait for programs");
  poller_.watch(addresses_.descriptor(), addresses_tag);
  forwarder_.on_cm_frame = [this](Bytes frame) { channel_.pass_frame(0, frame); };
  // Each program takes three descriptors, and its rings more while they pass through.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Start at a random block, so that frames meant for an earlier daemon's programs do not reach this one's.
  if (setup_.wire != nullptr) next_block_ = system_entropy()() % block_count;
}

Time Broker::poll(Time now) {
  now_ = now;
  bool moved = false;
  revoke_claims();
  // Round robin: start after the last program that sent, so that none can take all the room on a busy wire.
  const std::size_t first = next_turn_;
  for (std::size_t turn = first; turn < first + attached_.size(); ++turn) {
    Program& program = *attached_[turn % attached_.size()];
    const bool forwarded = forwarder_.forward(program, now);
    if (forwarded) next_turn_ = (turn + 1) % attached_.size();
    moved |= forwarded ||
             std::ranges::any_of(program.uplinks, [](const auto& entry) { return !entry.second.unsent.empty(); });
  }
  if (now >= next_socket_poll_) {
    poll_sockets();
    next_socket_poll_ = now + (clients_.empty() ? 20ms : 200us);
  }
  Time due =
      std::min({channel_.poll(now, *this), accept_again_at_, forwarder_.drain_backlogs(now), check_delayed_acks()});
  if (!pending_.empty()) due = std::min<Time>(due, pending_.front()->connected_at + hello_timeout);
  if (moved) return now;
  return has_backlog_ ? std::min<Time>(due, now + 1ms) : due;
}

/// A program that is stopped in a debugger, or slow to exit, has seen a message whose sender still waits for the ACK.
Time Broker::check_delayed_acks() {
  const auto may_delay = [](const Program* program) { return program->reads_wire && !program->claims.empty(); };
  if (setup_.program_sockets == nullptr || std::ranges::none_of(attached_, may_delay)) return never;
  if (now_ >= next_ack_check_) {
    for (Program* program : attached_) forwarder_.forward_delayed_acks(*program, false, now_);
    next_ack_check_ = now_ + 20ms;
  }
  return next_ack_check_;
}

bool Broker::is_daemons(const RemoteQp& peer) const {
  return setup_.daemon_peers != nullptr && setup_.daemon_peers->contains(peer);
}

/// A remote QP that the daemon's own QP connects to is taken from any program that claimed it earlier.
void Broker::revoke_claims() {
  if (setup_.daemon_peers == nullptr || !setup_.daemon_peers->has_added()) return;
  for (const RemoteQp& peer : setup_.daemon_peers->take_added()) forwarder_.revoke(peer);
}

void Broker::prepare_to_sleep(SleepPlan& plan) {
  const auto has_backlog = [](auto& entry) { return !entry.second.socket.flush(); };
  if (std::ranges::any_of(clients_, has_backlog)) plan.wake_within(1ms);
  for (Program* program : attached_)
    for (auto& [shard, uplink] : program->uplinks) {
      uplink.link.reader()->wish(shm::Wake::for_any);
      if (uplink.link.reader()->has_frames()) plan.wake_within({});
    }
  plan.wake_on(poller_.descriptor());
  next_socket_poll_ = {};
}

void Broker::sleep(Duration timeout) {
  SleepPlan plan{.longest = timeout};
  prepare_to_sleep(plan);
  poller_.wait(plan.longest);
}

void Broker::poll_sockets() {
  refresh_link();
  if (now_ >= accept_again_at_ && poller_.watch(listener_.get(), listener_tag)) accept_again_at_ = never;
  bool has_new_clients = false;
  const std::span<const epoll_event> events = poller_.ready();
  // First, because a program may be asking about an address that has just come.
  if (std::ranges::any_of(events, [](const epoll_event& event) { return event.data.u64 == addresses_tag; }))
    refresh_addresses();
  for (const epoll_event& event : events) {
    has_new_clients |= event.data.u64 == listener_tag;
    if (event.data.u64 == listener_tag || event.data.u64 == addresses_tag) continue;
    Program& program = clients_.at(static_cast<std::uint16_t>(event.data.u64));
    if ((event.data.u64 & doorbell_bit) == 0)
      read_messages(program);
    else if (shm::RingReader* ring = program.uplink_of(event.data.u64 >> shard_shift).link.reader();
             !ring->silence_doorbell())
      poller_.forget(ring->doorbell());
  }

  if (has_new_clients) accept_clients();
  disconnect_pending_clients(max_pending_clients);

  has_backlog_ = false;
  for (auto entry = clients_.begin(); entry != clients_.end();) {
    Program& program = (entry++)->second;
    has_backlog_ |= !program.socket.flush();
    const bool has_ended = program.must_disconnect || program.socket.ended();
    if (!has_ended && program.releases.empty()) continue;
    // Forward what it sent before the release, such as a last ACK. Releases read meanwhile wait for the next round.
    std::vector<RemoteQp> due = std::exchange(program.releases, {});
    for (std::size_t burst = 0; burst <= shm::FrameRing::slots / Link::max_burst + 1; ++burst)
      if (!forwarder_.forward(program, now_)) break;
    if (has_ended) forwarder_.forward_delayed_acks(program, true, now_);
    forwarder_.release(program, due);
    if (has_ended) remove(program);
  }
}

void Broker::refresh_addresses() {
  if (!addresses_.refresh()) return;
  for (auto& [serial, program] : clients_) {
    if (program.brings_addresses) continue;
    program.addresses = addresses_.table();
    if (program.block != block_count) program.send(AddressesChanged{program.addresses});
  }
}

void Broker::refresh_link() {
  if (setup_.wire == nullptr) return;
  bool is_up = setup_.wire->up();
  wire_has_been_up_ |= is_up;
  // Programs need an active port even to reach each other, so a missing peer counts only where they could fail over.
  is_up |= setup_.is_memory_link && (!wire_has_been_up_ || setup_.other_ports.empty());
  // Ethernet changes its rate only while it is down.
  if (is_up == link_.is_up) return;
  link_ = {is_up, static_cast<std::uint32_t>(setup_.wire->bits_per_second() / 1e6)};
  for (Program* program : attached_) program->send(link_);
}

Welcome Broker::welcome_for(const Program& program) const {
  const control::Interface& port = setup_.port;
  // Ports on several VLANs of one NIC have one MAC address, but programs tell devices apart by their GUIDs.
  const std::uint64_t twins =
      std::ranges::count(std::span(setup_.other_ports).first(setup_.index), port.mac, &control::Interface::mac);
  Welcome welcome{.index = setup_.index,
                  .port_count = static_cast<PortIndex>(setup_.other_ports.size() + 1),
                  .guid = port.mac.eui64() - (twins << 24),
                  .link = link_,
                  .mac = port.mac,
                  .vlan = port.vlan,
                  .mtu = std::min(port.mtu, shm::ShmLink::largest_mtu),
                  .block = program.block,
                  .qp_stride = setup_.qp_stride,
                  .wants_addresses = program.brings_addresses,
                  .addresses = program.addresses,
                  .congestion = setup_.congestion};
  std::copy_n(port.subnets.begin(), std::min(port.subnets.size(), welcome.subnets.size()), welcome.subnets.begin());
  return welcome;
}

void Broker::take_addresses(Program& program, const AddressList& seen) {
  AddressList unwired;
  for (const IpAddress& address : seen.all()) unwired.add(address);
  program.addresses.follow(unwired);
}

void Broker::describe_port(Program& program) {
  refresh_addresses();
  Counters total = past_counters_;
  for (const Program* each : attached_) total += counters_of(*each);
  program.send(AddressesChanged{program.addresses});
  program.send(link_);
  program.send(PortCounters{total});
}

void Broker::accept_clients() {
  for (int count = 0; count < 64; ++count) {
    std::optional<shm::MessageSocket> socket = shm::MessageSocket::accept(listener_);
    if (!socket && errno != EAGAIN) {
      poller_.forget(listener_.get());
      accept_again_at_ = now_ + 100ms;
      disconnect_pending_clients(pending_.size() / 2);
    }
    if (!socket) return;
    const bool allowed = may_attach(socket->descriptor(), setup_.group);
    while (clients_.contains(++last_serial_)) continue;
    if (allowed && clients_.size() < max_clients && poller_.watch(socket->descriptor(), last_serial_)) {
      Program& client = clients_.try_emplace(last_serial_, std::move(*socket)).first->second;
      client.serial = last_serial_;
      client.connected_at = now_;
      pending_.push_back(&client);
    } else {
      send(*socket, allowed ? Denial::full : Denial::forbidden);
      socket->hang_up();
    }
  }
}

/// Disconnects the clients whose `Hello` is overdue, and then the oldest until only `kept` are left.
void Broker::disconnect_pending_clients(std::size_t kept) {
  while (!pending_.empty() && (pending_.size() > kept || now_ - pending_.front()->connected_at >= hello_timeout)) {
    Program& oldest = *pending_.front();
    pending_.pop_front();
    read_messages(oldest);
    oldest.must_disconnect |= !oldest.has_sent_hello;
  }
}

void Broker::read_messages(Program& program) {
  // Bounded, so that a program that keeps sending cannot starve the others.
  for (int count = 0; count < 512 && !program.must_disconnect; ++count) {
    std::optional<shm::MessageSocket::Message> received = program.socket.receive();
    if (!received) return;
    const Message message = decode(received->bytes).value_or(Denial::other_version);
    if (std::exchange(program.has_sent_hello, true)) {
      program.must_disconnect = !handle_message(program, message, received->ring);
    } else {
      std::erase(pending_, &program);
      const std::optional<Denial> denial = handle_hello(program, message, *received);
      if (denial) program.send(*denial);
      program.must_disconnect = denial.has_value();
    }
    shm::close_in_background(std::move(received->ring.doorbell));
  }
}

std::optional<Denial> Broker::handle_hello(Program& program, const Message& message,
                                           shm::MessageSocket::Message& raw) try {
  const auto* hello = std::get_if<Hello>(&message);
  if (hello == nullptr || hello->version != protocol_version) return Denial::other_version;
  if (raw.lost_ring) return raw.lost_ring == shm::RingLoss::no_descriptor ? Denial::full : Denial::other_version;
  const control::Interface& port = setup_.port;
  refresh_addresses();
  // With a wire, a program that chose its own addresses could receive traffic that is meant for another host.
  program.brings_addresses = !port.has_wire() && hello->network != network_;
  program.addresses = program.brings_addresses ? AddressList() : addresses_.table();
  if (program.brings_addresses) take_addresses(program, hello->addresses);

  shm::RingFiles to_program;
  if (raw.ring.memory) {
    if (attached_.size() == block_count) return Denial::full;
    to_program = add_uplink(program, 0, raw.ring);
    while (by_block_[next_block_] != nullptr) next_block_ = (next_block_ + 1) % block_count;
    program.block = std::exchange(next_block_, (next_block_ + 1) % block_count);
    by_block_[program.block] = attached_.emplace_back(&program);
    ++counters_.attached;
  }
  program.send(welcome_for(program), std::move(to_program));
  program.reads_wire = setup_.program_sockets != nullptr && program.block != block_count && hello->network == network_;
  if (program.reads_wire) setup_.program_sockets->offer(program, 0);
  return std::nullopt;
} catch (const std::system_error&) {
  return Denial::full;
} catch (const std::runtime_error&) {
  return Denial::other_version;
}

/// Returns the ring for the other direction. If it throws, the program has no such uplink.
shm::RingFiles Broker::add_uplink(Program& program, ShardIndex shard, shm::RingFiles& ring) try {
  shm::ShmLink& link = program.uplinks[shard].link;
  shm::RingFiles to_program = link.open_writer();
  link.open_reader(std::move(ring));
  poller_.watch(link.reader()->doorbell(), program.serial | doorbell_bit | (std::uint64_t{shard} << shard_shift));
  return to_program;
} catch (...) {
  program.uplinks.erase(shard);
  throw;
}

/// A daemon that is out of descriptors answers with no ring, which fails only that shard's QPs to other hosts.
bool Broker::open_further_uplink(Program& program, ShardIndex shard, shm::RingFiles& ring) {
  if (shard >= shard_count || program.uplinks.contains(shard)) return false;
  try {
    program.send(UplinkRing{shard}, add_uplink(program, shard, ring));
    if (program.reads_wire) setup_.program_sockets->offer(program, shard);
  } catch (const std::runtime_error&) {
    program.send(UplinkRing{shard});
  }
  return true;
}

/// False for a message that breaks the protocol.
bool Broker::handle_message(Program& program, const Message& message, shm::RingFiles& ring) {
  if (std::holds_alternative<QueryPort>(message)) {
    describe_port(program);
    return true;
  }
  if (const auto* changed = std::get_if<AddressesChanged>(&message); changed != nullptr && program.brings_addresses) {
    take_addresses(program, changed->addresses);
    if (program.block != block_count) program.send(AddressesChanged{program.addresses});
    return true;
  }
  if (program.block == block_count) return false;
  if (const auto* request = std::get_if<control::Request>(&message)) return cm_proxy_.on_request(program, *request);
  if (const auto* to = std::get_if<DirectRing>(&message)) return pass_ring(program, *to, ring);
  if (const auto* uplink = std::get_if<UplinkRing>(&message)) return open_further_uplink(program, uplink->shard, ring);
  if (const auto* claim = std::get_if<Claim>(&message)) {
    if (!is_daemons(claim->peer)) return forwarder_.claim(program, *claim);
    program.send(ClaimRefused{*claim});
    return true;
  }
  if (const auto* taken = std::get_if<SocketTaken>(&message); taken != nullptr && program.reads_wire) {
    setup_.program_sockets->on_taken(program, taken->shard);
    return true;
  }
  if (const auto* join = std::get_if<JoinGroup>(&message)) return forwarder_.join(program, *join);
  if (const auto* release = std::get_if<Release>(&message)) program.releases.push_back(release->peer);
  return std::holds_alternative<Release>(message);
}

bool Broker::pass_ring(Program& program, const DirectRing& to, shm::RingFiles& ring) {
  if (to.block >= block_count || to.writer >= shard_count || to.reader >= shard_count ||
      (to.block == program.block && to.writer == to.reader) || !ring.memory || !ring.doorbell)
    return false;
  if (by_block_[to.block] == nullptr)
    program.send(ProgramGone{to.block});
  else if (program.ring_peers[to.block].emplace(to.writer, to.reader).second)
    by_block_[to.block]->send(DirectRing{to.job, program.block, to.writer, to.reader}, std::move(ring));
  return true;
}

void Broker::remove(Program& program) {
  poller_.forget(program.socket.descriptor());
  program.socket.hang_up();
  std::erase(pending_, &program);
  if (program.block != block_count) {
    past_counters_ += counters_of(program);
    for (auto& [shard, uplink] : program.uplinks) {
      poller_.forget(uplink.link.reader()->doorbell());
      shm::close_in_background(uplink.link.reader()->take_doorbell());
    }
    by_block_[program.block] = nullptr;
    std::erase(attached_, &program);
    for (Program* other : attached_)
      if (other->ring_peers.erase(program.block) != 0 || program.ring_peers.contains(other->block))
        other->send(ProgramGone{program.block});
    cm_proxy_.on_gone(program);
    forwarder_.on_gone(program);
    if (program.reads_wire) setup_.program_sockets->on_gone(program);
  }
  clients_.erase(clients_.find(program.serial));
}

void Broker::tell_user(std::string_view sentence) {
  Note note;
  sentence.copy(note.text.data(), note.text.size());
  if (!attached_.empty()) attached_.back()->send(note);
}

void Broker::disconnect_all() {
  poller_.forget(listener_.get());
  listener_ = {};
  while (!clients_.empty()) remove(clients_.begin()->second);
}

}  // namespace uroce::broker
