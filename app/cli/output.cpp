#include "output.hpp"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <cstdio>

#include <uroce/base/text.hpp>

namespace uroce::cli {
namespace {

void check_output() {
  if (std::ferror(stdout) != 0) throw OutputError(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

void print_text(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  check_output();
}

void print_line(std::string_view line) {
  print_text(line);
  print_text("\n");
}

std::string json_string(std::string_view text) {
  return nlohmann::ordered_json(text).dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

std::string json_line(const JsonObject& object) {
  using Json = nlohmann::ordered_json;
  Json json = Json::object();
  for (const JsonField& field : object)
    json[Json::json_pointer('/' + field.key)] = std::visit([](const auto& value) { return Json(value); }, field.value);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_text(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void print_json(const JsonObject& object) { print_line(json_line(object)); }

void flush_output() {
  std::fflush(stdout);
  check_output();
}

void print_note(std::string_view message) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable(message).c_str());
}

}  // namespace uroce::cli
