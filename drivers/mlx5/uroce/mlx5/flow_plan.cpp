#include "flow_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/link/qp_owners.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>
#include <uroce/wire/neighbour_message.hpp>

namespace uroce::mlx5 {
namespace {

namespace ether_type = wire::ether_type;
namespace ip_protocol = wire::ip_protocol;
using Action = FlowRule::Action;
using Rules = std::vector<FlowRule>;

/// mlx5 cannot match the BTH in group 0.
constexpr std::uint16_t qp_group = 1;

void add_steering_by_qp(Rules& rules, const FlowMatch& roce, std::uint16_t queues) {
  const QpOwners owners(queues);
  for (std::uint32_t bits = 0; bits <= owners.mask(); ++bits) {
    FlowRule rule{.group = qp_group, .match = roce};
    rule.match.dest_qp = {.value = bits, .mask = owners.mask()};
    rule.target = owners.of(bits);
    rules.push_back(rule);
  }
  // A frame in which the NIC finds no BTH must still arrive, to be counted with its reason.
  rules.push_back({.group = qp_group, .priority = 1, .match = roce});
  rules.push_back({.match = roce, .action = Action::jump, .target = qp_group});
}

void add_roce_v2(Rules& rules, std::uint16_t type, const FlowSettings& settings) {
  const FlowMatch roce{.ether_type = type, .ip_protocol = ip_protocol::udp};
  if (settings.queues == 1)
    rules.push_back({.match = roce});
  else if (settings.steering == Steering::rss)
    rules.push_back({.match = roce, .action = Action::spread, .target = settings.queues});
  else
    add_steering_by_qp(rules, roce, settings.queues);
}

void add_ether_type(Rules& rules, std::uint16_t type) {
  for (const bool tagged : {false, true}) rules.push_back({.match = {.ether_type = type, .tagged = tagged}});
}

void add_icmp(Rules& rules, const IpAddress& destination, std::uint16_t vlan = 0) {
  if (std::ranges::any_of(rules, [&](const FlowRule& rule) { return rule.match.destination == destination; })) return;
  const bool v4 = destination.is_v4();
  rules.push_back({.match = {.ether_type = v4 ? ether_type::ipv4 : ether_type::ipv6,
                             .tagged = vlan != 0,
                             .vlan = vlan,
                             .ip_protocol = v4 ? ip_protocol::icmp : ip_protocol::icmpv6,
                             .destination = destination}});
}

/// The NIC filters out of the kernel's traffic any VLAN that the kernel is not on, so there would be nothing to copy.
void add_discovery_on_own_vlan(Rules& rules, const FlowSettings& settings) {
  if (std::ranges::any_of(settings.own_addresses, &IpAddress::is_v4))
    rules.push_back({.match = {.ether_type = ether_type::arp, .tagged = true, .vlan = settings.own_vlan}});
  for (const IpAddress& address : settings.own_addresses)
    if (!address.is_v4()) add_icmp(rules, wire::solicited_node_group(address), settings.own_vlan);
}

std::string match_text(const FlowMatch& match) {
  std::string text = match.tagged ? "VLAN " : "";
  if (match.vlan != 0) text += fmt::format("{} ", match.vlan);
  if (match.ip_protocol == 0) return fmt::format("{}type {:#06x}", text, match.ether_type);
  text += match.ether_type == ether_type::ipv4 ? "IPv4" : "IPv6";
  text += match.ip_protocol == ip_protocol::udp ? " UDP 4791" : " ICMP";
  if (match.destination) text += " to " + match.destination->to_string();
  if (match.dest_qp) text += fmt::format(" QP&{:#x}={:#x}", match.dest_qp->mask, match.dest_qp->value);
  return text;
}

}  // namespace

std::string FlowRule::to_string() const {
  constexpr std::array fates{"queue", "RSS over", "group"};
  return fmt::format("group {}: {} -> {} {}", group, match_text(match), fates.at(static_cast<int>(action)), target);
}

std::vector<FlowRule> plan_flows(const FlowSettings& settings) {
  if (settings.queues == 0) throw std::invalid_argument("a port needs at least one queue");
  Rules rules;
  add_roce_v2(rules, ether_type::ipv4, settings);
  add_roce_v2(rules, ether_type::ipv6, settings);
  add_ether_type(rules, ether_type::roce_v1);
  for (const IpAddress& address : settings.own_addresses) add_icmp(rules, address);
  if (settings.own_vlan != 0) add_discovery_on_own_vlan(rules, settings);
  // The tap driver makes the kernel's filters of these, where tagged and untagged ones cannot share a priority.
  for (FlowRule& rule : rules)
    if (rule.match.tagged) rule.priority = 1;
  return rules;
}

}  // namespace uroce::mlx5
