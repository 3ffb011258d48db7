#pragma once

#include <atomic>
#include <exception>

#include <uroce/base/ring.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/control/control_multiplexer.hpp>
#include <uroce/link/qp_owners.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::host {

/// The rings between one lcore and the control thread.
class RingChannel : public control::Channel {
 public:
  /// `doorbell` is an eventfd that wakes the control thread.
  RingChannel(std::size_t lcore, QpOwners owners, int doorbell)
      : Channel(system_entropy()()), lcore_(lcore), owners_(owners), doorbell_(doorbell) {}

  // The lcore's side.
  void submit(const control::Request& request) override { waiting_requests_.push_back(request); }
  bool pass_frame(std::uint16_t link, Bytes frame) override;
  Time poll(Time now, Receiver& receiver) override;
  bool owns_qp_number(std::uint32_t number) const override { return owners_.of(number) == lcore_; }

  // The control thread's side.
  void feed(control::ControlMultiplexer& multiplexer, Time now);
  /// False if the rings had no room for all of it.
  bool empty_outbox(control::ControlMultiplexer& multiplexer);
  /// Makes `poll` throw.
  void fail(std::exception_ptr failure);

 private:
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

  std::size_t lcore_;
  QpOwners owners_;
  int doorbell_;
  std::deque<control::Request> waiting_requests_;
  bool must_wake_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  CrossThreadRing<control::Request> requests_{ring_size};
  CrossThreadRing<control::Notice> notices_{ring_size};
  FrameRing received_{ring_size};
  FrameRing to_send_{ring_size};
};

}  // namespace uroce::host
