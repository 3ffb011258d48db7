#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>

namespace uroce::mlx5 {

/// Stands behind DPDK's calls for flow rules and receive modes in this program, and sorts frames by the rules
/// that it is given, as DPDK's guide says mlx5 does. A call that mlx5 would not take throws std::logic_error.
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

  /// Guards the rules, where another thread sorts frames.
  mutable std::mutex mutex;
  std::list<Rule> rules;
  bool isolated = false;
  /// What DPDK has been told. An isolated port only remembers them.
  bool promiscuous = false;
  bool all_multicast = false;
  bool can_isolate = true;
  std::function<bool(const Rule&)> refuses = [](const Rule&) { return false; };
};

}  // namespace uroce::mlx5
