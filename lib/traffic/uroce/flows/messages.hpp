#pragma once

#include <uroce/flows/message_receiver.hpp>
#include <uroce/flows/source.hpp>

// The two ends of a `[[flow]]`, whose messages are single RDMA operations.
namespace uroce::flows {

/// With `Load::both_ways`, each end is one of these.
class MessageSource final : public Source {
 public:
  MessageSource(HostResources& shared, std::uint32_t flow, bool is_source, const MessageLayout& layout);

  void on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) override;

 private:
  void issue(FlowQp& qp, const Message& message, std::uint32_t slot) override;
  void complete_report(HostResult& result, Time now) const override;
  // `index` counts within the message's batch.
  void prepare(SendRequest& request, const FlowQp& qp, const Message& message, std::uint32_t index) const;
  void prepare_check(SendRequest& request, const FlowQp& qp, const Message& message, std::uint32_t index) const;
  void check_answer(const FlowQp& qp, const Message& message, std::uint32_t index);
  MemoryArea slot_of(const Message& message, std::uint32_t index) const;

  MessageLayout layout_;
  /// If not, the requests of one batch serve for the next.
  bool requests_vary_;
  MemoryArea slots_;
  std::vector<SendRequest> requests_;
  std::optional<MessageReceiver> receiver_;
};

class MessageTarget final : public FlowEndpoint {
 public:
  MessageTarget(HostResources& shared, std::uint32_t flow, const MessageLayout& layout)
      : FlowEndpoint(shared), receiver_(shared, layout, add_end(flow, false, layout.needs(false)).qps) {}

  void on_completions(FlowQp& qp, std::span<const Completion> completions, Time /*now*/) override {
    for (const Completion& completion : completions) receiver_.take(qp, completion);
    receiver_.replenish(qp);
  }

 private:
  void complete_report(HostResult& result, Time /*now*/) const override { receiver_.report(result.flows.back()); }

  MessageReceiver receiver_;
};

}  // namespace uroce::flows
