#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <uroce/wire/address.hpp>

// Which frames an isolated port takes from the kernel, and the queue that each goes to.
namespace uroce::mlx5 {

/// `by_qp` sends a frame to the queue that QpOwners names.
enum class Steering : std::uint8_t { rss, by_qp };

struct FlowSettings {
  /// At least 1.
  std::uint16_t queues = 1;
  Steering steering = Steering::by_qp;
  /// The addresses for which uroce answers ARP, neighbour discovery and ping. Empty when it shares the kernel's.
  std::vector<IpAddress> own_addresses{};
  /// The VLAN of those addresses, if the kernel has no interface on it. Otherwise 0.
  std::uint16_t own_vlan = 0;
};

struct FlowMatch {
  struct QpBits {
    std::uint32_t value = 0;
    std::uint32_t mask = 0;
  };

  /// Unless `tagged`, IPv4 and IPv6 match with or without a VLAN tag, and any other type only without.
  std::uint16_t ether_type = 0;
  bool tagged = false;
  /// With `tagged`. 0 matches any.
  std::uint16_t vlan = 0;
  /// UDP stands for destination port 4791 alone.
  std::uint8_t ip_protocol = 0;
  std::optional<IpAddress> destination{};
  std::optional<QpBits> dest_qp{};
};

struct FlowRule {
  enum class Action : std::uint8_t { queue, spread, jump };

  unsigned group = 0;
  /// Within a group, the lowest number wins.
  unsigned priority = 0;
  FlowMatch match{};
  Action action = Action::queue;
  /// The queue, the number of queues to spread over, or the group to jump to.
  std::uint16_t target = 0;

  /// "group 1: IPv4 UDP 4791 QP&0x3=0x1 -> queue 1".
  std::string to_string() const;
};

/// In the order to install them: a group is complete before anything jumps to it. Frames that no queue is chosen for
/// (RoCE v1, ARP, ICMP) go to queue 0.
///
/// mlx5 cannot match the target of ARP or of a neighbour solicitation, so these stay with the kernel wherever it may
/// need them, and uroce reads copies.
std::vector<FlowRule> plan_flows(const FlowSettings& settings);

}  // namespace uroce::mlx5
