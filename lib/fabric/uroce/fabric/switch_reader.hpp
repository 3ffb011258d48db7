#pragma once

#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/fabric/topology_reader.hpp>

namespace uroce::fabric {

/// `others`, and the keys of `[fabric]` that describe its switches.
std::vector<std::string_view> switch_keys(std::vector<std::string_view> others);
/// Fills in `switches`, and warns of what does not suit the cables.
void read_switches(const settings::TableReader& fabric, Topology& topology);

/// A parser of times up to `most`, which is written as `most_text`.
inline auto duration_up_to(Duration most, std::string_view most_text) {
  return [=](std::string_view text) {
    const Duration duration = parse_duration(text);
    if (duration > most) throw std::invalid_argument("give at most " + std::string(most_text));
    return duration;
  };
}

}  // namespace uroce::fabric
