#include "port_flows.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_version.h>

#include <array>
#include <numeric>
#include <stdexcept>

#include <uroce/base/pinned.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>

#define UROCE_DPDK_MATCHES_QP (RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0))

namespace uroce::mlx5 {
namespace {

/// A match as rte_flow's items. Each is a header as it is on the wire, with a mask of the same layout, and so is
/// written by offset: DPDK's names for the fields differ between releases.
class Pattern : Pinned {
 public:
  explicit Pattern(const FlowMatch& match) {
    add(RTE_FLOW_ITEM_TYPE_ETH);
    if (match.tagged) add(RTE_FLOW_ITEM_TYPE_VLAN);
    if (match.vlan != 0) require(offsetof(rte_vlan_hdr, vlan_tci), big_endian<2>(match.vlan), big_endian<2>(0xFFF));
    if (match.ip_protocol == 0)
      add_ether_type(match);
    else
      add_ip(match);
    if (match.dest_qp) add_bth(*match.dest_qp);
  }

  const rte_flow_item* items() const { return items_.data(); }

 private:
  static constexpr std::size_t max_items = 4;
  using Header = std::array<std::uint8_t, 64>;
  static_assert(sizeof(rte_flow_item_ipv6) <= sizeof(Header) && RTE_FLOW_ITEM_TYPE_END == 0);

  void add(rte_flow_item_type type) { items_.at(count_++).type = type; }

  /// In the item added last.
  void require(std::size_t offset, Bytes value, Bytes mask = {}) {
    const std::size_t last = count_ - 1;
    for (std::size_t i = 0; i < value.size(); ++i) {
      specs_.at(last).at(offset + i) = value[i];
      masks_.at(last).at(offset + i) = mask.empty() ? 0xFF : mask[i];
    }
    items_.at(last).spec = &specs_.at(last);
    items_.at(last).mask = &masks_.at(last);
  }

  template <std::size_t Size>
  static std::array<std::uint8_t, Size> big_endian(std::uint32_t value) {
    std::array<std::uint8_t, Size> bytes{};
    for (std::size_t i = Size; i-- > 0; value >>= 8) bytes.at(i) = value;
    return bytes;
  }

  void add_ether_type(const FlowMatch& match) {
    require(match.tagged ? offsetof(rte_vlan_hdr, eth_proto) : offsetof(rte_ether_hdr, ether_type),
            big_endian<2>(match.ether_type));
  }

  void add_ip(const FlowMatch& match) {
    const bool v4 = match.ether_type == wire::ether_type::ipv4;
    add(v4 ? RTE_FLOW_ITEM_TYPE_IPV4 : RTE_FLOW_ITEM_TYPE_IPV6);
    if (match.destination)
      require(v4 ? offsetof(rte_ipv4_hdr, dst_addr) : offsetof(rte_ipv6_hdr, dst_addr), match.destination->on_wire());
    if (match.ip_protocol == wire::ip_protocol::udp) {
      add(RTE_FLOW_ITEM_TYPE_UDP);
      require(offsetof(rte_udp_hdr, dst_port), big_endian<2>(wire::roce_udp_port));
    } else {
      require(v4 ? offsetof(rte_ipv4_hdr, next_proto_id) : offsetof(rte_ipv6_hdr, proto),
              big_endian<1>(match.ip_protocol));
    }
  }

#if UROCE_DPDK_MATCHES_QP
  void add_bth(FlowMatch::QpBits qp) {
    add(RTE_FLOW_ITEM_TYPE_IB_BTH);
    require(offsetof(rte_ib_bth, dst_qp), big_endian<3>(qp.value), big_endian<3>(qp.mask));
  }
#else
  static void add_bth(FlowMatch::QpBits /*qp*/) {
    throw std::runtime_error("matching the destination QP needs DPDK 23.07 or later");
  }
#endif

  alignas(8) std::array<Header, max_items> specs_{};
  alignas(8) std::array<Header, max_items> masks_{};
  std::array<rte_flow_item, max_items + 1> items_{};
  std::size_t count_ = 0;
};

[[noreturn]] void throw_flow_error(std::string_view action, const rte_flow_error& error) {
  const int code = rte_errno;
  throw std::runtime_error(fmt::format("the NIC refused {}: {} ({}); see `uroce doctor`", action,
                                       error.message != nullptr ? error.message : "no reason given",
                                       rte_strerror(code)));
}

rte_flow* create_flow(std::uint16_t port, const FlowRule& rule) {
  rte_flow_attr attributes{};
  attributes.group = rule.group;
  attributes.priority = rule.priority;
  attributes.ingress = 1;

  const rte_flow_action_queue queue{.index = rule.target};
  const rte_flow_action_jump jump{.group = rule.target};
  std::vector<std::uint16_t> queues(rule.target);
  std::iota(queues.begin(), queues.end(), 0);
  rte_flow_action_rss rss{};
  rss.types =
      rule.match.ether_type == wire::ether_type::ipv4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP : RTE_ETH_RSS_NONFRAG_IPV6_UDP;
  rss.queue_num = queues.size();
  rss.queue = queues.data();

  std::array<rte_flow_action, 2> actions{{{RTE_FLOW_ACTION_TYPE_QUEUE, &queue}, {RTE_FLOW_ACTION_TYPE_END, nullptr}}};
  if (rule.action == FlowRule::Action::spread) actions[0] = {RTE_FLOW_ACTION_TYPE_RSS, &rss};
  if (rule.action == FlowRule::Action::jump) actions[0] = {RTE_FLOW_ACTION_TYPE_JUMP, &jump};

  rte_flow_error error{};
  rte_flow* flow = rte_flow_create(port, &attributes, Pattern(rule.match).items(), actions.data(), &error);
  if (flow == nullptr) throw_flow_error("the rule \"" + rule.to_string() + '"', error);
  return flow;
}

}  // namespace

std::string dpdk_version() { return rte_version(); }

bool dpdk_matches_qp() { return UROCE_DPDK_MATCHES_QP; }

void isolate_flows(std::uint16_t port) {
  rte_flow_error error{};
  if (rte_flow_isolate(port, 1, &error) != 0) throw_flow_error("to share its port with the kernel", error);
}

PortFlows::PortFlows(std::uint16_t port, FlowSettings settings) : steering_(settings.steering) {
  for (; settings.queues > 1; steering_ = settings.steering = Steering::rss) {
    try {
      flows_ = install(port, settings);
      return;
    } catch (const std::runtime_error& error) {
      fallback_cause_ = error.what();
      if (steering_ == Steering::rss) settings.queues = 1;
    }
  }
  flows_ = install(port, settings);
}

PortFlows::Flows PortFlows::install(std::uint16_t port, const FlowSettings& settings) {
  Flows flows;
  for (const FlowRule& rule : plan_flows(settings)) flows.emplace_back(create_flow(port, rule), Destroy{port});
  return flows;
}

void PortFlows::Destroy::operator()(rte_flow* flow) const {
  rte_flow_error error{};
  rte_flow_destroy(port, flow, &error);
}

}  // namespace uroce::mlx5
