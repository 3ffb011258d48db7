#include "link_spec.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/mlx5/pci_device.hpp>

namespace uroce {
namespace {

constexpr std::array<std::string_view, 7> kind_names{"memif", "iface", "vdev", "pci", "shm", "udp", "sim"};
constexpr std::size_t max_memif_name = 48;

bool is_memif_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= max_memif_name && name.front() != '.' && std::ranges::all_of(name, allowed);
}

/// The kernel's rule, less the characters that would split DPDK's device arguments.
bool is_interface_name(std::string_view name) {
  return !name.empty() && name.size() < IFNAMSIZ && name.find_first_of(" /:,=[]") == std::string_view::npos;
}

bool is_pci_address(std::string_view name) try {
  return !mlx5::parse_pci_address(name).empty();
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace

LinkSpec LinkSpec::parse(std::string_view text) {
  text = trim(text);
  const std::size_t colon = text.find(':');
  const auto* const found = std::ranges::find(kind_names, to_lower(text.substr(0, colon)));
  if (found == kind_names.end())
    throw std::invalid_argument(fmt::format(
        R"(unknown link "{}"; use memif[:NAME], shm[:NAME], udp[:NAME], iface:NAME, pci:BDF, sim:PATH or vdev:ARGS)",
        printable(text)));

  LinkSpec spec{.kind = static_cast<Kind>(found - kind_names.begin())};
  if (colon != std::string_view::npos)
    spec.name = text.substr(colon + 1);
  else if (!spec.is_memory())
    spec.name.clear();
  spec.validate();
  return spec;
}

void LinkSpec::validate() const {
  const auto require = [this](bool valid, std::string_view advice) {
    if (!valid) throw std::invalid_argument(fmt::format(R"(bad link "{}": {})", printable(to_string()), advice));
  };
  require(printable(name) == name, "it holds a control character");
  switch (kind) {
    case Kind::memif:
    case Kind::shm:
      require(is_memif_name(name),
              fmt::format("name it with 1 to {} letters, digits, '-', '_' or '.', and no '.' first, as in "
                          "{}:test-1",
                          max_memif_name, kind_names.at(static_cast<std::size_t>(kind))));
      break;
    case Kind::iface:
      require(is_interface_name(name), "name a network interface that `ip link` lists, as in iface:veth0");
      break;
    case Kind::udp:
      require(name.empty() || is_interface_name(name),
              "give udp for all interfaces, or name one that `ip link` lists, as in udp:eth1");
      break;
    case Kind::pci:
      require(is_pci_address(name), "give an address that `lspci -D` lists, as in pci:0000:03:00.0");
      break;
    case Kind::sim:
      require(!name.empty(), "name the simulator's socket, as in sim:roce.sock");
      break;
    case Kind::vdev:
      require(!name.empty(), "name a DPDK device and its arguments, as in vdev:net_tap0,iface=tap0");
      break;
  }
}

std::string LinkSpec::to_string() const {
  if (is_udp() && name.empty()) return "udp";
  return fmt::format("{}:{}", kind_names.at(static_cast<std::size_t>(kind)), name);
}

}  // namespace uroce
