#pragma once

#include <uroce/control/control_plane.hpp>
#include <uroce/wire/headers.hpp>

namespace uroce::control {

/// QP numbers from here up are for programs that attach to a daemon.
inline constexpr std::uint32_t first_attached_qp = 0x800000;

/// Connects a device to a control plane, wherever that runs. No call blocks.
class Channel : Pinned {
 public:
  /// The device's side.
  class Receiver {
   public:
    virtual void on_notice(const Notice& notice) = 0;
    /// False leaves the frame in the channel, for the next poll.
    virtual bool on_frame(std::uint16_t link, Bytes frame) = 0;

   protected:
    ~Receiver() = default;
  };

  /// QP numbers count up from `first_qp`. A real port starts at random, so that what was meant for a process that has
  /// ended does not reach its successor.
  explicit Channel(std::uint32_t first_qp = lowest_qp) : next_qp_(first_qp) {}
  virtual ~Channel() = default;

  virtual void submit(const Request& request) = 0;
  /// False when there is no room.
  virtual bool pass_frame(std::uint16_t link, Bytes frame) = 0;
  /// Passes the control plane's notices and frames to `receiver`, and returns when it next needs polling.
  virtual Time poll(Time now, Receiver& receiver) = 0;

  /// The devices of one port divide its QP numbers among them.
  virtual bool owns_qp_number(std::uint32_t /*number*/) const { return true; }
  virtual std::uint32_t next_qp_number() {
    next_qp_ = std::max(next_qp_ % first_attached_qp, lowest_qp);
    return next_qp_++;
  }

 private:
  static constexpr std::uint32_t lowest_qp = 0x11;

  std::uint32_t next_qp_;
};

/// Runs the control plane in the device's own poll: for virtual time.
class InlineChannel : public Channel {
 public:
  explicit InlineChannel(ControlPlane& plane) : plane_(plane) {}

  void submit(const Request& request) override { requests_.push_back(request); }
  bool pass_frame(std::uint16_t link, Bytes frame) override;
  Time poll(Time now, Receiver& receiver) override;

 private:
  ControlPlane& plane_;
  std::deque<Request> requests_;
  std::deque<ControlFrame> frames_;
};

}  // namespace uroce::control
