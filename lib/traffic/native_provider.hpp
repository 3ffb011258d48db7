#pragma once

#include <uroce/api/device.hpp>
#include <uroce/traffic/provider.hpp>

namespace uroce::traffic {

/// Workloads on uroce's own device: on an lcore, or in virtual time.
class NativeProvider : public Provider {
 public:
  /// With `first_qp`, each domain's QPs are numbered from there.
  explicit NativeProvider(Device& device, std::optional<std::uint32_t> first_qp = {})
      : device_(device), first_qp_(first_qp) {}

  Buffer allocate(std::size_t bytes) override { return device_.allocator().allocate(bytes); }
  std::unique_ptr<Domain> add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) override;
  std::unique_ptr<Acceptor> listen(std::uint16_t port) override;
  bool link_up() const override { return device_.engine().link(0).up(); }
  std::optional<Counters> counters() const override { return device_.counters(); }

 private:
  Device& device_;
  std::optional<std::uint32_t> first_qp_;
};

}  // namespace uroce::traffic
