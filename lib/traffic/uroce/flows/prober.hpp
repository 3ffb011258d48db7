#pragma once

#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// One end of a flow in a preflight. Each end sends the other datagrams of every path MTU, because a UD receive shows
/// the IP header on any device, and a datagram that is too large is simply lost. The flow's RC connection, whose
/// packets are all small, tells when to begin and when all have been sent.
class Prober final : public FlowEndpoint {
 public:
  static Needs needs();

  Prober(HostResources& shared, std::uint32_t flow, bool is_source);

  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;
  Time advance(Time now) override;
  bool finished() const override { return finished_; }
  bool is_waiting() const override { return !finished_; }

 private:
  void complete_report(HostResult& result, Time now) const override;
  void send_round() const;
  void note_datagram(const Completion& completion);

  FlowQp& control_;
  MemoryArea memory_;
  std::unique_ptr<provider::Endpoint> datagrams_;
  Probe probe_;
  bool has_begun_ = false;
  unsigned rounds_sent_ = 0;
  Time next_round_ = never;
  Time ends_at_ = never;
  /// Of the last SEND on the connection.
  bool is_acknowledged_ = false;
  bool finished_ = false;
};

}  // namespace uroce::flows
