#pragma once

#include <vector>

#include <uroce/provider/provider.hpp>

namespace uroce::ibverbs {

class DeviceCounters;
struct Shared;

/// Workloads on any RDMA device of the kernel's, through rdma-core. It must outlive what it makes.
class VerbsProvider : public provider::Provider {
 public:
  /// Throws std::invalid_argument if there is no such device, and std::runtime_error if it cannot be opened.
  explicit VerbsProvider(const std::string& device);
  ~VerbsProvider() override;

  Buffer allocate(std::size_t bytes) override { return PageAllocator().allocate(bytes); }
  std::unique_ptr<provider::Domain> add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) override;
  std::unique_ptr<provider::Acceptor> listen(std::uint16_t port, QpType type) override;

  /// Moves connections along. It is a system call, so a busy loop should make it only now and then.
  void poll_connections();
  std::uint64_t activity() const override;
  provider::Counts counts() const override;
  provider::Counts recent_counts() const override;
  bool chooses_ecn() const override { return false; }
  /// None on InfiniBand and iWARP.
  std::vector<IpAddress> addresses() const;

 private:
  DeviceCounters& device_counters() const;

  std::unique_ptr<Shared> shared_;
  /// Made when it is first asked for, because it has a thread.
  mutable std::unique_ptr<DeviceCounters> counters_;
};

}  // namespace uroce::ibverbs
