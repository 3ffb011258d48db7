#pragma once

#include <uroce/nvme/capsule.hpp>
#include <uroce/nvme/work_requests.hpp>
#include <uroce/transport/completion.hpp>
#include <uroce/transport/qp_attributes.hpp>

namespace uroce::nvme {

/// The host's end of one queue, on one RC QP. It does no I/O: its owner gives it completions, and posts what it asks
/// for.
class InitiatorQueue {
 public:
  static constexpr std::uint64_t memory_bytes(std::uint32_t depth) {
    return std::uint64_t{depth} * (sizeof(Command) + sizeof(Response));
  }
  /// A response may come before its command has been acknowledged, so there is room for more sends than commands.
  static QpCapacity capacity(std::uint32_t depth) { return {.send_depth = 2 * depth, .receive_depth = depth}; }

  /// Up to `depth` commands may be outstanding. As NVMe counts them, the queue has one entry more.
  InitiatorQueue(std::uint32_t depth, RegisteredMemory memory, WorkId id);

  /// Submits what `make` returns, built in place, and chooses its ID. The `tag` comes back with the response.
  Command& emplace(const auto& make, std::uint32_t tag) {
    const std::uint16_t id = free_ids_.back();
    free_ids_.pop_back();
    unsent_.emplace_back(id, tag);
    Command& command = *new (command_at(id).data) Command(make());
    command.id = id;
    return command;
  }
  void take_work(WorkRequests& into);

  struct Answer {
    Response response;
    std::uint32_t tag = 0;
  };
  /// For one that succeeded. Throws std::runtime_error for a response that no command asked for.
  std::optional<Answer> on_completion(const Completion& completion);

  /// They wait for earlier ones to be acknowledged.
  bool has_unsent() const { return !unsent_.empty(); }
  /// Nothing is posted on its QP, or waiting to be.
  bool is_idle() const { return free_ids_.size() == tags_.size() && unacknowledged_ == 0; }

 private:
  static constexpr std::uint32_t not_sent = UINT32_MAX;

  RegisteredMemory command_at(std::uint32_t id) const { return memory_ + id * sizeof(Command); }
  RegisteredMemory response_at(std::uint32_t place) const {
    return command_at(tags_.size()) + place * sizeof(Response);
  }

  RegisteredMemory memory_;
  WorkId id_;
  /// By command ID, from when the command is sent until its response has come.
  std::vector<std::uint32_t> tags_;
  std::vector<std::uint16_t> free_ids_;
  std::vector<std::pair<std::uint16_t, std::uint32_t>> unsent_;
  std::uint32_t next_receive_ = 0;
  std::uint32_t unacknowledged_ = 0;
};

}  // namespace uroce::nvme
