#include "control_thread.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fcntl.h>
#include <sys/eventfd.h>

#include <future>
#include <mutex>
#include <thread>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/host/ring_channel.hpp>

namespace uroce::host {

namespace asio = boost::asio;

namespace {

/// A task's function, which its owner may withdraw from any thread, even after the control thread has ended.
class TaskFunction {
 public:
  explicit TaskFunction(std::function<void()> function) : function_(std::move(function)) {}

  bool run_unless_withdrawn() {
    const std::scoped_lock lock(mutex_);
    if (function_) function_();
    return function_ != nullptr;
  }
  void withdraw() {
    const std::scoped_lock lock(mutex_);
    function_ = nullptr;
  }

 private:
  std::mutex mutex_;
  std::function<void()> function_;
};

/// Waits for a task's next turn. Only the pending wait keeps it alive.
class TaskTrigger : public std::enable_shared_from_this<TaskTrigger> {
 public:
  TaskTrigger(asio::io_context& context, const dpdk::ControlTask& task, std::shared_ptr<TaskFunction> function)
      : function_(std::move(function)), period_(task.period), timer_(context), descriptor_(context) {
    if (task.descriptor >= 0) descriptor_.assign(fcntl(task.descriptor, F_DUPFD_CLOEXEC, 0));
  }

  void await_turn() {
    const auto on_turn = [self = shared_from_this()](boost::system::error_code) {
      if (self->function_->run_unless_withdrawn()) self->await_turn();
    };
    if (descriptor_.is_open()) {
      descriptor_.async_wait(asio::posix::descriptor_base::wait_read, on_turn);
    } else {
      timer_.expires_after(period_);
      timer_.async_wait(on_turn);
    }
  }

 private:
  std::shared_ptr<TaskFunction> function_;
  Duration period_;
  asio::steady_timer timer_;
  asio::posix::stream_descriptor descriptor_;
};

}  // namespace

class ControlThread::Worker {
 public:
  explicit Worker(std::size_t lcores) : multiplexer_(plane_, lcores + 1) {
    const int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell < 0) throw_errno("cannot create the control thread's doorbell");
    doorbell_.assign(doorbell);
    for (std::size_t lcore = 0; lcore <= lcores; ++lcore)
      channels_.push_back(std::make_unique<RingChannel>(lcore, QpOwners(lcores), doorbell));
    for (std::size_t lcore = 0; lcore < lcores; ++lcore)
      if (!wake_events_.emplace_back(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) throw_errno("cannot create an eventfd");
    await_doorbell();
    thread_ = std::jthread([this] { run(); });
  }
  ~Worker() { context_.stop(); }

  asio::io_context& context() { return context_; }
  RingChannel& channel(std::size_t lcore) { return *channels_.at(lcore); }

  int wake_event(std::size_t channel) const { return wake_events_[channel % wake_events_.size()].get(); }

  void add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router, SharedClock clock) {
    std::packaged_task<void()> task([&] {
      plane_.add_interface(interface, std::move(router));
      clock_ = std::move(clock);
    });
    std::future<void> added = task.get_future();
    asio::post(context_, std::move(task));
    added.get();
  }

 private:
  void run() {
    try {
      context_.run();
    } catch (...) {
      for (const auto& channel : channels_) channel->fail(std::current_exception());
    }
  }

  void await_doorbell() {
    doorbell_.async_read_some(asio::buffer(&rung_, sizeof rung_), [this](boost::system::error_code, std::size_t) {
      serve();
      await_doorbell();
    });
  }

  void serve() {
    const Time real_now = std::chrono::steady_clock::now().time_since_epoch();
    const Time now = clock_ ? clock_->load() : real_now;
    for (const auto& channel : channels_) channel->feed(multiplexer_, now);
    Time due = multiplexer_.poll(now);
    for (std::size_t index = 0; index < channels_.size(); ++index) {
      const auto& [frames, notices] = multiplexer_.outbox(index);
      if (frames.empty() && notices.empty()) continue;
      if (!channels_[index]->empty_outbox(multiplexer_)) due = std::min(due, now + std::chrono::microseconds(200));
      eventfd_write(wake_event(index), 1);
    }
    // Nothing says when a simulator's clock will get there.
    if (clock_ && due != never) due = real_now + std::chrono::milliseconds(1);
    timer_.expires_at(std::chrono::steady_clock::time_point(due));
    timer_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) serve();
    });
  }

  control::ControlPlane plane_{system_entropy()};
  control::ControlMultiplexer multiplexer_;
  std::vector<std::unique_ptr<RingChannel>> channels_;
  std::vector<FileDescriptor> wake_events_;
  asio::io_context context_;
  asio::posix::stream_descriptor doorbell_{context_};
  asio::steady_timer timer_{context_};
  eventfd_t rung_ = 0;
  SharedClock clock_;
  std::jthread thread_;
};

ControlThread::ControlThread(std::size_t lcores) : worker_(std::make_unique<Worker>(lcores)) {}

ControlThread::~ControlThread() = default;

void ControlThread::add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router,
                                  SharedClock clock) {
  worker_->add_interface(interface, std::move(router), std::move(clock));
}

control::Channel& ControlThread::channel(std::size_t lcore) { return worker_->channel(lcore); }

int ControlThread::wake_event(std::size_t lcore) { return worker_->wake_event(lcore); }

std::shared_ptr<void> ControlThread::start(dpdk::ControlTask task) {
  const auto function = std::make_shared<TaskFunction>(std::move(task.run));
  std::make_shared<TaskTrigger>(worker_->context(), task, function)->await_turn();
  return {function.get(), [function](void*) { function->withdraw(); }};
}

}  // namespace uroce::host
