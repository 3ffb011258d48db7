#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <string>
#include <string_view>

namespace uroce {

/// Keeps an object's keys in the order in which they were added.
using Json = nlohmann::ordered_json;

/// On one line, with any bytes that are not UTF-8 replaced.
std::string json_text(const Json& value);

template <typename Value>
Json null_unless(bool is_known, const Value& value) {
  return is_known ? Json(value) : Json();
}

/// Writes one object that starts with lists too long to hold in memory. The JSON library can only write whole values.
class JsonStream {
 public:
  using Sink = std::function<void(std::string_view)>;

  JsonStream(Sink sink, std::string_view first_list);

  /// Appends to the current list.
  void add(const Json& item);
  void next_list(std::string_view key);
  /// Ends the object with the members of `rest`, which must have some, and a newline.
  void finish(const Json& rest);

 private:
  Sink sink_;
  bool is_list_empty_ = true;
};

}  // namespace uroce
