#pragma once

#include <array>
#include <string>
#include <string_view>

#include <uroce/flows/plan.hpp>

// Parsers of a scenario's values. They throw std::invalid_argument.
namespace uroce::scenario {

inline constexpr std::size_t max_name_bytes = 100;

std::string parse_name(std::string_view text);
/// Up to 30 days.
Duration parse_time(std::string_view text);
/// The same, above 0.
Duration parse_length(std::string_view text);
double parse_number(std::string_view text);
/// "64k" or "4k..1M".
flows::Sizes parse_sizes(std::string_view text, std::uint32_t largest);
/// "write", "read, write" or "read:70, write:30".
std::array<double, 4> parse_mix(std::string_view text);

}  // namespace uroce::scenario
