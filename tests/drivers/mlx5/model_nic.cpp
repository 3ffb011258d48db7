#include "model_nic.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_version.h>

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>

#include <uroce/base/bytes.hpp>

namespace uroce::mlx5 {
namespace {

ModelNic* model = nullptr;

#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
constexpr int bth_item = RTE_FLOW_ITEM_TYPE_IB_BTH;
#else
constexpr int bth_item = -1;
#endif

const std::map<int, std::size_t> header_bytes{{RTE_FLOW_ITEM_TYPE_ETH, 14},  {RTE_FLOW_ITEM_TYPE_VLAN, 4},
                                              {RTE_FLOW_ITEM_TYPE_IPV4, 20}, {RTE_FLOW_ITEM_TYPE_IPV6, 40},
                                              {RTE_FLOW_ITEM_TYPE_UDP, 8},   {bth_item, 12}};

void expect(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(rule);
}

/// Where each header starts.
std::map<int, std::size_t> find_headers(const ModelNic::Octets& frame) {
  std::map<int, std::size_t> offsets;
  std::size_t end = 0;
  const auto found = [&](int type) { offsets[type] = std::exchange(end, end + header_bytes.at(type)); };
  found(RTE_FLOW_ITEM_TYPE_ETH);
  if (load_be16(&frame[end - 2]) == 0x8100) found(RTE_FLOW_ITEM_TYPE_VLAN);
  const std::uint16_t type = load_be16(&frame[end - 2]);
  if (type != 0x0800 && type != 0x86DD) return offsets;
  const std::uint8_t protocol = frame[end + (type == 0x0800 ? 9 : 6)];
  found(type == 0x0800 ? RTE_FLOW_ITEM_TYPE_IPV4 : RTE_FLOW_ITEM_TYPE_IPV6);
  if (protocol != 17) return offsets;
  found(RTE_FLOW_ITEM_TYPE_UDP);
  if (frame.size() >= end + header_bytes.at(bth_item)) found(bth_item);
  return offsets;
}

bool rule_matches(const ModelNic::Rule& rule, const ModelNic::Octets& frame) {
  const std::map<int, std::size_t> offsets = find_headers(frame);
  return std::ranges::all_of(rule.items, [&](const ModelNic::Item& item) {
    if (!offsets.contains(item.type)) return false;
    for (std::size_t i = 0; i < item.spec.size(); ++i)
      if (((frame.at(offsets.at(item.type) + i) ^ item.spec[i]) & item.mask[i]) != 0) return false;
    return true;
  });
}

ModelNic::Item copy_item(const rte_flow_item& item) {
  if (item.spec == nullptr) return {item.type};
  const auto copy = [&](const void* header) {
    const auto* bytes = static_cast<const std::uint8_t*>(header);
    return ModelNic::Octets(bytes, bytes + header_bytes.at(item.type));
  };
  return {item.type, copy(item.spec), copy(item.mask)};
}

void copy_action(const rte_flow_action& action, ModelNic::Rule& rule) {
  if (action.type == RTE_FLOW_ACTION_TYPE_JUMP) {
    rule.jump = static_cast<const rte_flow_action_jump*>(action.conf)->group;
  } else if (action.type == RTE_FLOW_ACTION_TYPE_QUEUE) {
    rule.fate = fmt::format("queue {}", static_cast<const rte_flow_action_queue*>(action.conf)->index);
  } else {
    expect(action.type == RTE_FLOW_ACTION_TYPE_RSS, "a known action");
    const auto& rss = *static_cast<const rte_flow_action_rss*>(action.conf);
    const bool v4 = rule.items.at(1).type == RTE_FLOW_ITEM_TYPE_IPV4;
    expect(rss.types == (v4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP : RTE_ETH_RSS_NONFRAG_IPV6_UDP), "RSS by what is matched");
    rule.fate = fmt::format("RSS {}", fmt::join(std::span(rss.queue, rss.queue_num), " "));
  }
}

int refuse(rte_flow_error* error, const char* message) {
  return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, nullptr, message);
}

}  // namespace

ModelNic::ModelNic() { model = this; }

ModelNic::~ModelNic() { model = nullptr; }

std::string ModelNic::fate_of(const Octets& frame) const {
  const std::scoped_lock lock(mutex);
  for (unsigned group = 0;;) {
    const Rule* best = nullptr;
    for (const Rule& rule : rules) {
      if (rule.group != group || !rule_matches(rule, frame)) continue;
      if (best != nullptr && rule.priority == best->priority) return "undefined";
      if (best == nullptr || rule.priority < best->priority) best = &rule;
    }
    if (best == nullptr) return group == 0 ? "kernel" : "dropped";
    if (best->jump <= group) return best->fate;
    group = best->jump;
  }
}

extern "C" int rte_flow_isolate(std::uint16_t port_id, int set, rte_flow_error* error) {
  expect(port_id == ModelNic::port, "the right port");
  if (!model->can_isolate) return refuse(error, nullptr);
  model->isolated = set != 0;
  return 0;
}

extern "C" int rte_eth_promiscuous_enable(std::uint16_t port_id) {
  expect(port_id == ModelNic::port && model->isolated, "isolation first, or the kernel's interface changes");
  model->promiscuous = true;
  return 0;
}

extern "C" int rte_eth_allmulticast_enable(std::uint16_t port_id) {
  expect(port_id == ModelNic::port && model->isolated, "isolation first, or the kernel's interface changes");
  model->all_multicast = true;
  return 0;
}

extern "C" rte_flow* rte_flow_create(std::uint16_t port_id, const rte_flow_attr* attr, const rte_flow_item* pattern,
                                     const rte_flow_action* actions, rte_flow_error* error) {
  expect(port_id == ModelNic::port && attr->ingress != 0, "a rule for what the right port receives");
  expect(actions[1].type == RTE_FLOW_ACTION_TYPE_END, "one action");
  ModelNic::Rule rule{attr->group, attr->priority};
  for (; pattern->type != RTE_FLOW_ITEM_TYPE_END; ++pattern) rule.items.push_back(copy_item(*pattern));
  copy_action(actions[0], rule);
  if (model->refuses(rule) || (rule.group == 0 && rule.items.back().type == bth_item)) {
    refuse(error, "not on this NIC");
    return nullptr;
  }
  const std::scoped_lock lock(model->mutex);
  return reinterpret_cast<rte_flow*>(&model->rules.emplace_back(rule));
}

extern "C" int rte_flow_destroy(std::uint16_t port_id, rte_flow* flow, rte_flow_error* /*error*/) {
  const std::scoped_lock lock(model->mutex);
  const auto removed = model->rules.remove_if([&](const auto& rule) { return &rule == static_cast<void*>(flow); });
  expect(port_id == ModelNic::port && removed == 1, "a rule that exists");
  return 0;
}

}  // namespace uroce::mlx5
