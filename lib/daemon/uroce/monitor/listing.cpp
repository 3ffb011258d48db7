#include "listing.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>

#include "daemon_client.hpp"

namespace uroce::monitor {

Json parse_listing(std::string_view text) try {
  // Copied value by value, because printing a peer's own nesting could overflow the stack.
  const nlohmann::json given = nlohmann::json::parse(text);
  const auto number = [](const nlohmann::json& in, const char* key) { return in.at(key).get<std::uint64_t>(); };
  Json listing{{"ok", true}, {"regions", Json::array()}, {"namespaces", Json::array()}};
  for (const nlohmann::json& region : given.at("regions"))
    listing["regions"].push_back({{"name", region.at("name").get<std::string>()},
                                  {"size", number(region, "size")},
                                  {"length", number(region, "length")},
                                  {"unfinished", region.at("unfinished").get<bool>()},
                                  {"access", region.at("access").get<std::vector<std::string>>()}});
  for (const nlohmann::json& space : given.at("namespaces"))
    listing["namespaces"].push_back({{"nqn", space.at("nqn").get<std::string>()},
                                     {"id", number(space, "id")},
                                     {"size", number(space, "size")},
                                     {"block_size", number(space, "block_size")},
                                     {"read_only", space.at("read_only").get<bool>()},
                                     {"needs_host_nqn", space.at("needs_host_nqn").get<bool>()}});
  return listing;
} catch (const nlohmann::json::exception&) {
  throw std::runtime_error("the peer's list cannot be read; check that it is uroced's [listener]");
}

std::vector<std::string> listing_lines(const Json& listing) {
  std::vector<std::string> lines;
  constexpr const char* region_layout = "{:<24} {:>10} {:>12}  {}";
  if (!listing.at("regions").empty()) lines.push_back(fmt::format(region_layout, "Region", "size", "length", "access"));
  for (const Json& region : listing.at("regions"))
    lines.push_back(
        fmt::format(region_layout, text_at(region, "name"), format_size(number_at(region, "size")),
                    region.at("unfinished") == true ? "unfinished" : format_size(number_at(region, "length")),
                    joined(region.at("access").get<std::vector<std::string>>())));
  if (listing.at("namespaces").empty()) return lines;
  if (!lines.empty()) lines.emplace_back();
  constexpr const char* layout = "{:<40} {:>9} {:>10}  {}{}";
  lines.push_back(fmt::format(layout, "NVMe subsystem", "namespace", "size", "access", ""));
  for (const Json& space : listing.at("namespaces"))
    lines.push_back(fmt::format(layout, text_at(space, "nqn"), number_at(space, "id"),
                                format_size(number_at(space, "size")),
                                space.at("read_only") == true ? "read" : "read, write",
                                space.at("needs_host_nqn") == true ? ", for the hosts that it lists" : ""));
  return lines;
}

}  // namespace uroce::monitor
