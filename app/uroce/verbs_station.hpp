#pragma once

#include <uroce/ibverbs/verbs_provider.hpp>
#include <uroce/traffic/workspace.hpp>

#include "command.hpp"
#include "station.hpp"

namespace uroce::cli {

class VerbsStation : public Station {
 public:
  explicit VerbsStation(const std::string& device) : device_(device), provider_(device) {}

  provider::Provider& provider() override { return provider_; }
  void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) override;
  std::string addresses() const override;
  std::vector<IpAddress> ip_addresses() const { return provider_.addresses(); }

 private:
  std::string device_;
  ibverbs::VerbsProvider provider_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  host::Idler idler_;
};

/// The device that --verbs names. Throws std::invalid_argument if there is none, or for an option that it cannot obey.
std::unique_ptr<Station> open_verbs_station(const Arguments& arguments, traffic::Role role);

}  // namespace uroce::cli
