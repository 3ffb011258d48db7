#pragma once

#include <uroce/host/host.hpp>
#include <uroce/ports/port.hpp>
#include <uroce/provider/native_provider.hpp>

namespace uroce::ports {

/// uroce's own device, on an lcore.
class NativePort : public Port {
 public:
  explicit NativePort(Host& host, std::size_t lcore = 0)
      : host_(host), lcore_(host.lcore(lcore)), provider_(lcore_.device()) {}

  provider::Provider& provider() override { return provider_; }
  void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) override {
    lcore_.run(step, done);
  }
  std::string addresses() const override;
  std::vector<std::string> take_drops() override;
  LinkLosses link_losses() override;
  void finish() override { host_.end_capture(); }
  std::vector<LocalPort> local_ports() const override;
  std::size_t local_port() const override { return lcore_.port(); }
  std::size_t lcore_count() const override { return host_.lcore_count(); }
  void on_each_lcore(const std::function<void(Port&, std::size_t)>& work) override;

 private:
  Host& host_;
  Lcore& lcore_;
  provider::NativeProvider provider_;
};

/// Waits up to `timeout` for a link, and runs a client of a daemon. A failure gains what the first lcore's dropped
/// answers tell of it.
void run_client(Host& host, std::optional<Duration> timeout, const std::function<void()>& client);
/// For UC and UD, whose requests complete when the link has taken them. Throws std::runtime_error if it dropped any.
void wait_until_sent(Host& host);

}  // namespace uroce::ports
