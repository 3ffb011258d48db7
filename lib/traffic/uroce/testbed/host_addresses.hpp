#pragma once

#include <span>

#include <uroce/flows/host_result.hpp>

namespace uroce::testbed {

/// What the others must know of a host, and only it can tell once its device is open.
struct Seat {
  /// One line of text. A roster is the lines of all hosts.
  std::string to_string() const;

  IpAddress address{};
  std::uint32_t lcores = 1;
};

/// Throws std::runtime_error unless it has so many hosts.
std::vector<Seat> parse_roster(const std::string& text, std::size_t hosts);

/// A plan in which each lcore is a host of its own, with its own port of the connection manager. A host's flows go to
/// its lcores in turn, and its ranks to the first.
class LcorePlan {
 public:
  LcorePlan(flows::Plan whole, std::span<const Seat> seats);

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
