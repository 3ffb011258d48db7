#pragma once

#include <atomic>
#include <stdexcept>

#include <uroce/flows/host_resources.hpp>
#include <uroce/flows/host_result.hpp>
#include <uroce/flows/pattern.hpp>

namespace uroce::flows {

/// A byte that a peer writes to.
struct WatchedByte {
  std::uint8_t read() const { return std::atomic_ref(*place).load(std::memory_order_acquire); }
  bool has_changed() const { return read() != seen; }

  std::uint8_t* place = nullptr;
  std::uint8_t seen = 0;
};

/// A host's end of a flow, or its rank in a collective. Times count from the start of the run. When one of its calls
/// throws, it has failed, and the others go on.
class FlowEndpoint : Pinned {
 public:
  virtual ~FlowEndpoint() = default;

  /// For completions of one QP that all succeeded.
  virtual void on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) {
    for (const Completion& completion : completions) on_completion(qp, completion, now);
  }
  /// Whether its QPs exchange messages before the start. It is then given their completions from when they connect.
  virtual bool has_handshake() const { return false; }
  /// Posts the handshake's next messages, and returns whether it is done.
  virtual bool advance_handshake() { return true; }
  /// Asks the cache for what the completion will need.
  virtual void prefetch_for(const FlowQp& /*qp*/, const Completion& /*completion*/) const {}
  /// Posts what is due. It is called after completions, and by the time that it returns.
  virtual Time advance(Time /*now*/) { return never; }
  /// An endpoint that only answers is always finished, and never waiting.
  virtual bool finished() const { return true; }
  virtual bool is_waiting() const { return false; }
  /// A WRITE completes nothing here, so an endpoint that waits for one is advanced when this byte has changed.
  virtual WatchedByte* watched_byte() { return nullptr; }
  /// It starts no more messages.
  virtual void stop(Time /*now*/) {}
  // See `Load::has_rounds`.
  virtual bool awaits_round() const { return false; }
  virtual void next_round() {}

  /// What to tell the user about a request that failed.
  virtual std::string explain(Status status) const { return std::string(describe(status)); }

  /// Notes the payload that has arrived, and the rates that congestion control allows.
  void sample(Time now);
  /// Closes its connections, so that its peers stop too.
  void fail(std::string_view cause, bool wrong_data, Time now);
  bool failed() const { return failed_at_ != never; }
  void report(HostResult& into, Time now) const;

  /// It is not advanced until `earlier` has finished or failed.
  void follow(FlowEndpoint& earlier) {
    earlier.followers.push_back(this);
    ++awaited;
  }

  std::vector<FlowEndpoint*> followers;
  std::size_t awaited = 0;
  /// When its host next calls `advance`.
  Time wakes_at = never;
  Time last_completion{};

 protected:
  /// The QPs of one flow, and what they have done.
  struct End {
    FlowTally tally;
    std::vector<FlowQp*> qps{};
    Duration last_latency{-1};
    /// Of the bytes that have arrived: those that are commands and replies, and the payload that has been counted.
    std::uint64_t control_bytes = 0;
    std::uint64_t counted_bytes = 0;
  };

  /// When a QP's messages complete.
  struct Pace {
    Time last_completion{};
    Time one_before{};
  };

  explicit FlowEndpoint(HostResources& shared) : resources(shared) {}

  virtual void on_completion(FlowQp& /*qp*/, const Completion& /*completion*/, Time /*now*/) {}
  End& add_end(std::uint32_t flow, bool is_source, const Needs& needs);
  /// Counts `messages`, of `bytes` in all, that were due together and have now completed.
  void count(End& end, std::uint32_t messages, std::uint64_t bytes, Time due, Time now) const;
  /// Where hosts have clocks of their own, counts the payload of the same.
  void count_payload(Payload& payload, Pace& pace, std::uint64_t bytes, Time due, Time now) const {
    if (resources.plan.has_one_clock) return;
    // Messages that one poll finds complete have shared the time since the poll before.
    if (now != pace.last_completion) pace.one_before = std::exchange(pace.last_completion, now);
    payload.add(std::max(due, pace.one_before), now, bytes, resources.plan.warmup);
  }
  /// The part of a stretch of time that follows the warm-up.
  Duration measured_between(Time start, Time end) const {
    return std::max(end - std::max(start, resources.plan.warmup), Duration{});
  }
  /// Adds what the tallies of its ends, which are the last in `result`, cannot know.
  virtual void complete_report(HostResult& /*result*/, Time /*now*/) const {}

  HostResources& resources;
  std::deque<End> ends;

 private:
  void read_qps(const End& end, FlowTally& into) const;
  /// Returns how much it has added.
  std::uint64_t add_arrivals(const End& end, FlowTally& into, Time now) const;

  Time sampled_at_{};
  Time failed_at_ = never;
};

}  // namespace uroce::flows
