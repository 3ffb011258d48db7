#include "broker.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <uroce/attach/host_addresses.hpp>
#include <uroce/shm/passed_files.hpp>

namespace uroce::broker {

using namespace attach;
using namespace std::chrono_literals;

namespace {

// The poller's tag for a program's socket is its serial.
constexpr std::uint64_t doorbell_bit = 1 << 16;
constexpr std::uint64_t listener_tag = 1 << 17;

bool may_attach(int socket, std::optional<gid_t> group) {
  ucred caller{};
  socklen_t size = sizeof caller;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) return false;
  if (caller.uid == geteuid() || caller.uid == 0 || caller.gid == group) return true;
  std::vector<gid_t> groups(NGROUPS_MAX);
  size = groups.size() * sizeof(gid_t);
  if (!group || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) return false;
  groups.resize(size / sizeof(gid_t));
  return std::ranges::find(groups, *group) != groups.end();
}

}  // namespace

Broker::Broker(FileDescriptor listener, BrokerSetup setup, control::Channel& channel)
    : listener_(std::move(listener)), setup_(std::move(setup)), channel_(channel) {
  if (!poller_.watch(listener_.get(), listener_tag)) throw_errno("cannot wait for programs");
  // Each program takes three descriptors, and its rings more while they pass through.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // So that what was meant for a program of an earlier daemon does not reach one of this.
  if (setup_.wire != nullptr) next_block_ = system_entropy()() % block_count;
}

Time Broker::poll(Time now) {
  now_ = now;
  bool moved = false;
  revoke_claims();
  // The one after the last that sent goes first, so that one program cannot keep all the room of a busy wire.
  const std::size_t first = next_turn_;
  for (std::size_t turn = first; turn < first + attached_.size(); ++turn) {
    Program& program = *attached_[turn % attached_.size()];
    const bool forwarded = forwarder_.forward(program, now);
    if (forwarded) next_turn_ = (turn + 1) % attached_.size();
    moved |= forwarded || !program.unsent.empty();
  }
  if (now >= next_attendance_) {
    attend();
    // With no caller, a system call at each of an idle lcore's wakes would be much of its cost.
    next_attendance_ = now + (callers_.empty() ? 20ms : 200us);
  }
  Time due = std::min(channel_.poll(now, *this), admit_again_at_);
  if (!silent_.empty()) due = std::min<Time>(due, silent_.front()->called_at + time_to_greet);
  if (moved) return now;
  return has_backlog_ ? std::min<Time>(due, now + 1ms) : due;
}

bool Broker::is_daemons(const RemoteQp& peer) const {
  return setup_.daemon_peers != nullptr && setup_.daemon_peers->contains(peer);
}

/// The daemon's own QPs come first, even when they connect later.
void Broker::revoke_claims() {
  if (setup_.daemon_peers == nullptr || !setup_.daemon_peers->has_added()) return;
  for (const RemoteQp& peer : setup_.daemon_peers->take_added()) forwarder_.revoke(peer);
}

void Broker::sleep(Duration timeout) {
  const auto has_backlog = [](auto& entry) { return !entry.second.socket.flush(); };
  if (std::ranges::any_of(callers_, has_backlog)) timeout = std::min<Duration>(timeout, 1ms);
  for (Program* program : attached_) {
    program->link.reader()->wish(shm::Wake::for_any);
    if (program->link.reader()->has_frames()) timeout = {};
  }
  poller_.wait(timeout);
  next_attendance_ = {};
}

void Broker::attend() {
  if (now_ >= admit_again_at_ && poller_.watch(listener_.get(), listener_tag)) admit_again_at_ = never;
  bool has_new_callers = false;
  for (const epoll_event& event : poller_.ready()) {
    if (event.data.u64 == listener_tag) {
      has_new_callers = true;
      continue;
    }
    Program& program = callers_.at(static_cast<std::uint16_t>(event.data.u64));
    if ((event.data.u64 & doorbell_bit) == 0)
      hear(program);
    else if (!program.link.reader()->silence_doorbell())
      poller_.forget(program.link.reader()->doorbell());
  }

  if (has_new_callers) admit();
  dismiss_silent_callers(max_silent_callers);

  has_backlog_ = false;
  for (auto entry = callers_.begin(); entry != callers_.end();) {
    Program& program = (entry++)->second;
    has_backlog_ |= !program.socket.flush();
    const bool has_ended = program.dismissed || program.socket.ended();
    if (!has_ended && program.releases.empty()) continue;
    // What it sent before it let go, such as a last ACK, still leaves. Later releases wait for later frames.
    std::vector<RemoteQp> due = std::exchange(program.releases, {});
    for (std::size_t burst = 0; burst <= shm::FrameRing::slots / Link::max_burst + 1; ++burst)
      if (!forwarder_.forward(program, now_)) break;
    forwarder_.release(program, due);
    if (has_ended) remove(program);
  }
}

void Broker::admit() {
  for (int count = 0; count < 64; ++count) {
    std::optional<shm::MessageSocket> socket = shm::MessageSocket::accept(listener_);
    if (!socket && errno != EAGAIN) {
      poller_.forget(listener_.get());
      admit_again_at_ = now_ + 100ms;
      dismiss_silent_callers(silent_.size() / 2);
    }
    if (!socket) return;
    const bool allowed = may_attach(socket->descriptor(), setup_.group);
    while (callers_.contains(++last_serial_)) continue;
    if (allowed && callers_.size() < max_callers && poller_.watch(socket->descriptor(), last_serial_)) {
      Program& caller = callers_.try_emplace(last_serial_, std::move(*socket)).first->second;
      caller.serial = last_serial_;
      caller.called_at = now_;
      silent_.push_back(&caller);
    } else {
      send(*socket, allowed ? Denial::full : Denial::forbidden);
      socket->hang_up();
    }
  }
}

/// Dismisses those that have had their time, and the oldest of the rest until only `kept` are left.
void Broker::dismiss_silent_callers(std::size_t kept) {
  while (!silent_.empty() && (silent_.size() > kept || now_ - silent_.front()->called_at >= time_to_greet)) {
    Program& oldest = *silent_.front();
    silent_.pop_front();
    hear(oldest);
    oldest.dismissed |= !oldest.greeted;
  }
}

void Broker::hear(Program& program) {
  // A program that never stops talking gets its turn like the others.
  for (int count = 0; count < 512 && !program.dismissed; ++count) {
    std::optional<shm::MessageSocket::Message> received = program.socket.receive();
    if (!received) return;
    const Message message = decode(received->bytes).value_or(Denial::other_version);
    if (std::exchange(program.greeted, true)) {
      program.dismissed = !obey(program, message, received->ring);
    } else {
      std::erase(silent_, &program);
      const std::optional<Denial> denial = welcome(program, message, *received);
      if (denial) program.send(*denial);
      program.dismissed = denial.has_value();
    }
    shm::close_in_background(std::move(received->ring.doorbell));
  }
}

std::optional<Denial> Broker::welcome(Program& program, const Message& message, shm::MessageSocket::Message& raw) try {
  const auto* hello = std::get_if<Hello>(&message);
  if (hello == nullptr || hello->version != protocol_version) return Denial::other_version;
  if (raw.lost_ring) return raw.lost_ring == shm::RingLoss::no_descriptor ? Denial::full : Denial::other_version;
  const control::Interface& port = setup_.port;
  for (const bool v4 : {true, false})
    for (const Subnet& subnet : port.subnets)
      if (subnet.address.is_v4() == v4) program.addresses.add(subnet.address);
  const auto wired = static_cast<std::uint8_t>(program.addresses.all().size());
  // With a wire, a program that chose its own addresses could draw to itself what is meant for another host.
  const AddressList local = port.subnets.empty() ? hello->addresses : host_address_list();
  for (const IpAddress& address : local.all())
    if (!address.is_zero() && !address.is_multicast()) program.addresses.add(address);

  shm::RingFiles to_program;
  if (raw.ring.memory) {
    if (attached_.size() == block_count) return Denial::full;
    program.link.open_reader(std::move(raw.ring));
    to_program = program.link.open_writer();
    poller_.watch(program.link.reader()->doorbell(), program.serial | doorbell_bit);
    while (by_block_[next_block_] != nullptr) next_block_ = (next_block_ + 1) % block_count;
    program.block = std::exchange(next_block_, (next_block_ + 1) % block_count);
    by_block_[program.block] = attached_.emplace_back(&program);
    ++counters_.attached;
  }
  program.send(Welcome{port.mac, port.vlan, std::min(port.mtu, shm::ShmLink::largest_mtu), program.block,
                       setup_.qp_stride, wired, program.addresses, setup_.congestion},
               std::move(to_program));
  return std::nullopt;
} catch (const std::system_error&) {
  return Denial::full;
} catch (const std::runtime_error&) {
  return Denial::other_version;
}

/// False for what no uroce would say.
bool Broker::obey(Program& program, const Message& message, shm::RingFiles& ring) {
  if (program.block == block_count) return false;
  if (const auto* request = std::get_if<control::Request>(&message)) return desk_.on_request(program, *request);
  if (const auto* to = std::get_if<DirectRing>(&message)) return introduce(program, *to, ring);
  if (const auto* claim = std::get_if<Claim>(&message)) {
    if (!is_daemons(claim->peer)) return forwarder_.claim(program, *claim);
    program.send(ClaimRefused{*claim});
    return true;
  }
  if (const auto* join = std::get_if<JoinGroup>(&message)) return forwarder_.join(program, join->group);
  if (const auto* release = std::get_if<Release>(&message)) program.releases.push_back(release->peer);
  return std::holds_alternative<Release>(message);
}

bool Broker::introduce(Program& program, const DirectRing& to, shm::RingFiles& ring) {
  if (to.block >= block_count || to.block == program.block || !ring.memory || !ring.doorbell) return false;
  if (by_block_[to.block] == nullptr)
    program.send(ProgramGone{to.block});
  else if (program.ringed.insert(to.block).second)
    by_block_[to.block]->send(DirectRing{to.job, program.block}, std::move(ring));
  return true;
}

void Broker::remove(Program& program) {
  poller_.forget(program.socket.descriptor());
  program.socket.hang_up();
  std::erase(silent_, &program);
  if (program.block != block_count) {
    poller_.forget(program.link.reader()->doorbell());
    shm::close_in_background(program.link.reader()->take_doorbell());
    by_block_[program.block] = nullptr;
    std::erase(attached_, &program);
    for (Program* other : attached_)
      if (other->ringed.erase(program.block) != 0 || program.ringed.contains(other->block))
        other->send(ProgramGone{program.block});
    desk_.on_gone(program);
    forwarder_.on_gone(program);
  }
  callers_.erase(callers_.find(program.serial));
}

void Broker::dismiss_all() {
  poller_.forget(listener_.get());
  listener_ = {};
  while (!callers_.empty()) remove(callers_.begin()->second);
}

}  // namespace uroce::broker
