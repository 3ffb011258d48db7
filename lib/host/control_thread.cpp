#include "control_thread.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <sys/eventfd.h>

#include <future>
#include <thread>

namespace uroce::host {

namespace asio = boost::asio;

/// The thread's own half.
class ControlThread::Worker {
 public:
  explicit Worker(ControlThread& rings) : rings_(rings) {
    const int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell < 0) throw_errno("cannot create the control thread's doorbell");
    doorbell_.assign(doorbell);
    await_doorbell();
    thread_ = std::jthread([this] { run(); });
  }
  ~Worker() { context_.stop(); }

  void wake() { eventfd_write(doorbell_.native_handle(), 1); }

  void add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router) {
    std::packaged_task<void()> task([&] { plane_.add_interface(interface, std::move(router)); });
    std::future<void> added = task.get_future();
    asio::post(context_, std::move(task));
    added.get();
  }

 private:
  void run() {
    try {
      context_.run();
    } catch (...) {
      rings_.failure_ = std::current_exception();
      rings_.failed_.store(true, std::memory_order_release);
    }
  }

  void await_doorbell() {
    doorbell_.async_read_some(asio::buffer(&rung_, sizeof rung_), [this](boost::system::error_code, std::size_t) {
      serve();
      await_doorbell();
    });
  }

  void serve() {
    const Time now = std::chrono::steady_clock::now().time_since_epoch();
    for (; const control::Request* request = rings_.requests_.front(); rings_.requests_.pop())
      plane_.on_request(*request, now);
    // One ring's worth at a time, so that a flood cannot keep the answers from leaving.
    for (std::size_t count = 0; count < ring_size && rings_.received_.front() != nullptr; ++count) {
      plane_.on_frame(rings_.received_.front()->link, rings_.received_.front()->bytes(), now);
      rings_.received_.pop();
    }
    Time due = plane_.poll(now);
    if (!empty_outbox()) due = std::min(due, now + std::chrono::microseconds(200));
    timer_.expires_at(std::chrono::steady_clock::time_point(due));
    timer_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) serve();
    });
  }

  /// False if the rings had no room for all of it.
  bool empty_outbox() {
    auto& [frames, notices] = plane_.outbox();
    while (!frames.empty() && push(rings_.to_send_, frames.front().link, frames.front().bytes)) frames.pop_front();
    for (; !notices.empty() && rings_.notices_.vacant() != nullptr; notices.pop_front()) {
      *rings_.notices_.vacant() = notices.front();
      rings_.notices_.publish();
    }
    return frames.empty() && notices.empty();
  }

  ControlThread& rings_;
  control::ControlPlane plane_{system_entropy()};
  asio::io_context context_;
  asio::posix::stream_descriptor doorbell_{context_};
  asio::steady_timer timer_{context_};
  eventfd_t rung_ = 0;
  std::jthread thread_;
};

ControlThread::ControlThread() : Channel(system_entropy()()), worker_(std::make_unique<Worker>(*this)) {}

ControlThread::~ControlThread() = default;

void ControlThread::add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router) {
  worker_->add_interface(interface, std::move(router));
}

bool ControlThread::push(FrameRing& ring, std::uint16_t link, Bytes frame) {
  FrameSlot* slot = ring.vacant();
  if (slot == nullptr) return false;
  // What is cut short here fails its length check there.
  slot->link = link;
  slot->size = std::min(frame.size(), slot->data.size());
  std::copy_n(frame.begin(), slot->size, slot->data.begin());
  ring.publish();
  return true;
}

bool ControlThread::pass_frame(std::uint16_t link, Bytes frame) {
  must_wake_ = true;
  return push(received_, link, frame);
}

Time ControlThread::poll(Time now, Receiver& receiver) {
  if (failed_.load(std::memory_order_acquire)) [[unlikely]]
    std::rethrow_exception(failure_);
  for (; const control::Notice* notice = notices_.front(); notices_.pop()) receiver.on_notice(*notice);
  for (const FrameSlot* slot = nullptr; (slot = to_send_.front()) != nullptr; to_send_.pop())
    if (!receiver.on_frame(slot->link, slot->bytes())) break;
  if (must_wake_ || !waiting_requests_.empty()) [[unlikely]]
    hand_over();
  return waiting_requests_.empty() ? never : now;
}

void ControlThread::hand_over() {
  for (; !waiting_requests_.empty() && requests_.vacant() != nullptr; waiting_requests_.pop_front()) {
    *requests_.vacant() = waiting_requests_.front();
    requests_.publish();
  }
  must_wake_ = false;
  worker_->wake();
}

}  // namespace uroce::host
