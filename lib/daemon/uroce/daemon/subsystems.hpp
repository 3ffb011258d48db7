#pragma once

#include <uroce/daemon/namespace_file.hpp>

namespace uroce::daemon {

struct CatalogSetup {
  const nvme::Catalog& running;
  /// Each port's.
  std::vector<std::vector<IpAddress>> addresses;
  std::size_t lcores;
  Allocator& allocator;
  FileChanges& changes;
};

/// A namespace that is running keeps its data, its ID and its UUID. Errors name the configuration's line.
std::shared_ptr<const nvme::Catalog> open_subsystems(const std::vector<SubsystemConfig>& configs,
                                                     const CatalogSetup& setup);
/// Once the start or reload is certain: has each file remember its ID, and its size.
void commit_subsystems(const std::vector<SubsystemConfig>& configs, const nvme::Catalog& catalog);

/// Calls `visit(subsystem, space, file)`, with a null file for a namespace in memory.
void for_each_namespace(const nvme::Catalog& catalog, const auto& visit) {
  for (const nvme::Subsystem& subsystem : catalog.subsystems)
    for (const auto& space : subsystem.namespaces) visit(subsystem, *space, NamespaceFile::of(*space));
}

}  // namespace uroce::daemon
