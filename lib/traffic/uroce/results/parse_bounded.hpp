#pragma once

#include <nlohmann/json.hpp>

#include <stdexcept>
#include <string_view>

namespace uroce::results {

/// Parses JSON or MessagePack from a file or a peer. The library has no limit on nesting, and would run out of stack or
/// memory, so this throws std::invalid_argument past 32 levels. Other errors are the library's own exceptions.
inline nlohmann::json parse_bounded(std::string_view input, nlohmann::json::input_format_t format) {
  using nlohmann::json;
  // The library's parse callback could count levels too, but takes quadratic time on a long list of objects.
  struct DepthCheck : nlohmann::detail::json_sax_acceptor<json> {
    bool start_object(std::size_t size) { return start_array(size); }
    bool end_object() { return end_array(); }
    bool start_array(std::size_t /*size*/) {
      if (++depth > 32) throw std::invalid_argument("it is nested over 32 levels deep, and no report is");
      return true;
    }
    bool end_array() { return --depth >= 0; }

    int depth = 0;
  } check;
  json::sax_parse(input, &check, format);
  return format == json::input_format_t::json ? json::parse(input) : json::from_msgpack(input);
}

}  // namespace uroce::results
