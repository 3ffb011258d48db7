#pragma once

#include <filesystem>
#include <functional>

#include <uroce/fabric/topology.hpp>

namespace uroce::fabric {

/// What `uroce switch` runs.
struct SwitchFile {
  static constexpr std::size_t max_ports = 32;

  /// `spell_link` returns the one spelling of a link, or throws. Errors are std::invalid_argument, with the line.
  static SwitchFile read(const std::filesystem::path& file,
                         const std::function<std::string(std::string_view)>& spell_link);

  Topology topology;
  /// By host.
  std::vector<std::string> links{};
  std::uint64_t seed = 1;
};

}  // namespace uroce::fabric
