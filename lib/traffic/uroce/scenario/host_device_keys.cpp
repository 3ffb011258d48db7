#include <fmt/format.h>

#include "keys.hpp"

namespace uroce::scenario {

settings::TableReader::Keys port_keys(settings::TableReader::Keys others) {
  others.insert(others.end(), Port::keys.begin(), Port::keys.end());
  return others;
}

void read_port(const settings::TableReader& table, Port& port) {
  for (const std::string_view key : Port::keys)
    if (table.has(key))
      port.settings[std::string(key)] = {table.list(key, settings::plain_text),
                                         fmt::format("{}: \"{}\" in [[host]]", table.origin(key), key)};
}

void note_native_only_keys(const settings::TableReader& table, const settings::TableReader::Keys& keys, Port& port) {
  for (const std::string_view key : keys)
    if (port.needs_native_port.empty() && table.has(key))
      port.needs_native_port = fmt::format("{}: \"{}\"", table.origin(key), key);
}

}  // namespace uroce::scenario
