#pragma once

#include <uroce/flows/message_layout.hpp>
#include <uroce/flows/source.hpp>

// The two ends of a `[[flow]]`, whose messages are single RDMA operations.
namespace uroce::flows {

class MessageSource final : public Source {
 public:
  MessageSource(Site& at, std::uint32_t flow, const MessageLayout& layout);

  void on_completion(Channel& channel, const Completion& completion, Time now) override;

 private:
  /// For each QP of a checked flow.
  struct Numbers {
    std::uint64_t pushes = 0;
    std::uint64_t atomics = 0;
  };

  void issue(Channel& channel, const Message& message, std::uint32_t slot) override;
  void prepare_check(SendRequest& request, const Channel& channel, const Message& message, Area own);
  void check_answer(const Channel& channel, const Message& message, Area own);

  MessageLayout layout_;
  Area slots_;
  std::vector<Numbers> numbers_;
  std::vector<SendRequest> batch_;
};

class MessageTarget final : public Actor {
 public:
  MessageTarget(Site& at, std::uint32_t flow, const MessageLayout& layout);

  void on_completion(Channel& channel, const Completion& completion, Time now) override;

 private:
  Area area_of(const Channel& channel) const { return memory_.from(layout_.lane_bytes() * channel.lane); }
  void expect_push(const Channel& channel, std::uint64_t push) const;

  MessageLayout layout_;
  End& end_;
  Area memory_;
  /// For each QP: how many have arrived.
  std::vector<std::uint64_t> pushes_;
};

}  // namespace uroce::flows
