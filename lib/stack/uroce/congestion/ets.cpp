#include "ets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/congestion/pause_gate.hpp>

namespace uroce {

EtsSettings EtsSettings::parse(std::string_view text) {
  EtsSettings settings;
  if (means_off(text) || to_lower(trim(text)) == "strict") return settings;
  unsigned named = 0;
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, ':');
    if (sides.size() != 2)
      throw std::invalid_argument(
          fmt::format("\"{}\" is not PRIORITY:PERCENT; write for example 3:70,4:30", printable(item)));
    const std::uint8_t priorities = parse_priorities(sides[0]);
    if ((priorities & named) != 0) throw std::invalid_argument("a priority is named twice; give each one class");
    named |= priorities;
    if (to_lower(sides[1]) == "strict") continue;
    const std::uint64_t percent =
        parse_integer(sides[1].substr(0, sides[1].size() - (sides[1].ends_with('%') ? 1 : 0)));
    settings.classes.push_back({priorities, static_cast<std::uint8_t>(std::min<std::uint64_t>(percent, 255))});
  }
  settings.validate();
  return settings;
}

void EtsSettings::validate() const {
  unsigned named = 0;
  unsigned total = 0;
  for (const auto& [priorities, percent] : classes) {
    if (priorities == 0 || (priorities & named) != 0 || percent == 0 || percent > 100)
      throw std::invalid_argument("each class needs priorities of its own, and a share from 1 to 100");
    named |= priorities;
    total += percent;
  }
  if (!classes.empty() && total != 100)
    throw std::invalid_argument(fmt::format("the shares add up to {}; make them add up to 100", total));
}

namespace congestion {

EtsArbiter::EtsArbiter(const EtsSettings& settings) {
  settings.validate();
  for (const auto& [priorities, percent] : settings.classes) {
    shares_.push_back({.priorities = priorities, .cost_per_byte = (1U << 20) / percent});
    weighted_ |= priorities;
  }
}

unsigned EtsArbiter::pick_weighted(unsigned waiting) const {
  const Share& share = *std::ranges::min_element(
      shares_, {}, [&](const Share& each) { return (each.priorities & waiting) != 0 ? each.lead : UINT64_MAX; });
  // The priorities of one class take turns.
  const unsigned own = share.priorities & waiting;
  const unsigned lower = own & ((1U << share.last_priority) - 1);
  return std::bit_width(lower != 0 ? lower : own) - 1;
}

void EtsArbiter::charge_weighted(unsigned priority, std::uint64_t bytes) {
  Share& served =
      *std::ranges::find_if(shares_, [&](const Share& each) { return (each.priorities >> priority & 1) != 0; });
  const std::uint64_t elapsed = served.lead;
  for (Share& share : shares_) share.lead -= std::min(share.lead, elapsed);
  served.lead = bytes * served.cost_per_byte;
  served.last_priority = priority;
}

}  // namespace congestion
}  // namespace uroce
