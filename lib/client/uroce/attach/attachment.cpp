#include "attachment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/eventfd.h>

#include <cstdio>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce {
namespace {

// The poller's tags, above those of the links.
constexpr std::uint64_t daemon_tag = 1 << 16;
constexpr std::uint64_t wake_event_tag = daemon_tag + 1;

constexpr Duration socket_poll_interval = std::chrono::microseconds(200);
/// How often a ring with no doorbell is read.
constexpr Duration silent_ring_interval = std::chrono::milliseconds(1);
/// A caller may be waiting for what another thread does.
constexpr Duration longest_sleep = std::chrono::milliseconds(100);

shm::MessageSocket connect_to_daemon(std::filesystem::path path) {
  if (path.empty()) path = attach::find_program_socket();
  if (path.empty()) throw std::runtime_error("no uroced is running; start one, or start this with `uroce run --`");
  std::optional<shm::MessageSocket> socket = shm::MessageSocket::connect(path);
  if (!socket) throw_errno("cannot reach the daemon at " + printable(path.native()));
  return std::move(*socket);
}

}  // namespace

Attachment::Attachment(const AttachOptions& options)
    : daemon_(connect_to_daemon(options.socket)),
      wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      device_(allocator_, *this, system_entropy()),
      links_(device_, daemon_, poller_, options),
      qp_serial_(system_entropy()()) {
  if (!poller_.watch(daemon_.descriptor(), daemon_tag) || !poller_.watch(wake_event_.get(), wake_event_tag))
    throw_errno("cannot wait for the daemon");
  keep_spare_descriptors();
  device_.engine().adopt(port().congestion);
  if (!options.counters_folder.empty()) counter_file_.emplace(options.counters_folder);
  device_.set_progress([this](Time deadline) { make_progress(deadline); });
}

void Attachment::submit(const control::Request& request) { attach::send(daemon_, request); }

bool Attachment::owns_qp_number(std::uint32_t number) const {
  return attach::block_of(number) == port().block && number % port().qp_stride == 0;
}

std::uint32_t Attachment::next_qp_number() {
  check_range("the number of QPs", device_.qp_count() + 1, 1, max_qps());
  return attach::first_qp_of(port().block) + (qp_serial_++ % max_qps()) * port().qp_stride;
}

Time Attachment::poll(Time now, Receiver& receiver) {
  if (!on_notice_ && now >= next_socket_poll_) {
    attend();
    next_socket_poll_ = now + socket_poll_interval;
  }
  links_.close_drained_rings();
  if (!notices_.empty()) [[unlikely]] {
    // A peer's last frames left before its disconnection did.
    if (links_.has_frames() && ++polls_with_notices_held_ <= shm::FrameRing::slots / Link::max_burst) return now;
    polls_with_notices_held_ = 0;
    notices_received_ += notices_.size();
    for (; !notices_.empty(); notices_.pop_front())
      on_notice_ ? on_notice_(notices_.front()) : receiver.on_notice(notices_.front());
  }
  if (!daemon_.flush()) return now + socket_poll_interval;
  return links_.has_silent_ring() ? now + silent_ring_interval : never;
}

void Attachment::make_progress(Time deadline) {
  using namespace std::chrono_literals;
  if (lost_) throw std::runtime_error("the daemon has ended; start it again, and attach anew");
  const Counters& counters = device_.counters();
  const auto activity = [&] {
    return counters.rx_packets + counters.tx_packets + counters.req_cqe_error + notices_received_;
  };
  const std::uint64_t before = activity();
  const Time now = clock();
  const Time due = std::min(poll(now), deadline);
  if (activity() != before || lost_) active_at_ = now;
  if (now - active_at_ < 50us || due <= now) return;
  if (ask_to_be_woken(shm::Wake::for_any)) sleep(std::min<Duration>(due - now, longest_sleep));
  links_.wish(shm::Wake::for_none);
  next_socket_poll_ = {};
}

bool Attachment::ask_to_be_woken(shm::Wake wake) {
  links_.wish(wake);
  return !links_.has_frames();
}

void Attachment::wake() const { eventfd_write(wake_event_.get(), 1); }

void Attachment::attend() {
  for (const epoll_event& event : poller_.ready()) {
    eventfd_t count = 0;
    if (event.data.u64 == daemon_tag)
      read_messages();
    else if (event.data.u64 == wake_event_tag)
      eventfd_read(wake_event_.get(), &count);
    else
      links_.on_doorbell(event.data.u64);
  }
}

void Attachment::read_messages() {
  using namespace attach;
  using Next = shm::MessageSocket::Next;
  for (Next next{}; (next = daemon_.peek()) != Next::nothing;) {
    // No sooner, because another thread of the program may take a descriptor as soon as it is free.
    if (next == Next::message_with_files) spare_descriptors_ = {};
    std::optional<shm::MessageSocket::Message> received = daemon_.receive();
    if (!received) break;
    const Message message = decode(received->bytes).value_or(Denial::other_version);
    if (const auto* notice = std::get_if<control::Notice>(&message)) notices_.push_back(*notice);
    if (const auto* from = std::get_if<DirectRing>(&message)) open_peer_ring(*from, *received);
    if (const auto* gone = std::get_if<ProgramGone>(&message)) links_.on_gone(gone->block);
    if (const auto* refused = std::get_if<ClaimRefused>(&message)) break_qps(links_.qps_with(refused->claim));
  }
  keep_spare_descriptors();
  if (daemon_.ended()) lose_daemon();
}

void Attachment::open_peer_ring(const attach::DirectRing& from, shm::MessageSocket::Message& received) try {
  if (received.lost_ring == shm::RingLoss::no_descriptor)
    throw std::runtime_error("this process has no descriptor to spare; raise `ulimit -n`");
  links_.on_ring(from, std::move(received.ring));
  if (!keep_spare_descriptors()) links_.give_up_doorbell(from.block);
} catch (const std::runtime_error& failure) {
  std::fputs(
      fmt::format("uroce: cannot receive from a new peer, so QPs connected to it fail: {}\n", failure.what()).c_str(),
      stderr);
  break_qps(links_.qps_connected_to(from.block));
}

bool Attachment::keep_spare_descriptors() {
  return std::ranges::all_of(spare_descriptors_, [this](FileDescriptor& spare) {
    if (!spare) spare = FileDescriptor(fcntl(wake_event_.get(), F_DUPFD_CLOEXEC, 3));
    return static_cast<bool>(spare);
  });
}

void Attachment::break_qps(std::span<const std::uint32_t> numbers) {
  for (const std::uint32_t number : numbers) {
    device_.engine().environment().raise(EventKind::qp_fatal, number);
    fail_qp(number);
  }
}

void Attachment::fail_qp(std::uint32_t number) {
  engine::ScheduledQp& qp = *device_.engine().find_qp(number);
  if (qp.state() != QpState::reset) device_.engine().modify_qp(qp, {.state = QpState::error});
}

void Attachment::lose_daemon() {
  lost_ = true;
  poller_.forget(daemon_.descriptor());
  device_.engine().environment().raise(EventKind::device_fatal, 0);
  device_.engine().for_each_qp([this](const transport::Qp& qp) { fail_qp(qp.number()); });
  links_.close_all();
}

void Attachment::disown() {
  lost_ = true;
  poller_.abandon();
  daemon_ = shm::MessageSocket({});
  counter_file_.reset();
  links_.close_all();
}

}  // namespace uroce
