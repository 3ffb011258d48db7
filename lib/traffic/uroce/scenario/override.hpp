#pragma once

#include <functional>

#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// A value that takes the place of the file's own. Errors are std::invalid_argument.
struct Override {
  /// From "KEY" and "VALUE" as typed on a command line, where text needs no quotes.
  static Override typed(std::string_view key, std::string_view value, std::string origin);
  static Override of(std::string key, const toml::node& value, const std::string& file);

  /// Where the key passes through a list of tables, its next part may name one of them. Otherwise it means them all.
  void apply_to(toml::table& document) const;

  /// "flow.bulk.size".
  std::string key;
  /// As TOML, and as it is shown.
  std::string value;
  std::string shown;
  /// What an error in it starts with.
  std::string origin;
};

/// From each "KEY=VALUE" of --set.
std::vector<Override> overrides_in(const std::vector<std::string>& settings);
/// Calls `visit(key, value)` for each value of a `[[variant]]` or `[sweep]`, in the order of the file.
void for_each_setting(const toml::table& table,
                      const std::function<void(const std::string&, const toml::node&)>& visit);

}  // namespace uroce::scenario
