#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace uroce::dpdk {

/// A link as `--link` names it.
struct LinkSpec {
  enum class Kind : std::uint8_t { memif, iface, vdev, pci };

  Kind kind = Kind::memif;
  /// The memif link's name, the kernel interface's name, DPDK's device arguments, or a PCI address.
  std::string name = "default";

  /// "memif", "memif:NAME", "iface:NAME", "pci:BDF" or "vdev:ARGS". Throws std::invalid_argument.
  static LinkSpec parse(std::string_view text);
  /// Throws std::invalid_argument unless `name` suits `kind`.
  void validate() const;
  std::string to_string() const;
};

}  // namespace uroce::dpdk
