#pragma once

#include <vector>

#include <uroce/json/json.hpp>

// What `uroce ls` shows: a daemon's list of what the caller may reach.
namespace uroce::monitor {

inline constexpr std::size_t max_listing_bytes = 16 << 20;

/// It has only the keys that uroce knows. Throws std::runtime_error if the text is no such list.
Json parse_listing(std::string_view text);
std::vector<std::string> listing_lines(const Json& listing);

}  // namespace uroce::monitor
