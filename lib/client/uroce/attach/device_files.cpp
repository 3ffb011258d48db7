#include "device_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <uroce/base/text.hpp>

#include "host_addresses.hpp"
#include "port_rate.hpp"

namespace uroce::attach {
namespace {

/// In place and with one write, so that a reader that keeps the file open sees the change, and never an empty file.
void write_line(const std::filesystem::path& path, std::string_view line) {
  const auto open_file = [&] { return FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644)); };
  FileDescriptor file = open_file();
  if (!file && std::filesystem::create_directories(path.parent_path())) file = open_file();
  const std::string text = fmt::format("{}\n", line);
  std::string earlier(text.size() + 1, '\0');
  earlier.resize(std::max<ssize_t>(read(file.get(), earlier.data(), earlier.size()), 0));
  if (earlier == text) return;
  if (pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text) ||
      (earlier.size() > text.size() && ftruncate(file.get(), std::ssize(text)) != 0))
    throw_errno("cannot write " + printable(path.native()));
}

std::filesystem::path port_folder(const std::filesystem::path& root, PortIndex port) {
  return root / device_folder(port).substr(1) / "ports/1";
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
  const std::filesystem::path device = root / device_folder(port.index).substr(1);
  std::array<std::uint8_t, 8> guid{};
  store_be64(guid.data(), port.guid);
  write_line(device / "node_type", "1: CA");
  write_line(device / "node_desc", device_name(port.index));
  write_line(device / "node_guid", in_groups(guid));
  write_line(device / "sys_image_guid", in_groups(guid));
  write_line(device / "fw_ver", UROCE_VERSION);
  write_line(device / "hw_rev", fmt::format("{:x}", hardware_version));
  write_line(device / "hca_type", "uroce");
  write_line(device / "board_id", "uroce");
  write_line(device / "device/vendor", fmt::format("{:#06x}", vendor_id));
  write_line(device / "device/device", fmt::format("{:#06x}", part_id));
  write_line(device / "device/numa_node", "-1");
  std::filesystem::create_directories(device / "device/infiniband_verbs" / verbs_file_name(port.index));

  for (const auto& [name, line] : {std::pair{"link_layer", "Ethernet"},
                                   {"cap_mask", "0x04010000"},
                                   {"lid", "0x0"},
                                   {"lid_mask_count", "0"},
                                   {"sm_lid", "0x0"},
                                   {"sm_sl", "0"},
                                   {"pkeys/0", "0xffff"}})
    write_line(port_folder(root, port.index) / name, line);
  // Scripts expect these. They count what befalls a cable or a switch, and the device has neither.
  for (const char* name :
       {"symbol_error", "link_downed", "link_error_recovery", "local_link_integrity_errors", "VL15_dropped",
        "excessive_buffer_overrun_errors", "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors",
        "port_xmit_constraint_errors", "port_xmit_discards", "port_xmit_wait"})
    write_line(port_folder(root, port.index) / "counters" / name, "0");

  write_line(root / verbs_file_folder(port.index).substr(1) / "ibdev", device_name(port.index));
  std::filesystem::create_directories(root / "dev/infiniband");
  std::filesystem::create_symlink("/dev/null", root / "dev/infiniband" / verbs_file_name(port.index));
  if (port.index == 0) std::filesystem::create_symlink("/dev/null", root / "dev/infiniband/rdma_cm");
}

void write_link_files(const std::filesystem::path& root, PortIndex port, const LinkState& link) {
  const PortRate rate = PortRate::of(link.megabits_per_second);
  write_line(port_folder(root, port) / "state", link.is_up ? "4: ACTIVE" : "1: DOWN");
  write_line(port_folder(root, port) / "phys_state", link.is_up ? "5: LinkUp" : "3: Disabled");
  write_line(port_folder(root, port) / "rate",
             fmt::format("{:g} Gb/sec ({}X {})", rate.megabits_per_second / 1000.0, rate.lanes, rate.speed_name));
}

void write_gid_files(const std::filesystem::path& root, PortIndex port, const AddressList& table) {
  const std::filesystem::path files = port_folder(root, port);
  for (std::size_t slot = 0; slot <= AddressList::capacity; ++slot) {
    const std::optional<IpAddress> address = table.at(slot);
    const std::string name = std::to_string(slot);
    write_line(files / "gids" / name, in_groups(address.value_or(IpAddress{}).bytes));
    if (address) {
      write_line(files / "gid_attrs/types" / name, "RoCE v2");
      write_line(files / "gid_attrs/ndevs" / name, interface_with(*address));
    } else {
      for (const char* folder : {"gid_attrs/types", "gid_attrs/ndevs"}) std::filesystem::remove(files / folder / name);
    }
  }

  const std::vector<IpAddress> addresses = table.all();
  const std::filesystem::path interfaces = root / device_folder(port).substr(1) / "device/net";
  const std::filesystem::path first = interfaces / interface_with(addresses.empty() ? IpAddress{} : addresses.front());
  std::filesystem::create_directories(first);
  for (const auto& entry : std::filesystem::directory_iterator(interfaces))
    if (entry.path() != first) std::filesystem::remove(entry);
}

void write_counter_files(const std::filesystem::path& root, PortIndex port, const Counters& counters) {
  const auto write_count = [&](const char* folder, std::string_view name, std::uint64_t count) {
    write_line(port_folder(root, port) / folder / name, std::to_string(count));
  };
  // InfiniBand counts data in units of four bytes.
  write_count("counters", "port_xmit_data", counters.tx_bytes / 4);
  write_count("counters", "port_rcv_data", counters.rx_bytes / 4);
  write_count("counters", "port_xmit_packets", counters.tx_packets);
  write_count("counters", "port_rcv_packets", counters.rx_packets);
  write_count("counters", "port_rcv_constraint_errors", counters.dropped(Drop::wrong_pkey));
  std::uint64_t damaged = 0;
  for (const Drop reason : {Drop::truncated, Drop::bad_ip_header, Drop::bad_ip_checksum, Drop::bad_udp_length,
                            Drop::bad_version, Drop::bad_length, Drop::bad_icrc})
    damaged += counters.dropped(reason);
  write_count("counters", "port_rcv_errors", damaged);
  counters.for_each(
      [&](std::string_view name, std::string_view, std::uint64_t count) { write_count("hw_counters", name, count); });
}

}  // namespace uroce::attach
