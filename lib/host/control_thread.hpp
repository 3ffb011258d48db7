#pragma once

#include <memory>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/ring.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::host {

/// Runs a control plane on a Boost.Asio thread. The lcore reaches it only through rings, and wakes it with at most one
/// system call per poll. The thread inherits its creator's CPUs, so make it before EAL pins that one.
class ControlThread : public control::Channel {
 public:
  ControlThread();
  ~ControlThread() override;

  /// Before the first request or frame.
  void add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router);

  void submit(const control::Request& request) override { waiting_requests_.push_back(request); }
  bool pass_frame(std::uint16_t link, Bytes frame) override;
  /// Rethrows what has ended the thread, if anything has.
  Time poll(Time now, Receiver& receiver) override;

 private:
  class Worker;

  struct FrameSlot {
    std::uint16_t link;
    std::uint16_t size;
    std::array<std::uint8_t, max_frame_bytes> data;

    Bytes bytes() const { return Bytes(data).first(size); }
  };
  using FrameRing = CrossThreadRing<FrameSlot>;

  static bool push(FrameRing& ring, std::uint16_t link, Bytes frame);
  void hand_over();

  static constexpr std::size_t ring_size = 256;

  std::deque<control::Request> waiting_requests_;
  bool must_wake_ = false;
  CrossThreadRing<control::Request> requests_{ring_size};
  CrossThreadRing<control::Notice> notices_{ring_size};
  FrameRing received_{ring_size};
  FrameRing to_send_{ring_size};
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace uroce::host
