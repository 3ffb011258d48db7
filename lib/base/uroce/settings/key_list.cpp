#include "key_list.hpp"

#include <fmt/format.h>

namespace uroce::settings {

TableReader::Keys names_of(const KeyList& keys) {
  TableReader::Keys names;
  for (const Key& key : keys) names.push_back(key.name);
  return names;
}

void apply_list(std::string_view text, const KeyList& keys, std::string_view (*key_of_word)(std::string_view)) {
  std::vector<std::vector<std::string_view>> values(keys.size());
  for (const std::string_view item : split(text, ',')) {
    const std::size_t equals = item.find('=');
    const std::string_view name = equals == std::string_view::npos ? key_of_word(item) : item.substr(0, equals);
    values[parse_choice(name, names_of(keys))].push_back(item.substr(equals + 1));
  }
  for (std::size_t index = 0; index < keys.size(); ++index) {
    try {
      if (!values[index].empty()) keys[index].set(fmt::format("{}", fmt::join(values[index], ",")));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", keys[index].name, error.what()));
    }
  }
}

void apply_value(const TableReader& table, std::string_view name, const std::function<void(std::string_view)>& apply) {
  table.get_joined(name, [&](std::string_view text) {
    apply(text);
    return true;
  });
}

}  // namespace uroce::settings
