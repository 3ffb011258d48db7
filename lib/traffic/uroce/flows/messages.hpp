#pragma once

#include <uroce/flows/message_receiver.hpp>
#include <uroce/flows/source.hpp>

// The two ends of a `[[flow]]`, whose messages are single RDMA operations.
namespace uroce::flows {

/// With `Load::both_ways`, each end is one of these.
class MessageSource final : public Source {
 public:
  MessageSource(Site& at, std::uint32_t flow, bool is_source, const MessageLayout& layout);

  void on_completions(Channel& channel, std::span<const Completion> completions, Time now) override;

 private:
  void issue(Channel& channel, const Message& message, std::uint32_t slot) override;
  void complete_report(HostResult& result, Time now) const override;
  // `index` counts within the message's batch.
  void prepare(SendRequest& request, const Channel& channel, const Message& message, std::uint32_t index) const;
  void prepare_check(SendRequest& request, const Channel& channel, const Message& message, std::uint32_t index) const;
  void check_answer(const Channel& channel, const Message& message, std::uint32_t index);
  Area slot_of(const Message& message, std::uint32_t index) const;

  MessageLayout layout_;
  /// If not, the requests of one batch serve for the next.
  bool requests_vary_;
  Area slots_;
  std::vector<SendRequest> requests_;
  std::optional<MessageReceiver> receiver_;
};

class MessageTarget final : public Actor {
 public:
  MessageTarget(Site& at, std::uint32_t flow, const MessageLayout& layout)
      : Actor(at), receiver_(at, layout, add_end(flow, false, layout.needs(false)).lanes) {}

  void on_completions(Channel& channel, std::span<const Completion> completions, Time /*now*/) override {
    for (const Completion& completion : completions) receiver_.take(channel, completion);
    receiver_.replenish(channel);
  }

 private:
  void complete_report(HostResult& result, Time /*now*/) const override { receiver_.report(result.flows.back()); }

  MessageReceiver receiver_;
};

}  // namespace uroce::flows
