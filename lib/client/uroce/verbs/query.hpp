#pragma once

#include <uroce/attach/port_rate.hpp>

#include "session.hpp"

namespace uroce::verbs {

void add_query_calls(Context& context);

inline ibv_mtu verbs_mtu_of(std::uint32_t bytes) { return static_cast<ibv_mtu>(std::countr_zero(bytes) - 7); }
inline std::uint32_t active_mtu(const Session& session) { return wire::largest_path_mtu(session.port().mtu); }
inline attach::PortRate port_rate(const Session& session) {
  return attach::PortRate::of(session.port().link.megabits_per_second);
}

inline ibv_gid gid_of(const IpAddress& address) { return load<ibv_gid>(address.bytes.data()); }
inline IpAddress address_of(const ibv_gid& gid) { return IpAddress::load_v6(gid.raw); }

}  // namespace uroce::verbs
