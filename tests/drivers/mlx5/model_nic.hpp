#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>

namespace uroce::mlx5 {

/// Stands behind rte_flow_isolate, rte_flow_create and rte_flow_destroy in this program, and sorts frames by the rules
/// that it is given, as DPDK's guide says mlx5 does.
class ModelNic : Pinned {
 public:
  using Octets = std::vector<std::uint8_t>;
  struct Item {
    int type = 0;
    Octets spec{};
    Octets mask{};
  };
  struct Rule {
    unsigned group = 0;
    unsigned priority = 0;
    std::vector<Item> items{};
    unsigned jump = 0;
    std::string fate{};
  };
  static constexpr std::uint16_t port = 3;

  ModelNic();
  ~ModelNic();

  /// "queue 1", "RSS 0 1 2", "kernel" or "dropped".
  std::string fate_of(const Octets& frame) const;

  std::list<Rule> rules;
  bool isolated = false;
  bool can_isolate = true;
  std::function<bool(const Rule&)> refuses = [](const Rule&) { return false; };
};

}  // namespace uroce::mlx5
