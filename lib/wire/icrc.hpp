#pragma once

#include <cstdint>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::wire {

/// What lies between the Ethernet header and the BTH.
enum class Encapsulation : std::uint8_t { ipv4, ipv6, grh };

constexpr std::size_t bth_offset(Encapsulation encapsulation) {
  if (encapsulation == Encapsulation::ipv4) return ipv4_bytes + udp_bytes;
  return encapsulation == Encapsulation::ipv6 ? ipv6_bytes + udp_bytes : ipv6_bytes;
}

inline constexpr std::size_t icrc_bytes = 4;

/// The ICRC of `covered`, which runs from the IP header or GRH through the pad and holds at least a whole BTH.
std::uint32_t compute_icrc(Bytes covered, Encapsulation encapsulation);
/// The same, for bytes whose variant fields are all ones already.
std::uint32_t icrc_of_masked(Bytes covered);
/// The ICRC of what gave `so_far`, followed by `more`.
std::uint32_t extend_icrc(std::uint32_t so_far, Bytes more);

inline std::uint32_t load_icrc(const std::uint8_t* from) { return le32toh(load<std::uint32_t>(from)); }
inline void store_icrc(std::uint8_t* to, std::uint32_t icrc) { store<std::uint32_t>(to, htole32(icrc)); }

}  // namespace uroce::wire
