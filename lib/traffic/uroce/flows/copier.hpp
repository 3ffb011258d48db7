#pragma once

#include <uroce/flows/copy.hpp>
#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// Packets a second. Nothing tells a UC sender to slow down, and at this rate a receive ring of 1,000 frames outlasts a
/// receiver that stalls for 30 ms.
inline constexpr double usual_unreliable_packet_rate = 32768;

/// The source of a flow that has a `Copy`. It is paced to its share of the flow's rate, and on UC by default to
/// `usual_unreliable_packet_rate`.
class Copier final : public FlowEndpoint {
 public:
  static Needs needs() {
    return {.capacity = {.send_depth = Copy::pieces_per_qp, .receive_depth = 1, .inline_bytes = PutNotice::size}};
  }

  Copier(HostResources& shared, std::uint32_t flow);
  /// Gives back the pieces that have not completed.
  ~Copier() override;

  Time advance(Time now) override;
  bool finished() const override { return is_done_; }
  std::string explain(Status status) const override;

 private:
  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;
  void begin();
  void pace(unsigned qps);
  void post(const Copy::Piece& piece);

  const Load& load_;
  Copy& copy_;
  End& end_;
  FlowQp& qp_;
  provider::Registration keys_;
  std::deque<Copy::Piece> outstanding_;
  unsigned paced_for_qps_ = 0;
  bool has_begun_ = false;
  bool is_done_ = false;
};

}  // namespace uroce::flows
