#pragma once

#include <uroce/flows/source.hpp>

// The two ends of a `[[storage]]` flow, which is shaped like NVMe over Fabrics: the initiator SENDs a command, the
// target moves the data with a WRITE or a READ, and then SENDs a reply.
namespace uroce::flows {

/// At either end: for each of the flow's slots a command, a reply and, if it is checked, the data; then the receives.
struct StorageLayout {
  static constexpr std::uint32_t command_bytes = 64;
  static constexpr std::uint32_t reply_bytes = 16;

  explicit StorageLayout(const Load& of)
      : load(of), data_bytes(slot_bytes_for(load.sizes.largest())), slots(std::uint64_t{load.qps} * load.depth) {}

  /// The same at both ends. A command takes two places in the target's send queue until its reply is acknowledged,
  /// which may be after the next command has come.
  std::uint32_t commands_served() const { return 2 * load.depth; }
  Needs needs() const {
    return {.qps = load.qps,
            .capacity = {.send_depth = 2 * commands_served(), .receive_depth = load.depth},
            .bytes = slots * (2 * command_bytes + (load.verify ? data_bytes : 0)),
            .outgoing_bytes = load.verify ? 0 : data_bytes,
            .incoming_bytes = load.verify ? 0 : data_bytes};
  }

  static MemoryArea to_send(MemoryArea memory, std::uint32_t slot) {
    return memory.from(std::size_t{slot} * command_bytes);
  }
  MemoryArea received(MemoryArea memory, std::uint32_t receive) const {
    return memory.from((slots + receive) * command_bytes);
  }
  MemoryArea data(MemoryArea memory, std::uint32_t slot) const {
    return memory.from(2 * slots * command_bytes + slot * data_bytes);
  }

  const Load& load;
  std::uint64_t data_bytes;
  std::uint64_t slots;
};

class StorageInitiator final : public Source {
 public:
  StorageInitiator(HostResources& shared, std::uint32_t flow, const StorageLayout& layout);

  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;

 private:
  void issue(FlowQp& qp, const Message& message, std::uint32_t slot) override;

  StorageLayout layout_;
  MemoryArea memory_;
  /// For each slot: of the command's completion and the reply, how many are still to come.
  std::vector<std::uint8_t> awaited_;
};

class StorageTarget final : public FlowEndpoint {
 public:
  StorageTarget(HostResources& shared, std::uint32_t flow, const StorageLayout& layout);

  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;

 private:
  struct Fetch {
    std::uint64_t number = 0;
    std::uint32_t size = 0;
  };

  struct QpState {
    std::uint32_t served = 0;
    /// The receives that hold commands for which there is no room yet.
    std::vector<std::uint32_t> waiting{};
  };

  void on_command(const FlowQp& qp, std::uint32_t receive);
  void reply(const FlowQp& qp, std::uint32_t slot) const;

  StorageLayout layout_;
  End& end_;
  MemoryArea memory_;
  /// For each slot: the READ that is under way.
  std::vector<Fetch> fetches_;
  std::vector<QpState> qp_states_;
};

}  // namespace uroce::flows
