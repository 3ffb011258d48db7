#include "listing.hpp"

#include <uroce/json/json.hpp>

#include "subsystems.hpp"

namespace uroce::daemon {

std::string listing_for(const IpAddress& peer, const Settings& settings) {
  Json listing{{"regions", Json::array()}, {"namespaces", Json::array()}};
  for (const auto& [name, region] : settings.regions)
    if (region.config.allow.contains(peer) && !region.broken())
      listing["regions"].push_back({{"name", name},
                                    {"size", region.bytes().size()},
                                    {"length", region.length()},
                                    {"unfinished", region.is_unfinished()},
                                    {"access", region.config.access_names()}});
  for_each_namespace(*settings.catalog,
                     [&](const nvme::Subsystem& subsystem, const nvme::Namespace& space, const auto&) {
                       if (subsystem.allows(peer))
                         listing["namespaces"].push_back({{"nqn", subsystem.nqn},
                                                          {"id", space.id},
                                                          {"size", space.size()},
                                                          {"block_size", space.block_size},
                                                          {"read_only", space.read_only},
                                                          {"needs_host_nqn", !subsystem.hosts.empty()}});
                     });
  return json_text(listing);
}

}  // namespace uroce::daemon
