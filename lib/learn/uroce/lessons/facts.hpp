#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <uroce/base/text.hpp>

// What a lesson's text can quote and test of a run. docs/captures/lessons.md lists the names.
namespace uroce::lessons {

struct Fact {
  std::string text{};
  /// Nanoseconds for a time, and bits per second for a rate.
  std::optional<std::uint64_t> number{};
  bool is_flag = false;
};

/// The keys are string literals.
using Facts = std::map<std::string_view, Fact, std::less<>>;
using Names = std::vector<std::string_view>;

Fact word(std::string_view text);
Fact decimal(std::uint64_t value);
Fact hexadecimal(std::uint64_t value, int digits = 1);
/// "yes" or "no".
Fact flag(bool value);
Fact time_span(Duration duration);
Fact bit_rate(double bits_per_second);

/// Empty, or 0, where there is no such fact.
std::string_view text_of(const Facts& facts, std::string_view name);
std::uint64_t number_of(const Facts& facts, std::string_view name);

/// The values of the fact "kind" that frames have, and those of all events.
const Names& frame_kinds();
const Names& event_kinds();
/// The facts that a capture alone tells, and those of all events.
const Names& capture_fact_names();
const Names& fact_names();

}  // namespace uroce::lessons
