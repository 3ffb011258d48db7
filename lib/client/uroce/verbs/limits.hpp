#pragma once

#include <uroce/attach/protocol.hpp>

// What the device reports, and enforces, beyond `uroce::limits`.
namespace uroce::verbs {

/// From the locally administered range, so that no program takes the device for a vendor's own. Its last bytes are
/// "ur".
inline constexpr std::uint32_t vendor_id = 0x027572;
inline constexpr std::uint32_t port_kilobits_per_second = 100'000'000;

inline constexpr std::uint8_t only_port = 1;
inline constexpr std::uint32_t gid_table_size = attach::AddressList::capacity + 1;

inline constexpr std::uint32_t max_work_requests = 1 << 15;
inline constexpr std::uint32_t max_cq_entries = (1 << 20) - 1;
/// Each of domains, CQs, SRQs and address handles.
inline constexpr std::uint32_t max_objects = 1 << 16;
/// Each of regions and windows.
inline constexpr std::uint32_t max_keyed_objects = memory::KeyTable::max_keys / 2;
inline constexpr std::uint32_t max_device_memory = 128 << 10;
/// Pairs of a QP and a multicast group.
inline constexpr std::uint32_t max_memberships = 1 << 12;

}  // namespace uroce::verbs
