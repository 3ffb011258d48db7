#pragma once

#include <uroce/base/ring.hpp>
#include <uroce/flows/arrivals.hpp>
#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// The end of a flow that starts its messages: it hands them to the QPs as they fall due, and times them. What a
/// message is on the wire is left to the derived classes.
class Source : public FlowEndpoint {
 public:
  Time advance(Time now) override;
  void prefetch_for(const FlowQp& qp, const Completion& completion) const final;
  void stop(Time now) final;
  bool awaits_round() const final { return !stopped_ && outstanding_ == 0 && ready_.empty(); }
  void next_round() final;
  bool finished() const final { return !is_waiting() && stopped_; }
  bool is_waiting() const final { return outstanding_ > 0; }

 protected:
  /// One message, or a batch of like ones whose last alone is signaled.
  struct Message : Arrival {
    bool pushes() const { return operation == Operation::write || operation == Operation::send; }

    std::uint32_t count = 1;
    std::uint32_t qp_index = 0;
    /// In the flow.
    std::uint64_t number = 0;
    /// Among its QP's messages, and among those of them that are of its kind: pushes, READs or atomics.
    std::uint64_t number_in_qp = 0;
    std::uint64_t number_of_kind = 0;
    std::uint32_t transfer = 0;
  };

  Source(HostResources& shared, std::uint32_t flow, bool is_source, const Needs& needs, bool may_batch);

  /// No two outstanding messages have the same `slot`, which is below QPs times depth.
  virtual void issue(FlowQp& qp, const Message& message, std::uint32_t slot) = 0;
  /// Null unless the slot's message is outstanding.
  const Message* message_in(std::uint32_t slot) const {
    return slot < messages_.size() && messages_[slot].count > 0 ? &messages_[slot] : nullptr;
  }
  void complete(std::uint32_t slot, Time now);
  void round_sizes_to(std::uint32_t step) { arrivals_.round_sizes_to(step); }
  void complete_report(HostResult& result, Time now) const override;

  const Load& load;
  End& end;

 private:
  /// Entries that keep their places, which are used again.
  template <typename T>
  struct Pool : std::vector<T> {
    /// The caller fills the entry, which may hold an old one.
    std::uint32_t claim() {
      if (vacant.empty()) {
        this->emplace_back();
        return this->size() - 1;
      }
      const std::uint32_t place = vacant.back();
      vacant.pop_back();
      return place;
    }
    std::vector<std::uint32_t> vacant;
  };

  /// Messages that have one completion time: a burst, or all of a counted flow.
  struct Transfer {
    Time due{};
    std::uint64_t left = 0;
  };

  struct QpState {
    std::uint64_t posted = 0;
    std::array<std::uint64_t, 3> posted_by_kind{};
    std::uint32_t outstanding = 0;
    bool is_ready = false;
    Pace pace{};
  };

  void post_next(Time now);
  /// Takes the next messages that are due, up to `most`, and returns how many.
  std::uint32_t take_due(std::uint32_t most, Time now);
  std::uint32_t batch_on(const QpState& state) const {
    return std::min<std::uint64_t>(batch_, qp_limit_ - state.posted);
  }
  void queue_if_ready(std::uint32_t qp_index);
  std::uint64_t left() const { return count_ != 0 ? count_ - arrivals_.taken() : UINT64_MAX; }
  void record(const Message& message, std::uint32_t count, Time now);

  const Flow& flow_;
  std::uint64_t count_;
  /// Whether messages have times at which they are due.
  bool is_timed_;
  Time start_;
  Time end_;
  Arrivals arrivals_;
  std::uint32_t batch_;
  std::uint64_t transfer_length_;
  /// How many messages a QP may have posted, for now.
  std::uint64_t qp_limit_ = 0;
  std::vector<QpState> qp_states_;
  Ring<std::uint32_t> ready_;
  Pool<Message> messages_;
  Pool<Transfer> transfers_;
  std::uint32_t open_transfer_ = 0;
  std::uint64_t outstanding_ = 0;
  /// Since the last `advance`.
  std::uint64_t newly_completed_ = 0;
  Time completed_at_{};
  /// The last time at which no QP had room.
  Time all_busy_at_ = Time::min();
  bool stopped_ = false;
};

}  // namespace uroce::flows
