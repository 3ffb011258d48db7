#pragma once

#include <functional>

#include "table_reader.hpp"

// Settings that may be written as a table or as one list, as in "3,xoff=1MiB". Errors are std::invalid_argument.
namespace uroce::settings {

/// Keys are applied in the order of their list, so that a preset comes before what changes it.
struct Key {
  std::string_view name;
  std::function<void(std::string_view text)> set;
};
using KeyList = std::vector<Key>;

template <typename Field, typename Parser>
Key key_for(std::string_view name, Field& field, Parser parse) {
  return {name, [&field, parse](std::string_view text) { field = static_cast<Field>(parse(text)); }};
}

TableReader::Keys names_of(const KeyList& keys);
/// `key_of_word` says which key an item without "=" is for. A key's values are joined by commas.
void apply_list(std::string_view text, const KeyList& keys, std::string_view (*key_of_word)(std::string_view));
/// Lets `table` report where a value that `apply` refuses stands.
void apply_value(const TableReader& table, std::string_view name, const std::function<void(std::string_view)>& apply);

}  // namespace uroce::settings
