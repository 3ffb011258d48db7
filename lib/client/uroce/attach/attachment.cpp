#include "attachment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/eventfd.h>

#include <stdexcept>

#include <uroce/base/no_cancellation.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce {
namespace {

// The poller's tags, above those of the links.
constexpr std::uint64_t daemon_tag = attach::shard_count * attach::PeerLinks::tags_per_shard;
constexpr std::uint64_t wake_event_tag = daemon_tag + 1;
constexpr std::uint64_t address_watch_tag = daemon_tag + 2;

constexpr Duration socket_poll_interval = std::chrono::microseconds(200);
constexpr unsigned polls_to_drain = shm::FrameRing::slots / Link::max_burst;
/// A caller may be waiting for what another thread does.
constexpr Duration longest_sleep = std::chrono::milliseconds(100);

}  // namespace

Attachment::Attachment(const AttachOptions& options)
    : shared_{attach::DaemonSocket(attach::connect_to_port(options.socket, options.port)), options},
      wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!options.counters_folder.empty()) counter_file_.emplace(options.counters_folder);
  shards_[0] = std::make_unique<attach::Shard>(shared_, static_cast<Channel&>(*this), allocator_,
                                               counter_file_ ? &*counter_file_ : nullptr);
  if (!shared_.poller.watch(shared_.daemon.unlocked().descriptor(), daemon_tag) ||
      !shared_.poller.watch(wake_event_.get(), wake_event_tag))
    throw_errno("cannot wait for the daemon");
  if (port().wants_addresses) shared_.poller.watch(address_watch_.emplace().descriptor(), address_watch_tag);
  report_addresses();
  keep_spare_descriptors();
  std::ranges::generate(qp_serials_, system_entropy());
  device().set_progress([this](Time deadline) { make_progress(deadline); });
}

Attachment::~Attachment() {
  if (!is_disowned_) for_each_shard(&attach::Shard::save_counters);
}

void Attachment::for_each_shard(const std::function<void(attach::Shard&)>& visit) {
  for (const auto& each : shards_)
    if (each) visit(*each);
}

attach::Shard& Attachment::find_or_add_shard(attach::ShardIndex index) {
  if (!shards_.at(index)) {
    shards_[index] = std::make_unique<attach::Shard>(shard(0), static_cast<Channel&>(*this), index);
    shard_bits_ |= 1U << index;
  }
  return shard(index);
}

bool Attachment::owns_qp_number(std::uint32_t number) const {
  return attach::block_of(number) == port().block && number % port().qp_stride == 0;
}

std::optional<std::uint32_t> Attachment::free_qp_number(attach::ShardIndex shard,
                                                        const std::function<bool(std::uint32_t)>& is_unwanted) {
  const std::uint32_t first = attach::first_qp_of(port().block) + attach::shard_start(shard);
  const std::uint32_t count = (attach::shard_start(shard + 1) - attach::shard_start(shard)) / port().qp_stride;
  const engine::Engine& engine = owner_of(shard).device().engine();
  if (on_notice_ && engine.qp_count() == count) return std::nullopt;
  for (std::uint32_t tried = 0; tried < count; ++tried) {
    const std::uint32_t number = first + qp_serials_[shard]++ % count * port().qp_stride;
    if (engine.find_qp(number) == nullptr && !(is_unwanted && is_unwanted(number))) return number;
  }
  return std::nullopt;
}

/// From the first shard while that has any, because peers make a ring for each shard that they send to.
std::uint32_t Attachment::next_qp_number() {
  for (attach::ShardIndex shard = 0; shard < attach::shard_count; ++shard)
    if (const std::optional<std::uint32_t> number = free_qp_number(shard)) return *number;
  return check_range("the number of QPs", max_qps() + 1, 1, max_qps());
}

Time Attachment::poll(Time now, Receiver& receiver) {
  if (on_notice_) return never;
  if (now >= next_socket_poll_) {
    if (attend([this](attach::ShardIndex, std::uint16_t link) { shard(0).links().on_doorbell(link); })) read_messages();
    next_socket_poll_ = now + socket_poll_interval;
  }
  shard(0).links().close_drained_rings();
  if (!notices_.empty()) [[unlikely]] {
    // A peer's last frames left before its disconnection did.
    if (shard(0).links().has_frames() && ++polls_with_notices_held_ <= polls_to_drain) return now;
    polls_with_notices_held_ = 0;
    notices_received_ += notices_.size();
    for (; !notices_.empty(); notices_.pop_front()) receiver.on_notice(notices_.front());
  }
  return shared_.daemon.flush() && !shard(0).links().has_silent_ring() ? never : now + socket_poll_interval;
}

void Attachment::deliver_notices() {
  if (notices_.empty()) return;
  for_each_shard([](attach::Shard& each) {
    if (each.links().uplink().has_socket()) each.poll(clock());
    for (unsigned polls = 0; polls < polls_to_drain && each.links().has_frames(); ++polls) each.poll(clock());
  });
  for (; !notices_.empty(); notices_.pop_front()) on_notice_(notices_.front());
}

void Attachment::make_progress(Time deadline) {
  using namespace std::chrono_literals;
  if (lost_) throw std::runtime_error("the daemon has ended; start it again, and attach anew");
  const Counters& counters = device().counters();
  const auto activity = [&] {
    return counters.rx_packets + counters.tx_packets + counters.req_cqe_error + notices_received_;
  };
  const std::uint64_t before = activity();
  const Time now = clock();
  const Time due = std::min(poll(now), deadline);
  if (activity() != before || lost_) active_at_ = now;
  if (now - active_at_ < 50us || due <= now) return;
  attach::PeerLinks& links = shard(0).links();
  links.wish(shm::Wake::for_any);
  if (!links.has_frames()) sleep(std::min<Duration>(due - now, longest_sleep));
  links.wish(shm::Wake::for_none);
  next_socket_poll_ = {};
}

void Attachment::wake() const {
  const NoCancellation uninterrupted;
  eventfd_write(wake_event_.get(), 1);
}

bool Attachment::attend(const std::function<void(attach::ShardIndex, std::uint16_t)>& on_doorbell) {
  bool has_messages = false;
  for (const epoll_event& event : shared_.poller.ready()) {
    const std::uint64_t tag = event.data.u64;
    eventfd_t count = 0;
    if (tag == daemon_tag || tag == address_watch_tag)
      has_messages = true;
    else if (tag == wake_event_tag)
      eventfd_read(wake_event_.get(), &count);
    else
      on_doorbell(tag / attach::PeerLinks::tags_per_shard, tag % attach::PeerLinks::tags_per_shard);
  }
  return has_messages;
}

void Attachment::read_messages() {
  using Next = shm::MessageSocket::Next;
  shm::MessageSocket& daemon = shared_.daemon.unlocked();
  report_addresses();
  for (Next next{}; (next = daemon.peek()) != Next::nothing;) {
    // No sooner, because another thread of the program may take a descriptor as soon as it is free.
    if (next == Next::message_with_files) spare_descriptors_ = {};
    std::optional<shm::MessageSocket::Message> received = daemon.receive();
    if (!received) break;
    on_message(attach::decode(received->bytes).value_or(attach::Denial::other_version), *received);
  }
  keep_spare_descriptors();
  if (on_notice_) deliver_notices();
  if (daemon.ended()) lose_daemon();
}

void Attachment::on_message(const attach::Message& message, shm::MessageSocket::Message& received) {
  using namespace attach;
  if (const auto* notice = std::get_if<control::Notice>(&message)) {
    notices_.push_back(*notice);
    // The program would only say that the network is unreachable.
    if (notice->failure == control::Failure::not_allowed)
      print_note(notice->path.destination.to_string() + " is on no allowed subnet; --allow can add its own");
  }
  if (std::holds_alternative<DirectRing>(message) || std::holds_alternative<UplinkRing>(message))
    open_ring(message, received);
  if (const auto* changed = std::get_if<AddressesChanged>(&message)) change_addresses(changed->addresses);
  if (const auto* link = std::get_if<LinkState>(&message)) {
    shared_.port.link = *link;
    on_link_change();
  }
  if (const auto* gone = std::get_if<ProgramGone>(&message))
    for_each_shard([&](Shard& each) { each.links().on_gone(gone->block, clock()); });
  if (const auto* offer = std::get_if<SocketOffer>(&message); offer != nullptr && received.udp_socket) {
    PeerLinks& links = owner_of(offer->shard).links();
    links.uplink().open_socket(*offer, std::move(received.udp_socket));
    // A program that is short of descriptors does without.
    keep_spare_descriptors() ? links.take_socket() : links.uplink().close_socket();
  }
  if (const auto* note = std::get_if<Note>(&message))
    print_note({note->text.begin(), std::ranges::find(note->text, '\0')});
  if (const auto* host = std::get_if<HostUnreachable>(&message))
    for_each_shard([&](Shard& each) { each.links().uplink().on_unreachable(host->address, clock()); });
  if (const auto* refused = std::get_if<ClaimRefused>(&message))
    for_each_shard([&](Shard& each) { each.break_qps(each.links().qps_with(refused->claim)); });
}

void Attachment::report_addresses() {
  if (const auto current = address_watch_ ? address_watch_->take_news() : std::nullopt)
    shared_.daemon.send(attach::AddressesChanged{*current});
}

void Attachment::change_addresses(const attach::AddressList& addresses) {
  const attach::AddressList earlier = std::exchange(shared_.port.addresses, addresses);
  for_each_shard([&](attach::Shard& each) { each.device().engine().set_subnets(0, addresses.wired_subnets()); });
  for (std::size_t slot = 0; slot < attach::AddressList::capacity; ++slot)
    if (earlier.at(slot) != addresses.at(slot)) on_gid_change();
}

void Attachment::open_ring(const attach::Message& message, shm::MessageSocket::Message& received) {
  const auto* direct = std::get_if<attach::DirectRing>(&message);
  const attach::ShardIndex index = direct != nullptr ? direct->reader : std::get<attach::UplinkRing>(message).shard;
  attach::Shard* reader = nullptr;
  try {
    reader = &owner_of(index);
    if (received.lost_ring == shm::RingLoss::no_descriptor)
      throw std::runtime_error("this process has no descriptor to spare; raise `ulimit -n`");
    if (!received.ring.memory) throw std::runtime_error("the daemon has no descriptor to spare; raise its `ulimit -n`");
    attach::PeerLinks& links = reader->links();
    const std::uint16_t link = direct != nullptr ? links.on_ring(*direct, std::move(received.ring))
                                                 : links.on_uplink_ring(std::move(received.ring));
    if (!keep_spare_descriptors()) links.give_up_doorbell(link);
  } catch (const std::runtime_error& failure) {
    attach::print_note(fmt::format("cannot receive from a new peer, so QPs connected to it fail: {}", failure.what()));
    if (reader != nullptr)
      reader->break_qps(reader->links().qps_connected_to(direct != nullptr ? direct->block : attach::block_count));
  }
}

bool Attachment::keep_spare_descriptors() {
  return std::ranges::all_of(spare_descriptors_, [this](FileDescriptor& spare) {
    if (!spare) spare = FileDescriptor(fcntl(wake_event_.get(), F_DUPFD_CLOEXEC, 3));
    return static_cast<bool>(spare);
  });
}

void Attachment::lose_daemon() {
  if (lost_.exchange(true)) return;
  shared_.poller.forget(shared_.daemon.unlocked().descriptor());
  device().engine().environment().raise(EventKind::device_fatal, 0);
  for_each_shard(&attach::Shard::lose_daemon);
}

void Attachment::disown() {
  lost_ = true;
  is_disowned_ = true;
  shared_.poller.abandon();
  shared_.daemon.unlocked() = shm::MessageSocket({});
  for_each_shard(&attach::Shard::close_links);
}

}  // namespace uroce
