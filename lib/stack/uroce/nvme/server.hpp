#pragma once

#include <uroce/api/connection.hpp>
#include <uroce/nvme/target_queue.hpp>

namespace uroce::nvme {

struct ServerOptions {
  /// Its place among the target's lcores.
  std::size_t lcore = 0;
  /// Null if all namespaces are in memory.
  Disk* disk = nullptr;
  /// Asked before a queue is given memory. It refuses with std::runtime_error; what it returns is held while in use.
  std::function<std::shared_ptr<void>(const IpAddress& peer, std::uint64_t bytes)> claim =
      [](const IpAddress&, std::uint64_t) { return nullptr; };
  std::function<void(const IpAddress& peer, std::string_view why)> on_refusal = [](const IpAddress&, std::string_view) {
  };
  /// Called when a queue closes, and by `report_traffic`.
  std::function<void(const IpAddress& peer, Traffic)> on_traffic = [](const IpAddress&, Traffic) {};
};

/// One lcore's share of a target: the queues that the connection manager gives it. The lcores take turns at them.
class Server : Pinned {
 public:
  Server(Device& device, Target& target, ServerOptions options = {});
  /// The disk must no longer use the requests that it has.
  ~Server();

  /// It listens while the catalog has a subsystem. Hosts that are no longer allowed are disconnected.
  void apply(std::shared_ptr<const Catalog> catalog);
  /// See `TargetQueue::announce_changes`.
  void announce_changes();
  /// Call it between receiving and sending. Returns when it next needs a step. Throws std::runtime_error, once, if it
  /// cannot listen.
  Time step(Time now) { return listener_ || open_count_ != 0 ? serve(now) : never; }
  void report_traffic();

  bool is_starting() const { return listener_ && listener_->state() == ConnectionState::connecting; }
  std::size_t queue_count() const { return open_count_; }
  /// The subsystem of each of its QPs, by number.
  std::map<std::uint32_t, std::string> subsystems_by_qp() const;

 private:
  struct Queue;

  Time serve(Time now);
  void admit(ConnectionRequest request);
  std::optional<QueueRequest::Refusal> check(const QueueRequest& asked) const;
  void open(ConnectionRequest& request, const QueueRequest& asked);
  void take_completions();
  void take_disk_requests();
  void tick(Time now);
  void mark_active(Queue& queue);
  /// False if it needs another turn.
  bool post_work(Queue& queue);
  void disconnect(Queue& queue);
  void for_each_queue(const std::function<void(Queue&)>& visit) const;

  Device& device_;
  Target& target_;
  ServerOptions options_;
  ProtectionDomain domain_;
  CompletionQueue cq_;
  NamespaceTable table_;
  std::optional<Listener> listener_;
  /// By the name that their work requests have, with nulls between.
  std::vector<std::unique_ptr<Queue>> queues_;
  std::vector<std::uint32_t> free_names_;
  std::size_t open_count_ = 0;
  /// How many completions all of them can have at once.
  std::uint64_t requests_ = 0;
  /// Those that may have work to post, or have closed.
  std::vector<Queue*> active_;
  std::size_t queues_on_disk_ = 0;
  Time next_tick_{};
  std::array<Completion, 64> completions_;
  std::vector<DiskRequest*> ended_;
  WorkRequests work_;
};

}  // namespace uroce::nvme
