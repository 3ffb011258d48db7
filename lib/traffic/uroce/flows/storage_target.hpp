#pragma once

#include <uroce/flows/flow_endpoint.hpp>
#include <uroce/flows/storage_layout.hpp>

namespace uroce::flows {

/// The destination of a storage flow: an NVMe target with one namespace, for that flow alone.
class StorageTarget final : public FlowEndpoint {
 public:
  StorageTarget(HostResources& shared, std::uint32_t flow, const StorageLayout& layout);

  bool has_handshake() const override { return true; }
  void on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) override;

 private:
  /// For a checked flow. It stores nothing: it makes each read's data, and checks each write's.
  class PatternDisk final : public nvme::Disk {
   public:
    explicit PatternDisk(StorageTarget& target) : target_(target) {}
    void start(nvme::DiskRequest& request) override;
    void poll(std::vector<nvme::DiskRequest*>& ended) override;

   private:
    StorageTarget& target_;
    std::vector<nvme::DiskRequest*> started_;
  };

  void add_queue(const FlowQp& qp, const nvme::QueueShape& shape, MemoryArea memory);
  void post_work_of(const FlowQp& qp);

  StorageLayout layout_;
  End& end_;
  PatternDisk disk_{*this};
  nvme::Target target_{0, own_target_limits};
  nvme::NamespaceTable table_;
  /// By their QPs' places in the flow. The last is the admin queue.
  std::vector<std::unique_ptr<nvme::TargetQueue>> queues_;
  std::vector<nvme::DiskRequest*> ended_;
};

}  // namespace uroce::flows
