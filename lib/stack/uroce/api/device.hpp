#pragma once

#include <functional>
#include <optional>

#include <uroce/api/exchanges.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/engine/engine.hpp>
#include <uroce/memory/allocator.hpp>

namespace uroce {

/// One RDMA device: an engine, and its way to the control plane. It owns no thread. It and all objects made on it are
/// used from the thread that polls it, and it must outlive them.
class Device : Pinned {
 public:
  /// What a blocking call does while it waits: polls the device at least once, and returns by `deadline`.
  using Progress = std::function<void(Time deadline)>;

  Device(Allocator& allocator, control::Channel& channel, const Entropy& entropy, const EngineSettings& settings = {});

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
    now_ = now;
    engine_.receive(now);
    const Time control_due = exchanges_.poll(now);
    const Time step_due = step(now);
    return std::min({control_due, step_due, engine_.transmit(now), exchanges_.has_submitted() ? now : never});
  }

  /// Blocks until `done()`, or returns false after `timeout`.
  bool wait_until(const std::function<bool()>& done, Duration timeout = Duration::max());

  /// The time of the last poll.
  Time now() const { return now_; }
  /// The largest path MTU that the link carries.
  std::uint32_t max_path_mtu(std::uint16_t link = 0) const { return wire::largest_path_mtu(engine_.link(link).mtu()); }
  /// For `QueuePair::modify` or an `AddressHandle`, where no `PathLookup` is needed. Any thread may call it.
  Path path_to(const IpAddress& peer, const MacAddress& mac) const { return engine_.path_to(peer, mac); }
  /// False while a peer has still to confirm that a connection is closed.
  bool settled() const { return exchanges_.settled(); }

  const Counters& counters() const { return engine_.environment().counters; }
  std::optional<Event> take_event();
  /// The ID of an armed CQ that has had a completion.
  std::optional<std::uint32_t> take_notification();
  /// The oldest of the last few dropped frames.
  std::optional<DropRecord> take_drop();
  /// Answers a persistent FLUSH that `RegionOptions::persist` was given.
  void finish_flush(FlushTicket ticket, bool durable) { engine_.finish_flush(ticket, durable); }

  std::size_t qp_count() const { return engine_.qp_count(); }
  /// Regions and windows.
  std::size_t key_count() const { return engine_.environment().keys.size(); }

  // For the classes of this API.
  engine::Engine& engine() { return engine_; }
  api::Exchanges& exchanges() { return exchanges_; }
  Allocator& allocator() { return allocator_; }
  bool owns_qp_number(std::uint32_t number) const { return channel_.owns_qp_number(number); }
  std::uint32_t next_qp_number();
  std::uint32_t next_queue_id() { return ++queue_ids_; }

 private:
  Allocator& allocator_;
  control::Channel& channel_;
  engine::Engine engine_;
  api::Exchanges exchanges_;
  Progress progress_;
  Time now_{};
  std::uint32_t queue_ids_ = 0;
};

}  // namespace uroce
