#include "rsocket_service.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <thread>

#include <uroce/base/blocked_signals.hpp>

#include "cm_state.hpp"

namespace uroce::verbs::rsockets {
namespace {

// The poller's tags. That of a UDP socket is its rsocket's descriptor.
constexpr std::uint64_t cm_channel_tag = std::uint64_t{1} << 32;
constexpr std::uint64_t timers_tag = cm_channel_tag + 1;

/// How long closing waits for a peer that takes nothing.
constexpr Duration longest_linger = std::chrono::seconds(30);

std::mutex starting_service;
std::atomic<Service*> running_service = nullptr;

int destroy_cm_channel(rdma_event_channel* channel) {
  rdma_destroy_event_channel(channel);
  return 0;
}

/// A failure concerns one socket, which is left as it is.
void call_socket(const std::shared_ptr<Socket>& socket, auto&& work) {
  if (!socket) return;
  const std::scoped_lock lock(socket->mutex);
  if (socket->is_closed()) return;
  guarded([&] { work(*socket); }, "an rsocket");
  socket->wake_waiters();
}

}  // namespace

Service::Service()
    : channel_(owned(rdma_create_event_channel(), destroy_cm_channel)),
      wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!poller_.watch(channel_->fd, cm_channel_tag) || !poller_.watch(wake_event_.get(), timers_tag))
    throw_errno("cannot start rsockets");
  fcntl(channel_->fd, F_SETFL, O_NONBLOCK);

  const BlockedSignals blocked;
  std::thread([this] { run(); }).detach();
}

DeviceSet& Service::devices() const { return own(channel_.get()).devices; }

Service& Service::start() {
  [[maybe_unused]] static const int registered = [] {
    std::atexit([] {
      if (Service* service = running_service) service->finish_sending();
    });
    return pthread_atfork(nullptr, nullptr, [] {
      new (&starting_service) std::mutex;
      running_service = nullptr;
    });
  }();
  const std::scoped_lock lock(starting_service);
  if (running_service == nullptr) running_service = new Service;
  return *running_service;
}

std::shared_ptr<Socket> Service::find(int descriptor) {
  Service* service = running_service;
  if (service == nullptr) return nullptr;
  const std::shared_lock lock(service->sockets_mutex_);
  const auto found = service->sockets_.find(descriptor);
  return found != service->sockets_.end() ? found->second : nullptr;
}

Owned<rdma_cm_id> Service::new_id(Socket& socket) const {
  rdma_cm_id* id = nullptr;
  check(rdma_create_id(channel_.get(), &id, &socket, RDMA_PS_TCP), "cannot make a socket's ID");
  return {id, rdma_destroy_id};
}

int Service::add(const std::shared_ptr<Socket>& socket) {
  const std::scoped_lock lock(sockets_mutex_);
  sockets_[socket->descriptor()] = socket;
  return socket->descriptor();
}

void Service::close(const std::shared_ptr<Socket>& socket) {
  {
    const std::scoped_lock lock(sockets_mutex_);
    sockets_.erase(socket->descriptor());
  }
  {
    const std::scoped_lock lock(socket->mutex);
    if (!socket->is_closed()) socket->shut_down(SHUT_RDWR);
  }
  while (await_events(socket, all_sent, longest_linger) == EINTR) continue;
  const std::scoped_lock lock(socket->mutex);
  if (!socket->is_closed()) socket->close();
  cancel_timer(*socket);
}

/// A kernel would go on sending what a program wrote just before it exited.
void Service::finish_sending() {
  std::shared_lock lock(sockets_mutex_, std::try_to_lock);
  if (!lock) return;
  const auto open = sockets_;
  lock.unlock();
  for (const auto& [descriptor, socket] : open) {
    // The program may be exiting from a signal's handler, inside a call on this socket.
    if (socket->mutex.is_held_by_this_thread()) continue;
    guarded([&, &each = socket] { await_events(each, all_sent, longest_linger); }, "exit");
  }
}

void Service::set_timer(Socket& socket, Duration delay) {
  const Time due = Attachment::clock() + delay;
  const std::scoped_lock lock(timers_mutex_);
  Time& set = timers_.try_emplace(&socket, never, socket.weak_from_this()).first->second.first;
  if (due >= set) return;
  set = due;
  eventfd_write(wake_event_.get(), 1);
}

void Service::cancel_timer(const Socket& socket) {
  const std::scoped_lock lock(timers_mutex_);
  timers_.erase(&socket);
}

void Service::watch_udp(int udp, const Socket& socket) {
  if (!poller_.watch(udp, socket.descriptor())) throw_errno("cannot wait for a UDP socket");
}

void Service::run() {
  pthread_setname_np(pthread_self(), "uroce-rsockets");
  for (Time due = never;;) {
    poller_.wait(std::min<Duration>(due - Attachment::clock(), std::chrono::hours(1)));
    for (const epoll_event& event : poller_.ready()) {
      const std::uint64_t tag = event.data.u64;
      eventfd_t count = 0;
      if (tag == cm_channel_tag && !take_cm_event()) return;
      if (tag == timers_tag && eventfd_read(wake_event_.get(), &count) == 0) due = {};
      if (tag < cm_channel_tag) call_socket(find(static_cast<int>(tag)), [](Socket& socket) { socket.on_udp(); });
    }
    if (due <= Attachment::clock()) due = run_timers();
  }
}

bool Service::take_cm_event() {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(channel_.get(), &event) != 0) return errno == EAGAIN;
  const auto* data = static_cast<const std::uint8_t*>(event->param.conn.private_data);
  const CmNews news{event->event, event->id, event->status, {data, data + event->param.conn.private_data_len}};
  // A socket cannot destroy its ID, and so cannot go away, until the event is acknowledged.
  const std::shared_ptr<Socket> owner = static_cast<Socket*>(event->id->context)->weak_from_this().lock();
  rdma_ack_cm_event(event);
  bool was_taken = false;
  call_socket(owner, [&](Socket& socket) {
    was_taken = true;
    socket.on_cm_event(news);
  });
  if (!was_taken && news.type == RDMA_CM_EVENT_CONNECT_REQUEST) rdma_destroy_id(news.id);
  return true;
}

Time Service::run_timers() {
  const Time now = Attachment::clock();
  Time next = never;
  std::vector<std::weak_ptr<Socket>> expired;
  {
    const std::scoped_lock lock(timers_mutex_);
    std::erase_if(timers_, [&](const auto& entry) {
      const auto& [due, socket] = entry.second;
      if (due <= now)
        expired.push_back(socket);
      else
        next = std::min(next, due);
      return due <= now;
    });
  }
  for (const auto& each : expired) call_socket(each.lock(), [](Socket& socket) { socket.on_timer(); });
  return next;
}

}  // namespace uroce::verbs::rsockets
