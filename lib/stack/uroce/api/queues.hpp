#pragma once

#include <uroce/api/memory.hpp>
#include <uroce/transport/cq.hpp>
#include <uroce/transport/receive_queue.hpp>
#include <uroce/transport/tolerance.hpp>
#include <uroce/wire/cm_message.hpp>

namespace uroce {

// See uroce/link/link.hpp, uroce/link/aimed_fault.hpp and uroce/transport/write_copies.hpp.
enum class Direction : std::uint8_t;
struct AimedFault;
struct FaultOutcome;
class WriteCopies;
namespace transport {
class XrcDomain;
class XrcSrq;
}  // namespace transport

[[noreturn]] void throw_unposted(PostResult result);
/// Throws std::runtime_error, with the cause, unless the request was posted.
inline void require_posted(PostResult result) {
  if (result != PostResult::ok) [[unlikely]]
    throw_unposted(result);
}

class CompletionQueue {
 public:
  explicit CompletionQueue(Device& device, std::uint32_t depth = 1024);

  /// Takes the completions that are there, and returns how many. It does not poll the device.
  std::size_t poll(std::span<Completion> into) { return queue_->poll(into); }
  /// Blocks for the next completion. Throws std::runtime_error if it failed, or if none comes in time.
  Completion wait(Duration timeout = std::chrono::seconds(10));

  /// Asks for one notification (`Device::take_notification`): of the next completion, or the next solicited or failed
  /// one.
  void arm(bool solicited_only = false) { queue_->arm(solicited_only); }
  /// After `arm`: notifies at once if such a completion is there already.
  void notify_of_unpolled() { queue_->notify_of_unpolled(); }
  bool is_armed() const { return queue_->is_armed(); }
  void resize(std::uint32_t depth) { queue_->resize(depth); }
  /// Removes the completions of a QP, such as one that is gone. Returns how many were of receives.
  std::size_t purge(std::uint32_t qp) { return queue_->purge(qp); }
  /// Its notifications and events come from a device that shares this one's keys from now on.
  void move_to(Device& sibling);
  std::size_t size() const { return queue_->size(); }
  bool empty() const { return queue_->empty(); }
  /// The next completion to be polled. There must be one.
  const Completion& oldest() const { return queue_->oldest(); }
  /// From now on it keeps the time of the poll that made each completion. Other CQs pay nothing for that.
  void record_timestamps() { queue_->record_timestamps(); }
  /// That time for `oldest()`, on the clock of `Device::now`. The CQ must record timestamps.
  Time oldest_timestamp() const { return queue_->oldest_timestamp(); }
  std::uint32_t id() const { return queue_->id(); }
  std::size_t depth() const { return queue_->depth(); }

 private:
  friend class QueuePair;
  friend class SharedReceiveQueue;

  Device* device_;
  std::shared_ptr<transport::Cq> queue_;
};

/// A request to any of an XRC domain's target QPs may name any of its SRQs. One thread must poll them all, and the
/// SRQs' CQs. A copy is the same domain.
class XrcDomain {
 public:
  explicit XrcDomain(Device& device);

  Device& device() const { return *device_; }
  /// As for a `ProtectionDomain`.
  XrcDomain on(Device& sibling) const;

 private:
  friend class QueuePair;
  friend class SharedReceiveQueue;

  Device* device_;
  std::shared_ptr<transport::XrcDomain> srqs_;
};

struct XrcSrqOptions {
  const XrcDomain& domain;
  /// Where its receives complete.
  const CompletionQueue& cq;
  /// By default the device chooses one from among its QP numbers, so that no two programs on a port have the same.
  std::optional<std::uint32_t> number{};
};

class SharedReceiveQueue {
 public:
  SharedReceiveQueue(const ProtectionDomain& domain, std::uint32_t depth, std::uint32_t max_sges = 1);
  /// For XRC. A request that names it reaches the memory of `domain`, whether it uses a receive or not.
  SharedReceiveQueue(const ProtectionDomain& domain, const XrcSrqOptions& xrc, std::uint32_t depth,
                     std::uint32_t max_sges = 1);

  [[nodiscard]] PostResult try_post(const ReceiveRequest& request) { return queue_->post(request); }
  void post(const ReceiveRequest& request) { require_posted(try_post(request)); }

  /// Raises srq_limit_reached, once, when fewer receives are left.
  void set_limit(std::uint32_t limit) { queue_->set_limit(limit); }
  void resize(std::uint32_t depth) { queue_->resize(depth); }
  /// As for a CQ.
  void move_to(Device& sibling);
  std::uint32_t id() const { return queue_->id(); }
  std::uint32_t depth() const { return queue_->depth(); }
  std::uint32_t limit() const { return queue_->limit(); }
  /// What a peer gives as `SendRequest::remote_srq`. Throws std::invalid_argument unless the SRQ is for XRC.
  std::uint32_t number() const;

 private:
  friend class QueuePair;

  Device* device_;
  std::shared_ptr<transport::ReceiveQueue> queue_;
  std::shared_ptr<transport::XrcSrq> xrc_;
};

struct QpOptions {
  QpType type = QpType::rc;
  QpCapacity capacity{};
  /// By default, receives complete where sends do.
  const CompletionQueue* receive_cq = nullptr;
  const SharedReceiveQueue* srq = nullptr;
  /// All but UD: what the peer may do, given a key.
  Access access = every_remote_access;
  /// UD.
  std::uint32_t qkey = wire::rdma_cm_qkey;
  /// By default, the device chooses.
  std::optional<std::uint32_t> number{};
};

/// A connected QP starts in INIT, where it takes receives; a `Connection`, or `modify`, brings it to RTS. A UD QP
/// starts in RTS. Its queues live for as long as it does. Misuse in set-up throws std::invalid_argument.
class QueuePair {
 public:
  QueuePair(const ProtectionDomain& domain, const CompletionQueue& cq, const QpOptions& options = {});
  /// An XRC target. It has no queues, and of the options it uses only `access` and `number`.
  explicit QueuePair(const XrcDomain& domain, const QpOptions& options = {});

  [[nodiscard]] PostResult try_post_send(const SendRequest& request);
  [[nodiscard]] PostResult try_post_receive(const ReceiveRequest& request);
  void post_send(const SendRequest& request) { require_posted(try_post_send(request)); }
  void post_receive(const ReceiveRequest& request) { require_posted(try_post_receive(request)); }
  /// Many requests for the cost of one call. Those before the one that throws have been posted.
  void post_sends(std::span<const SendRequest> requests);
  void post_receives(std::span<const ReceiveRequest> requests);

  /// What `try_post_send` would return, and how many more requests fit.
  PostResult check_send(const SendRequest& request) const;
  std::size_t send_room() const;
  /// Whether it has taken a receive for a message that has not ended.
  bool holds_receive() const;
  /// In SQD: whether requests that had begun are still unfinished.
  bool is_draining() const;

  void modify(const QpChange& change);
  void tolerate(const Tolerance& tolerance);
  /// From now on, the completion of a WRITE with immediate names a copy of the message. Null ends that.
  void copy_writes_to(std::shared_ptr<WriteCopies> copies);
  /// For testing a peer: harms one packet of the requests that this connected QP sends or receives, counted from when
  /// it connected. It wraps the QP's link in a `FaultInjectionLink`. The result fills in as frames pass, and lasts as
  /// long as the device.
  const FaultOutcome& aim(Direction requests, const AimedFault& fault);
  /// UD: joins or leaves a multicast group.
  void attach(const IpAddress& group);
  void detach(const IpAddress& group);

  std::uint32_t number() const;
  QpType type() const;
  QpState state() const;
  const QpAttributes& attributes() const;
  const QpCounters& counters() const;
  /// Bits per second that congestion control allowed at the QP's last turn; 0 is no limit.
  double congestion_rate() const;
  /// The payload that an RC or UC QP has placed in this end's memory, packet by packet.
  std::uint64_t arrived_bytes() const;
  /// Those that arrived whole, WRITEs that complete no receive included.
  std::uint64_t arrived_uc_messages() const;
  Psn expected_psn() const;
  Psn next_send_psn() const;
  Device& device() const { return *qp_.get_deleter().device; }

 private:
  struct Destroy {
    Device* device;
    void operator()(engine::ScheduledQp* qp) const;
  };

  engine::Engine& engine() const { return device().engine(); }

  std::unique_ptr<engine::ScheduledQp, Destroy> qp_;
};

}  // namespace uroce
