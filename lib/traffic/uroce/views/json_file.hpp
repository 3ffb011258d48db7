#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

// Both throw std::invalid_argument with the cause, but without the file's name.
namespace uroce::views {

/// It may be a pipe.
std::string read_json_text(const std::string& path);
/// Takes UTF-8, or UTF-16 with a byte order mark. Refuses what would exhaust the memory or the stack.
nlohmann::json parse_json_text(std::string text);

}  // namespace uroce::views
