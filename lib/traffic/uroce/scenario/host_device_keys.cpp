#include <fmt/format.h>

#include "keys.hpp"

namespace uroce::scenario {
namespace {

void read_port_keys(const settings::TableReader& table, std::string_view title, PortSettings& port) {
  for (const std::string_view key : HostDevice::keys)
    if (table.has(key))
      port[std::string(key)] = {table.list(key, settings::plain_text),
                                fmt::format("{}: \"{}\" in {}", table.origin(key), key, title)};
}

}  // namespace

settings::TableReader::Keys port_keys(settings::TableReader::Keys others) {
  others.insert(others.end(), HostDevice::keys.begin(), HostDevice::keys.end());
  return others;
}

void read_device(const settings::TableReader& table, HostDevice& device) {
  settings::TableReader::Keys keys = port_keys({});
  std::erase(keys, "verbs");
  const std::vector<settings::TableReader> ports = table.tables("port", keys, HostDevice::max_ports);
  for (const std::string_view key : HostDevice::keys)
    if (table.has(key) && (!ports.empty() || device.ports.size() > 1))
      table.fail(key, "this host has [[host.port]] tables; move it into one of them, or leave it out");
  read_port_keys(table, "[[host]]", device.ports.front());
  if (!ports.empty()) device.ports.clear();
  for (const settings::TableReader& port : ports) {
    port.require_key("link", "\"pci:0000:03:00.0\"");
    read_port_keys(port, "[[host.port]]", device.ports.emplace_back());
  }
}

void note_native_only_keys(const settings::TableReader& table, const settings::TableReader::Keys& keys,
                           HostDevice& device) {
  for (const std::string_view key : keys)
    if (device.needs_native_port.empty() && table.has(key))
      device.needs_native_port = fmt::format("{}: \"{}\"", table.origin(key), key);
}

}  // namespace uroce::scenario
