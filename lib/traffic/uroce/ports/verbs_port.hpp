#pragma once

#include <uroce/host/idler.hpp>
#include <uroce/ibverbs/verbs_provider.hpp>
#include <uroce/ports/port.hpp>

namespace uroce::ports {

/// An RDMA device of the kernel's.
class VerbsPort : public Port {
 public:
  explicit VerbsPort(const std::string& device) : device_(device), provider_(device) {}

  provider::Provider& provider() override { return provider_; }
  void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) override;
  std::string addresses() const override;
  std::vector<LocalPort> local_ports() const override { return {{.name = device_}}; }
  std::vector<IpAddress> ip_addresses() const { return provider_.addresses(); }

 private:
  std::string device_;
  ibverbs::VerbsProvider provider_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  host::Idler idler_;
};

}  // namespace uroce::ports
