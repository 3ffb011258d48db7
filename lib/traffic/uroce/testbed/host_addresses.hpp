#pragma once

#include <span>

#include <uroce/flows/host_result.hpp>

namespace uroce::testbed {

/// What the others must know of a host, and only it can tell once its device is open.
struct HostAddress {
  /// One row of text. The leader sends every host the rows of all.
  std::string to_string() const;

  IpAddress address{};
  std::uint32_t lcores = 1;
};

/// Throws std::runtime_error unless it has so many hosts.
std::vector<HostAddress> parse_host_addresses(const std::string& text, std::size_t hosts);

/// A plan in which each lcore is a host of its own, with its own port of the connection manager. A host's flows go to
/// its lcores in turn, and its ranks to the first.
class LcorePlan {
 public:
  LcorePlan(flows::Plan whole, std::span<const HostAddress> addresses);

  const flows::Plan& plan() const { return plan_; }
  std::uint32_t host_for(std::uint32_t host, std::uint32_t lcore) const {
    return lcore == 0 ? host : second_lcores_[host] + lcore - 1;
  }

 private:
  flows::Plan plan_;
  std::vector<std::uint32_t> second_lcores_;
};

/// Adds what another lcore of the same host saw.
void add_lcore(flows::HostResult& host, flows::HostResult lcore);

}  // namespace uroce::testbed
