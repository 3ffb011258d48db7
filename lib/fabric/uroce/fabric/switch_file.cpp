#include "switch_file.hpp"

#include <fmt/format.h>

#include <uroce/fabric/topology_reader.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::fabric {

SwitchFile SwitchFile::read(const std::filesystem::path& file,
                            const std::function<std::string(std::string_view)>& spell_link) {
  const toml::table table = settings::read_toml(file);
  const settings::TableReader top(table, file.native(), "the file", {"seed", "fabric", "port"});
  const std::vector<settings::TableReader> ports = top.tables("port", cable_keys({"link"}), max_ports);
  if (ports.size() < 2) top.fail("port", R"(a switch needs two or more; add a [[port]] with link = "shm:NAME")");
  SwitchFile result{.topology = read_topology(top, ports), .seed = top.get("seed", parse_integer).value_or(1)};
  for (const settings::TableReader& port : ports) {
    std::string link = port.require("link", spell_link, R"("shm:left")");
    if (std::ranges::count(result.links, link) != 0)
      port.fail("link", fmt::format("{} is on another port already; give each its own", link));
    result.links.push_back(std::move(link));
  }
  return result;
}

}  // namespace uroce::fabric
