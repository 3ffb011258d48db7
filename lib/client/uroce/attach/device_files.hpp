#pragma once

#include <uroce/attach/protocol.hpp>

// What the kernel would have in /sys and /dev for such a device. Programs and monitoring scripts look there.
namespace uroce::attach {

inline std::string device_name(PortIndex port) { return "uroce" + std::to_string(port); }
inline std::string device_folder(PortIndex port) { return "/sys/class/infiniband/" + device_name(port); }
inline std::string verbs_file_name(PortIndex port) { return "uverbs" + std::to_string(port); }
inline std::string verbs_file_folder(PortIndex port) { return "/sys/class/infiniband_verbs/" + verbs_file_name(port); }

/// From the locally administered range, so that no program takes the device for a vendor's own.
inline constexpr std::uint32_t vendor_id = 0x027572;
/// perftest chooses by this alone, so it is no vendor's part that perftest knows.
inline constexpr std::uint32_t part_id = 4791;
inline constexpr std::uint32_t hardware_version = 1;

// Each writes below `root`, and throws std::system_error if it cannot.
/// The files that never change.
void write_device_files(const std::filesystem::path& root, const Welcome& port);
void write_gid_files(const std::filesystem::path& root, PortIndex port, const AddressList& table);
void write_link_files(const std::filesystem::path& root, PortIndex port, const LinkState& link);
void write_counter_files(const std::filesystem::path& root, PortIndex port, const Counters& counters);

}  // namespace uroce::attach
