#pragma once

#include <uroce/flows/source.hpp>
#include <uroce/flows/storage_layout.hpp>
#include <uroce/nvme/controller_setup.hpp>
#include <uroce/nvme/initiator_queue.hpp>

namespace uroce::flows {

/// The source of a storage flow: an NVMe over Fabrics host, with an I/O queue on each of the flow's QPs. A message is
/// one Read or Write, or several in turn if the target takes none so long.
/// - storage_initiator.cpp issues and checks the messages.
/// - storage_handshake.cpp finds the subsystem, and connects the queues.
class StorageInitiator final : public Source {
 public:
  StorageInitiator(HostResources& shared, std::uint32_t flow, const StorageLayout& layout);

  bool has_handshake() const override { return true; }
  bool advance_handshake() override;
  Time advance(Time now) override;
  void on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) override;

 private:
  struct Queue {
    FlowQp& qp;
    nvme::InitiatorQueue commands;
    bool has_work = false;
  };

  /// The commands of one slot's message.
  struct Transfer {
    nvme::IoOpcode opcode = nvme::IoOpcode::read;
    /// The same blocks are read next, to be compared.
    bool reads_back = false;
    std::uint32_t size = 0;
    std::uint32_t done = 0;
    /// How much of the data at `offset` the slot's first copy holds.
    std::uint32_t known = 0;
    std::uint64_t offset = 0;
    MemoryArea memory{};
  };

  enum class Phase : std::uint8_t { closed, discovery, admin, io, ready };

  Queue& admin_queue() { return queues_[load.qps]; }
  void add_queue(FlowQp& qp, std::uint32_t depth, MemoryArea& memory);
  void submit(Queue& queue, const nvme::Command& command);
  void note_work(Queue& queue);
  void post_commands();

  void begin_controller(Phase phase, const std::string& subsystem);
  void dial(Queue& queue, std::uint16_t number);
  static bool is_connected(const Queue& queue);
  void advance_controller(Queue& queue);
  void advance_io_queues();
  void on_admin_response(Queue& queue, const nvme::Response& response);
  std::string only_subsystem() const;
  void take_namespace();

  void issue(FlowQp& qp, const Message& message, std::uint32_t slot) override;
  void plan_comparison(Transfer& transfer, const Pattern& pattern, std::uint32_t slot);
  void read_back(Transfer& transfer, std::uint32_t slot) const;
  void send_next_command(Queue& queue, std::uint32_t slot);
  void on_io_response(Queue& queue, const nvme::InitiatorQueue::Answer& answer, Time now);
  void check(const Transfer& transfer, const Message& message, std::uint32_t slot);
  /// Below `count`.
  std::uint64_t draw(std::uint64_t count) { return static_cast<__uint128_t>(random_.next()) * count >> 64; }
  MemoryArea copy_of(std::uint32_t slot, std::uint32_t which) const {
    return memory_.from((which * layout_.slots + slot) * layout_.data_bytes);
  }

  StorageLayout layout_;
  const std::optional<OutsideTarget>& outside_;
  MemoryArea memory_;
  MemoryArea page_;
  SeededRandom random_;
  /// By their QPs' places in the flow: the I/O queues, the admin queue, and perhaps one for discovery.
  std::vector<Queue> queues_;
  std::vector<Queue*> with_work_;
  std::vector<Transfer> transfers_;

  Phase phase_ = Phase::closed;
  std::unique_ptr<nvme::ControllerSetup> setup_;
  bool has_sent_connect_ = false;
  bool is_set_up_ = false;
  // How many I/O queues have come so far.
  std::uint32_t dialled_ = 0;
  std::uint32_t connecting_ = 0;
  std::uint32_t connected_ = 0;
  Time next_keep_alive_ = never;

  std::uint32_t nsid_ = 0;
  unsigned block_shift_ = 0;
  std::uint32_t largest_transfer_ = 0;
  /// This flow's part of the namespace, as places for one message each.
  std::uint64_t first_offset_ = 0;
  std::uint64_t extent_bytes_ = 0;
  std::uint64_t extents_ = 0;
};

/// Longer than a host waits for any completion, so that answers to Keep Alive do not hide I/O that is stuck.
inline constexpr Duration keep_alive_interval = std::chrono::seconds(40);

}  // namespace uroce::flows
