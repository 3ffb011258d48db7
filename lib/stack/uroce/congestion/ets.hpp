#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

namespace uroce {

/// Enhanced transmission selection (IEEE 802.1Qaz). A priority in no class is strict: those go first, the highest
/// first, and the classes share what they leave.
struct EtsSettings {
  struct Class {
    /// A bit for each.
    std::uint8_t priorities = 0;
    std::uint8_t percent = 0;
  };

  std::vector<Class> classes{};

  /// "3:70,4:30", "0+1+2:40%,3:60%,6:strict" or "strict". Throws std::invalid_argument.
  static EtsSettings parse(std::string_view text);
  /// Throws std::invalid_argument.
  void validate() const;
};

namespace congestion {

/// Chooses the priority that sends next on a link, by start-time fair queueing: an idle class earns no credit.
class EtsArbiter {
 public:
  explicit EtsArbiter(const EtsSettings& settings = {});

  /// `waiting` has a bit for each priority with something to send, and must not be 0.
  unsigned pick(unsigned waiting) const {
    const unsigned strict = waiting & ~weighted_;
    return strict != 0 ? std::bit_width(strict) - 1 : pick_weighted(waiting);
  }
  bool is_weighted(unsigned priority) const { return (weighted_ >> priority & 1) != 0; }
  void charge(unsigned priority, std::uint64_t bytes) {
    if (is_weighted(priority)) charge_weighted(priority, bytes);
  }

 private:
  struct Share {
    unsigned priorities = 0;
    std::uint64_t cost_per_byte = 0;
    /// How far it is ahead of the class that sent last, before that one did.
    std::uint64_t lead = 0;
    unsigned last_priority = 0;
  };

  unsigned pick_weighted(unsigned waiting) const;
  void charge_weighted(unsigned priority, std::uint64_t bytes);

  unsigned weighted_ = 0;
  std::vector<Share> shares_;
};

}  // namespace congestion
}  // namespace uroce
