#pragma once

#include <uroce/api/device.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::provider {

/// Workloads on uroce's own device: on an lcore, or in virtual time.
class NativeProvider : public Provider {
 public:
  explicit NativeProvider(Device& device) : device_(device) {}

  Buffer allocate(std::size_t bytes) override { return device_.allocator().allocate(bytes); }
  std::unique_ptr<Domain> add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) override;
  std::unique_ptr<Acceptor> listen(std::uint16_t port, QpType type) override;
  bool link_up() const override;
  std::optional<Counters> counters() const override { return device_.counters(); }
  Counts counts() const override;
  std::uint64_t activity() const override { return device_.counters().rx_packets + device_.counters().tx_packets; }
  void stall_receiving(Time until) override;
  void send_pause(unsigned priority, Duration length) override;

 private:
  Device& device_;
};

}  // namespace uroce::provider
