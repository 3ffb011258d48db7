#pragma once

#include <span>

#include <uroce/flows/host_result.hpp>

namespace uroce::testbed {

/// What the others must know of a host, and only it can tell once its device is open.
struct HostAddress {
  struct Port {
    Subnet subnet{};
    std::uint32_t lcores = 1;
  };

  /// One row of text. The leader sends every host the rows of all.
  std::string to_string() const;
  std::uint32_t lcores() const;
  /// Lcores are numbered through the ports, in order.
  std::uint32_t first_lcore_on(std::size_t port) const;

  std::vector<Port> ports{};
};

/// Throws std::runtime_error unless it has so many hosts.
std::vector<HostAddress> parse_host_addresses(const std::string& text, std::size_t hosts);

/// A plan in which each lcore is a host of its own, with its own port of the connection manager. A flow goes to the
/// pair of ports that has the fewest, and there to the lcores in turn. A host's ranks go to its first lcore.
class LcorePlan {
 public:
  LcorePlan(flows::Plan whole, std::span<const HostAddress> addresses);

  const flows::Plan& plan() const { return plan_; }
  std::uint32_t host_for(std::uint32_t host, std::uint32_t lcore) const {
    return lcore == 0 ? host : second_lcores_[host] + lcore - 1;
  }

 private:
  void deal_flows(std::span<const HostAddress> addresses);

  flows::Plan plan_;
  std::vector<std::uint32_t> second_lcores_;
};

/// Adds what another lcore of the same host saw.
void add_lcore(flows::HostResult& host, flows::HostResult lcore, bool is_first_on_port);

}  // namespace uroce::testbed
