#pragma once

#include <uroce/attach/device_files.hpp>

// What the device reports, and enforces, beyond `uroce::limits`.
namespace uroce::verbs {

using attach::vendor_id;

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
