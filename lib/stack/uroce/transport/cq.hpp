#pragma once

#include <span>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/base/ring.hpp>
#include <uroce/base/time.hpp>
#include <uroce/transport/completion.hpp>

namespace uroce::transport {

class Environment;

class Cq : Pinned {
 public:
  Cq(Environment& environment, std::uint32_t id, std::uint32_t depth);

  std::uint32_t id() const { return id_; }
  std::size_t depth() const { return entries_.capacity(); }
  bool is_armed() const { return (extras_ & armed_for_solicited) != 0; }
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  /// Adds what `make` returns, built in place, because copying fields that have just been stored stalls the processor.
  /// False once the CQ has overrun. What it held can still be polled, but it takes no more.
  bool emplace(const auto& make, bool solicited = false) {
    if (entries_.full() || overrun_) [[unlikely]]
      return refuse();
    (new (&entries_.push()) Completion(make()))->solicited = solicited;
    if (extras_ != 0) [[unlikely]]
      stamp_and_notify();
    return true;
  }

  /// The next completion to be polled. There must be one.
  const Completion& oldest() const { return entries_.front(); }
  /// When that completion was made. The CQ must record timestamps.
  Time oldest_timestamp() const { return timestamps_[entries_.slot_of(entries_.begin_index())]; }
  std::size_t poll(std::span<Completion> into) {
    std::size_t count = 0;
    for (; count < into.size() && !entries_.empty(); entries_.pop()) into[count++] = entries_.front();
    return count;
  }

  /// Asks for one notification: of the next completion, or of the next solicited or failed one.
  void arm(bool solicited_only) { extras_ |= solicited_only ? armed_for_solicited : armed_for_any; }
  void record_timestamps();
  /// Notifies at once if it is armed for a completion that it holds, and that came after the last notification. That is
  /// a ConnectX's rule. Programs that arm again before they poll, as perftest does, would otherwise wake twice for one.
  void notify_of_unpolled();
  /// Throws std::invalid_argument if the completions held would not fit.
  void resize(std::uint32_t depth);
  /// Its notifications and events go there from now on.
  void report_to(Environment& environment) { environment_ = &environment; }
  /// Removes a QP's completions, and returns how many were of receives.
  std::size_t purge(std::uint32_t qp);

 private:
  // The bits of `extras_`, which share a byte so that one test passes over them all.
  static constexpr std::uint8_t armed_for_solicited = 1;
  static constexpr std::uint8_t armed_for_any = armed_for_solicited | 2;
  static constexpr std::uint8_t timestamped = 4;

  bool refuse();
  void stamp_and_notify();
  void notify_if_armed_for(const Completion& completion);

  Ring<Completion> entries_;
  std::uint8_t extras_ = 0;
  bool overrun_ = false;
  std::uint32_t id_;
  Environment* environment_;
  /// Where `entries_` ended at the last notification.
  std::uint64_t notified_end_ = 0;
  /// One for each slot of `entries_`, or none.
  std::vector<Time> timestamps_;
};

}  // namespace uroce::transport
