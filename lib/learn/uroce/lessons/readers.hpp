#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include <uroce/lessons/lesson.hpp>
#include <uroce/settings/table_reader.hpp>

// The parts of `parse_lesson`.
namespace uroce::lessons {

inline constexpr std::uint64_t max_buffer_bytes = 16 << 20;

/// Reads the hosts, the fabric, the regions and the connections. With `random`, their addresses, QP numbers and PSNs
/// are random.
void read_network(const settings::TableReader& top, std::mt19937_64* random, Lesson& lesson);
void read_steps(const settings::TableReader& top, Lesson& lesson);
std::vector<RemarkRule> read_remark_rules(const settings::TableReader& parent);
Selector read_selector(const settings::TableReader& table, const Names& kinds, const Names& facts);
std::vector<Condition> read_conditions(const settings::TableReader& table, const Names& known);

/// Parsers of a name, which give its index.
inline auto host_in(const Lesson& lesson) {
  const auto& names = lesson.topology.names;
  return settings::choice({names.begin(), names.begin() + static_cast<std::ptrdiff_t>(lesson.topology.host_count)});
}

auto named_in(const auto& items) {
  Names names(items.size());
  std::ranges::transform(items, names.begin(), [](const auto& item) { return std::string_view(item.name); });
  return settings::choice(names);
}

void require_new_name(const settings::TableReader& table, const auto& items, std::string_view name) {
  if (std::ranges::any_of(items, [&](const auto& item) { return item.name == name; }))
    table.fail("name", fmt::format("\"{}\" is used twice; give each its own name", name));
}

}  // namespace uroce::lessons
