#include "override.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <sstream>

namespace uroce::scenario {
namespace {

constexpr std::size_t max_key_parts = 8;
constexpr std::size_t max_typed_bytes = 4096;

std::string toml_text(const toml::node& node) {
  std::vector<std::string> items;
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, value] : *table)
      items.push_back(fmt::format("{} = {}", toml_text(toml::value(std::string(key.str()))), toml_text(value)));
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  }
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) items.push_back(toml_text(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return text.str();
}

/// Its keys and values have the override's origin as theirs.
void assign(toml::table& table, std::string_view key, std::string_view value, const Override& change) {
  try {
    toml::table parsed = toml::parse(fmt::format("v = {}", value), std::string_view(change.origin));
    toml::node& node = *parsed.get("v");
    table.erase(key);
    table.insert(toml::key(key, node.source()), std::move(node));
  } catch (const toml::parse_error& error) {
    throw std::invalid_argument(fmt::format("{}: cannot use this value: {}", change.origin, error.description()));
  }
}

void descend(toml::table& table, std::span<const std::string_view> parts, const Override& change) {
  if (parts.size() == 1) {
    assign(table, parts.front(), change.value, change);
    return;
  }
  if (!table.contains(parts.front())) assign(table, parts.front(), "{}", change);
  toml::node& next = *table.get(parts.front());
  if (next.is_table()) {
    descend(*next.as_table(), parts.subspan(1), change);
    return;
  }
  if (!next.is_array_of_tables())
    throw std::invalid_argument(fmt::format(R"({}: "{}" is one value in the file, and has no "{}"; set all of it)",
                                            change.origin, parts[0], parts[1]));
  const auto is_named = [&](const toml::node& entry) {
    return parts.size() > 2 && (*entry.as_table())["name"] == parts[1];
  };
  const bool names_one = std::any_of(next.as_array()->begin(), next.as_array()->end(), is_named);
  for (toml::node& entry : *next.as_array())
    if (!names_one || is_named(entry)) descend(*entry.as_table(), parts.subspan(names_one ? 2 : 1), change);
}

using Setting = std::pair<std::string, const toml::node*>;

void collect_settings(const toml::table& table, const std::string& prefix, std::vector<Setting>& into) {
  for (const auto& [key, value] : table) {
    const std::string path = prefix + std::string(key.str());
    // Braces below the top give a setting whole, as in endpoint.congestion = {preset = "paper"}.
    const toml::table* nested = value.as_table();
    if (nested != nullptr && (!nested->is_inline() || path.find('.') == std::string::npos))
      collect_settings(*nested, path + '.', into);
    else
      into.emplace_back(path, &value);
  }
}

}  // namespace

Override Override::typed(std::string_view key, std::string_view value, std::string origin) {
  if (value.size() > max_typed_bytes)
    throw std::invalid_argument(fmt::format("{:.60}: the value is longer than {} bytes", origin, max_typed_bytes));
  const bool is_toml = value.starts_with('[') || value.starts_with('{') || value.starts_with('"');
  return {std::string(trim(key)), is_toml ? std::string(value) : toml_text(toml::value(std::string(value))),
          std::string(value), std::move(origin)};
}

Override Override::of(std::string key, const toml::node& value, const std::string& file) {
  return {std::move(key), toml_text(value), value.is_string() ? value.as_string()->get() : toml_text(value),
          settings::origin_of(value.source(), file)};
}

void Override::apply_to(toml::table& document) const {
  const std::vector<std::string_view> parts = split(key, '.');
  if (parts.size() > max_key_parts || std::ranges::any_of(parts, &std::string_view::empty))
    throw std::invalid_argument(fmt::format("{}: \"{}\" is not a key; write it like fabric.rate", origin, key));
  descend(document, parts, *this);
}

std::vector<Override> overrides_in(const std::vector<std::string>& settings) {
  std::vector<Override> overrides;
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.find('=');
    const std::string origin = fmt::format("--set {}", setting);
    if (equals == std::string_view::npos) throw std::invalid_argument(origin + ": write it like duration=10ms");
    overrides.push_back(Override::typed(setting.substr(0, equals), trim(setting.substr(equals + 1)), origin));
  }
  return overrides;
}

void for_each_setting(const toml::table& table,
                      const std::function<void(const std::string&, const toml::node&)>& visit) {
  std::vector<Setting> settings;
  collect_settings(table, "", settings);
  std::ranges::sort(settings, {}, [](const Setting& setting) {
    return std::pair(setting.second->source().begin.line, setting.first);
  });
  for (const auto& [key, value] : settings) visit(key, *value);
}

}  // namespace uroce::scenario
