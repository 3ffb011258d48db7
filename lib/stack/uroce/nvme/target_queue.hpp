#pragma once

#include <uroce/base/ring.hpp>
#include <uroce/nvme/controller.hpp>
#include <uroce/nvme/disk.hpp>
#include <uroce/nvme/work_requests.hpp>
#include <uroce/transport/completion.hpp>
#include <uroce/transport/qp_attributes.hpp>

namespace uroce::nvme {

/// What one queue of a target takes. Its memory has the slots first, and then the buffers.
struct QueueShape {
  /// A command keeps its slot until its response has been acknowledged, which may be after the next has come.
  std::uint32_t slots() const { return 2 * entries; }
  std::uint32_t slot_bytes() const { return sizeof(Command) + capsule_bytes; }
  std::uint64_t memory_bytes() const {
    return std::uint64_t{slots()} * slot_bytes() + std::uint64_t{buffers} * buffer_bytes;
  }
  QpCapacity capacity() const {
    return {.send_depth = 2 * slots() + 1, .receive_depth = slots(), .inline_bytes = sizeof(Response)};
  }

  std::uint32_t entries = 0;
  /// Each slot has this much room for data, be it in the capsule or on its way to or from a disk.
  std::uint32_t capsule_bytes = 0;
  /// For data that does not fit there, and is not in a namespace's memory. A command waits until one is free.
  std::uint32_t buffers = 1;
  std::uint32_t buffer_bytes = page_bytes;
};

/// The target's end of one queue, on one RC QP. It does no I/O and reads no clock: its owner gives it completions, and
/// posts what it asks for.
/// - target_queue.cpp takes capsules, moves their data and answers them.
/// - target_queue_admin.cpp has Connect, the admin commands and the timers.
/// - target_queue_io.cpp has the commands on namespaces.
class TargetQueue : Pinned {
 public:
  struct Setup {
    Target& target;
    NamespaceTable& table;
    /// Null if all namespaces are in memory.
    Disk* disk = nullptr;
    QueueShape shape{};
    RegisteredMemory memory{};
    WorkId id{};
    /// As the host asked for it.
    std::uint16_t queue = 0;
    IpAddress peer{};
    IpAddress address{};
  };

  explicit TargetQueue(const Setup& setup);
  /// Its disk requests must have ended.
  ~TargetQueue();

  /// For one that succeeded.
  void on_completion(const Completion& completion);
  void on_disk_request_ended(const DiskRequest& request);
  /// Call it about once a second, for the keep-alive timer and to find a disk that has stalled.
  void on_tick(Time now);
  /// Call it straight after `NamespaceTable::apply`.
  void on_catalog_applied();
  /// Tells the host what has changed. Call it once every lcore has the new catalog.
  void announce_changes();

  /// Call it after any of those, and again while `has_work`.
  void take_work(WorkRequests& into);
  bool has_work() const { return !zeroing_.empty(); }

  /// It takes no more commands, and if it is the admin queue, its controller ends.
  void close(std::string_view failure = {});
  /// Its owner must then disconnect.
  bool is_closed() const { return is_closed_; }
  bool awaits_disk() const { return disk_requests_ != 0; }
  /// Once it has closed. See `Disk::abandon`.
  void abandon_disk_requests();
  /// Empty until the host's Connect has been accepted.
  std::string_view subsystem() const { return association_ ? association_->who.subsystem : std::string_view(); }
  /// Since the last call.
  Traffic take_traffic();

 private:
  static constexpr std::uint32_t no_buffer = UINT32_MAX;
  enum class Flow : std::uint8_t { none, to_host, from_host };

  struct Slot {
    std::uint32_t index = 0;
    /// The capsule's length.
    std::uint32_t received = 0;
    Flow flow = Flow::none;
    bool invalidates = false;
    /// The command's data, and where it is on this side.
    std::uint32_t length = 0;
    RegisteredMemory data{};
    std::uint32_t buffer = no_buffer;
    /// The next range of a Dataset Management command, or the next namespace to flush.
    std::uint32_t cursor = 0;
    NamespaceTable::Entry* entry = nullptr;
    Response response{};
    Command command{};
    DiskRequest request{};
  };

  RegisteredMemory capsule_of(const Slot& slot) const {
    return setup_.memory + std::size_t{slot.index} * setup_.shape.slot_bytes();
  }
  bool is_io(const Slot& slot) const { return entries_ != nullptr && setup_.queue != 0 && !is_fabrics(slot); }
  static bool is_fabrics(const Slot& slot) { return slot.command.is(AdminOpcode::fabrics); }

  void on_capsule(Slot& slot, std::uint32_t received);
  /// These two set the slot's `flow` and `length`.
  StatusCode check_admin(Slot& slot) const;
  StatusCode check_io(Slot& slot);
  StatusCode check_sgl(Slot& slot) const;
  /// Finds a place for the data, fetches it if it comes from the host, and then executes the command.
  void place_data(Slot& slot);
  void execute(Slot& slot);
  void answer(Slot& slot, Outcome outcome);
  void on_acknowledged(std::uint32_t last);
  void release(Slot& slot);

  void execute_admin(Slot& slot);
  Outcome connect(const Command& command, const ConnectData& data);
  Outcome connect_admin(const Command& command, const Connected& who);
  Outcome connect_io(std::uint16_t controller, const Connected& who);
  void answer_async_events();

  void execute_io(Slot& slot);
  static void use(Slot& slot, NamespaceTable::Entry* entry);
  void start_request(Slot& slot, DiskRequest::Kind kind, std::uint64_t first_block, std::uint64_t blocks);
  void on_request_ended(Slot& slot);
  void age_disk_requests();
  void deallocate_next(Slot& slot);
  void flush_next(Slot& slot);
  void finish_transfer(Slot& slot);
  void zero_some_memory();

  Setup setup_;
  std::vector<Slot> slots_;
  // Slots, by what they wait for.
  std::vector<std::uint32_t> to_post_;
  std::vector<std::uint32_t> to_fetch_;
  std::vector<std::uint32_t> to_answer_;
  Ring<std::uint32_t> unacknowledged_;
  Ring<std::uint32_t> lacking_buffer_;
  Ring<std::uint32_t> zeroing_;
  std::vector<std::uint32_t> async_events_;
  std::vector<std::uint32_t> free_buffers_;
  std::uint32_t disk_requests_ = 0;

  std::shared_ptr<Association> association_;
  std::unique_ptr<Controller> controller_;
  /// Null until Connect, and for discovery.
  const NamespaceTable::Entries* entries_ = nullptr;
  std::uint32_t resets_at_joining_ = 0;
  std::uint32_t size_;
  std::uint16_t head_ = 0;
  bool reports_head_ = true;
  bool is_closed_ = false;
  Traffic traffic_;

  /// Whether the host has shown life since the last tick, and the last tick at which it had.
  bool was_heard_ = true;
  Time heard_at_{};
  enum class Probe : std::uint8_t { none, due, sent } probe_ = Probe::none;
};

}  // namespace uroce::nvme
