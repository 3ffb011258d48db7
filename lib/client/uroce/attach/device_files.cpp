#include "device_files.hpp"

#include <fmt/format.h>

#include <fstream>

#include <uroce/base/text.hpp>

#include "host_addresses.hpp"

namespace uroce::attach {
namespace {

void write_line(const std::filesystem::path& path, std::string_view line) {
  std::filesystem::create_directories(path.parent_path());
  if (!(std::ofstream(path) << line << '\n' << std::flush)) throw_errno("cannot write " + printable(path.native()));
}

/// "fe80:0000:..."
std::string in_groups(Bytes bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2)
    text += fmt::format("{}{:04x}", at == 0 ? "" : ":", load_be16(&bytes[at]));
  return text;
}

}  // namespace

void write_device_files(const std::filesystem::path& root, const Welcome& port) {
  const std::filesystem::path device = root / device_folder.substr(1);
  const std::filesystem::path first_port = device / "ports/1";
  std::array<std::uint8_t, 8> guid{};
  store_be64(guid.data(), port.mac.eui64());
  write_line(device / "node_type", "1: CA");
  write_line(device / "node_guid", in_groups(guid));
  write_line(first_port / "state", "4: ACTIVE");
  write_line(first_port / "phys_state", "5: LinkUp");
  write_line(first_port / "link_layer", "Ethernet");
  write_line(first_port / "pkeys/0", "0xffff");

  for (int index = 0; const IpAddress& address : port.addresses.all()) {
    const std::string slot = std::to_string(index++);
    const std::string interface = interface_with(address);
    write_line(first_port / "gids" / slot, in_groups(address.bytes));
    write_line(first_port / "gid_attrs/types" / slot, "RoCE v2");
    write_line(first_port / "gid_attrs/ndevs" / slot, interface);
    if (index == 1) std::filesystem::create_directories(device / "device/net" / interface);
  }

  write_line(root / verbs_file_folder.substr(1) / "ibdev", device_name);
  std::filesystem::create_directories(root / "dev/infiniband");
  for (const std::string_view name : {verbs_file_name, std::string_view("rdma_cm")})
    std::filesystem::create_symlink("/dev/null", root / "dev/infiniband" / name);
}

}  // namespace uroce::attach
