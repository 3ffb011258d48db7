#pragma once

#include <uroce/fabric/network.hpp>
#include <uroce/results/run_result.hpp>

namespace uroce::runners {

/// Reads a simulated network's ports as a run goes on. Times count from its start, which is when this is made.
class NetworkMeter {
 public:
  NetworkMeter(fabric::Network& network, const flows::Plan& plan);

  Time next_sample() const { return next_sample_; }
  /// At `next_sample` or before.
  void sample(Time now);
  /// As of the last sample.
  results::NetworkResult result() const;

 private:
  fabric::Network& network_;
  Time warmup_;
  /// By port, at the start and at the last sample.
  std::vector<fabric::PortStatistics> first_;
  std::vector<fabric::PortStatistics> last_;
  results::NetworkResult result_;
  Time sampled_at_{};
  Time next_sample_{};
};

}  // namespace uroce::runners
