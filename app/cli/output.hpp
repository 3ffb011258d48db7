#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <variant>
#include <vector>

// Results go to standard output through these calls, which throw OutputError when it is closed or full.
namespace uroce::cli {

struct OutputError : std::system_error {
  using std::system_error::system_error;
};

struct JsonField {
  /// A slash nests, and a number indexes a list: "latency_us/p50", "flows/0/goodput_gbps".
  std::string key;
  std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string> value;
};
using JsonObject = std::vector<JsonField>;

void print_text(std::string_view text);
void print_line(std::string_view line);
/// In quotes, with escapes.
std::string json_string(std::string_view text);
/// One object on one line, with its keys in the order given.
std::string json_line(const JsonObject& object);
std::string json_text(const nlohmann::ordered_json& json);
void print_json(const JsonObject& object);
/// Output to a pipe or file is held back until this call, which `main` makes last.
void flush_output();

/// "PROGRAM: MESSAGE" on standard error.
void print_note(std::string_view message);

}  // namespace uroce::cli
