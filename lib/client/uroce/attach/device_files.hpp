#pragma once

#include <uroce/attach/protocol.hpp>

// What the kernel would have in /sys and /dev for such a device. Programs and monitoring scripts look there.
namespace uroce::attach {

inline constexpr std::string_view device_name = "uroce0";
inline constexpr std::string_view device_folder = "/sys/class/infiniband/uroce0";
inline constexpr std::string_view verbs_file_name = "uverbs0";
inline constexpr std::string_view verbs_file_folder = "/sys/class/infiniband_verbs/uverbs0";

/// From the locally administered range, so that no program takes the device for a vendor's own.
inline constexpr std::uint32_t vendor_id = 0x027572;
/// perftest chooses by this alone, so it is no vendor's part that perftest knows.
inline constexpr std::uint32_t part_id = 4791;
inline constexpr std::uint32_t hardware_version = 1;

// Each writes below `root`, and throws std::system_error if it cannot.
/// The files that never change.
void write_device_files(const std::filesystem::path& root, const Welcome& port);
void write_gid_files(const std::filesystem::path& root, const AddressList& table);
void write_counter_files(const std::filesystem::path& root, const Counters& counters);

}  // namespace uroce::attach
