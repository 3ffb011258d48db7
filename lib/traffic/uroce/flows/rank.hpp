#pragma once

#include <map>

#include <uroce/base/ring.hpp>
#include <uroce/flows/flow_endpoint.hpp>
#include <uroce/flows/operands.hpp>

namespace uroce::flows {

/// One host's part in a collective. Data moves by WRITE with immediate. Before each iteration a rank tells those that
/// write to it, with an empty SEND, or an empty WRITE on MRC, that its buffer is ready.
class Rank final : public FlowEndpoint {
 public:
  static Needs needs_of_flow(const Group& group);
  static std::uint64_t bytes_for(const Collective& collective) {
    return collective.size + 4 * staging_elements(collective);
  }

  Rank(HostResources& shared, std::uint32_t group, std::uint32_t host);

  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;
  Time advance(Time now) override;
  bool finished() const override { return collective_.iterations != 0 && iteration_ == collective_.iterations; }
  bool is_waiting() const override { return began_ != never; }

 private:
  /// One QP of a flow to or from another rank.
  struct Edge {
    End* end = nullptr;
    FlowQp* qp = nullptr;
    /// Outgoing: the iterations that the peer is ready for. Incoming: the WRITEs that have arrived and not been used.
    std::uint64_t credit = 0;
    /// Outgoing: when each WRITE under way was posted, and its size.
    Ring<std::pair<Time, std::uint32_t>> writes;
    Pace pace{};
    Time completed_at{};
  };

  void complete_report(HostResult& result, Time now) const override;
  /// A WRITE is spread evenly over them.
  std::span<Edge> edges_with(std::uint32_t rank, bool outgoing) {
    return std::span(edges_).subspan(first_edges_.at({rank, outgoing}), group_.load.qps);
  }
  void begin_iteration(Time now);
  bool try_send(const Step& step, Time now);
  bool try_receive(const Step& step);
  void end_iteration(Time now);
  std::size_t offset_of(const Step& step, Range range) const {
    return step.staged_at ? collective_.size + 4 * std::size_t{*step.staged_at} : 4 * std::size_t{range.begin};
  }

  const Group& group_;
  const Collective& collective_ = group_.collective;
  Time start_ = group_.start;
  std::uint32_t rank_;
  std::vector<Step> steps_;
  MemoryArea memory_;
  Operands operands_;
  std::vector<Edge> edges_;
  std::map<std::pair<std::uint32_t, bool>, std::size_t> first_edges_;
  RankTally tally_;

  std::uint64_t iteration_ = 0;
  /// When the computing before the next iteration ends, once it has started.
  Time computed_at_ = never;
  Time began_ = never;
  Time ended_{};
  std::size_t step_ = 0;
  bool step_has_sent_ = false;
};

}  // namespace uroce::flows
