#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace uroce {

/// A link as `--link` names it.
struct LinkSpec {
  enum class Kind : std::uint8_t { memif, iface, vdev, pci, shm, udp, sim };

  Kind kind = Kind::memif;
  /// A memory link's name, the kernel interface's name, DPDK's device arguments, a PCI address, or a socket's path. A
  /// udp link may have none.
  std::string name = "default";

  /// "memif[:NAME]", "shm[:NAME]", "udp[:NAME]", "iface:NAME", "pci:BDF", "sim:PATH" or "vdev:ARGS". Throws
  /// std::invalid_argument.
  static LinkSpec parse(std::string_view text);
  /// Throws std::invalid_argument unless `name` suits `kind`.
  void validate() const;
  std::string to_string() const;
  /// It joins two processes of this host.
  bool is_memory() const { return kind == Kind::memif || kind == Kind::shm; }
  /// Its ends have the addresses of `memif_addresses`, unless they are given others.
  bool has_default_addresses() const { return is_memory() || kind == Kind::sim; }
  bool is_udp() const { return kind == Kind::udp; }
};

}  // namespace uroce
