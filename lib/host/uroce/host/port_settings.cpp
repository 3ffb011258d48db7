#include "port_settings.hpp"

#include <fmt/format.h>

#include <uroce/options/endpoint_settings.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce {
namespace {

std::string parse_capture_name(std::string_view text) {
  if (text.empty() || text == "-")
    throw std::invalid_argument("give a file's name; standard output carries the results");
  return std::string(text);
}

}  // namespace

std::string port_setting_text(std::string_view key, const std::vector<std::string>& values) {
  const bool is_list = key == "address" || key == "gateway" || key == "allow" || key == "lcores" || key == "eal";
  return is_list ? fmt::to_string(fmt::join(values, key == "eal" ? " " : ",")) : values.back();
}

HostOptions read_port(const settings::TableReader& table) {
  HostOptions port{.link = table.get("link", LinkSpec::parse).value_or(LinkSpec{}),
                   .addresses = table.comma_list("address", parse_port_address),
                   .gateways = table.comma_list("gateway", IpAddress::parse),
                   .vlan = {static_cast<std::uint16_t>(table.get("vlan", settings::integer(0, 4094)).value_or(0)),
                            static_cast<std::uint8_t>(table.get("priority", settings::integer(0, 7)).value_or(0))},
                   .busy_poll = table.flag("busy_poll"),
                   .capture_path = table.get("capture", parse_capture_name).value_or(""),
                   .impairment = table.get_joined("impair", Impairment::parse),
                   .allow = table.comma_list("allow", Subnet::parse)};
  for (const std::vector<unsigned>& range : table.comma_list("lcores", settings::parse_cpu_range))
    port.cpus.insert(port.cpus.end(), range.begin(), range.end());
  port.eal_arguments = table.has_list("eal") ? table.list("eal", settings::plain_text)
                                             : table.get("eal", settings::words_in).value_or(port.eal_arguments);
  settings::read_endpoint(table, port.engine);
  if (const auto window = table.get("window", settings::size(4096, 1 << 30))) {
    port.engine.qp_window_bytes = *window;
    port.engine.link_window_bytes = 2 * *window;
    port.engine.has_fixed_windows = true;
  }
  return port;
}

}  // namespace uroce
