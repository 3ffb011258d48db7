#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <uroce/engine/settings.hpp>
#include <uroce/memory/allocator.hpp>
#include <uroce/transport/completion.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce {

class Link;
namespace api {
class CmClient;
}
namespace control {
class Channel;
}
namespace engine {
class Engine;
struct ScheduledQp;
}  // namespace engine

/// One RDMA device: an engine, and a channel to the control plane. It owns no thread. It and all objects made on it are
/// used from the thread that polls it, and it must outlive them.
class Device : Pinned {
 public:
  /// What a blocking call does while it waits: polls the device at least once, and returns by `deadline`.
  using Progress = std::function<void(Time deadline)>;

  Device(Allocator& allocator, control::Channel& channel, const Entropy& entropy, const EngineSettings& settings = {});
  /// A device that shares the keys of another, and so can run QPs of its domains. See `ProtectionDomain::on`.
  Device(Device& sibling, control::Channel& channel, const Entropy& entropy);
  ~Device();

  /// The link must outlive the device.
  void add_link(Link& link, LinkAddresses addresses);
  void set_progress(Progress progress) { progress_ = std::move(progress); }

  /// Moves frames, and returns when it next needs polling, unless a frame arrives or work is posted first.
  Time poll(Time now) {
    return poll(now, [](Time) { return never; });
  }

  /// Runs `step(now)` between receiving and sending, so that it sees new completions and what it posts leaves at once.
  /// `step` returns when it next needs to run.
  Time poll(Time now, auto&& step) {
    const Time control_due = receive(now);
    const Time step_due = step(now);
    return std::min({control_due, step_due, transmit(now)});
  }

  /// Blocks until `done()`, or returns false after `timeout`.
  bool wait_until(const std::function<bool()>& done, Duration timeout = Duration::max());

  /// The time of the last poll.
  Time now() const { return now_; }
  /// The largest path MTU that the link carries.
  std::uint32_t max_path_mtu(std::uint16_t link = 0) const;
  /// For `QueuePair::modify` or an `AddressHandle`, where no `PathLookup` is needed. Any thread may call it.
  Path path_to(const IpAddress& peer, const MacAddress& mac) const;
  /// False while a peer has still to confirm that a connection is closed.
  bool settled() const;

  const Counters& counters() const { return counters_; }
  std::optional<Event> take_event();
  /// The ID of an armed CQ that has had a completion.
  std::optional<std::uint32_t> take_notification();
  /// The oldest of the last few dropped frames.
  std::optional<DropRecord> take_drop();
  /// Answers a persistent FLUSH that `RegionOptions::persist` was given.
  void finish_flush(FlushTicket ticket, bool durable);

  std::size_t qp_count() const;
  /// Regions and windows.
  std::size_t key_count() const;

  // For the classes of this API. To use the engine, include <uroce/engine/engine.hpp>.
  engine::Engine& engine() { return *engine_; }
  api::CmClient& cm_client() { return *cm_client_; }
  Allocator& allocator() { return allocator_; }
  bool owns_qp_number(std::uint32_t number) const;
  std::uint32_t next_qp_number();
  std::uint32_t next_queue_id() { return ++*queue_ids_; }
  bool is_sibling_of(const Device& other) const { return queue_ids_ == other.queue_ids_; }

 private:
  Device(Allocator& allocator, control::Channel& channel, const Entropy& entropy, const EngineSettings& settings,
         Device* sibling);

  // The halves of `poll`. Each returns when it next needs to run.
  Time receive(Time now);
  Time transmit(Time now);

  Allocator& allocator_;
  control::Channel& channel_;
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<api::CmClient> cm_client_;
  const Counters& counters_;
  Progress progress_;
  Time now_{};
  std::shared_ptr<std::uint32_t> queue_ids_;
};

}  // namespace uroce
