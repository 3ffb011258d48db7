#pragma once

#include <cstdint>
#include <utility>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/crc_form.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::wire {

/// What lies between the Ethernet header and the BTH.
enum class Encapsulation : std::uint8_t { ipv4, ipv6, grh };

constexpr std::size_t bth_offset(Encapsulation encapsulation) {
  if (encapsulation == Encapsulation::ipv4) return ipv4_bytes + udp_bytes;
  return encapsulation == Encapsulation::ipv6 ? ipv6_bytes + udp_bytes : ipv6_bytes;
}

inline constexpr std::size_t icrc_bytes = 4;

extern const std::array<IcrcMask, 3> icrc_masks;
inline const IcrcMask& icrc_mask_for(Encapsulation encapsulation) {
  return icrc_masks[static_cast<std::size_t>(encapsulation)];
}

/// The ICRC of `covered`, which runs from the IP header or GRH through the pad and holds at least a whole BTH.
inline std::uint32_t compute_icrc(Bytes covered, Encapsulation encapsulation) {
  return chosen_crc_form.compute(covered, icrc_mask_for(encapsulation));
}
/// The same, for bytes whose variant fields are all ones already.
std::uint32_t icrc_of_masked(Bytes covered);
/// The ICRC of what gave `so_far`, followed by `more`.
std::uint32_t extend_icrc(std::uint32_t so_far, Bytes more);

inline std::uint32_t load_icrc(const std::uint8_t* from) { return le32toh(load<std::uint32_t>(from)); }
inline void store_icrc(std::uint8_t* to, std::uint32_t icrc) { store<std::uint32_t>(to, htole32(icrc)); }
/// For people: its bytes in the order in which they are sent, as Wireshark prints it. The same call turns it back.
constexpr std::uint32_t icrc_as_shown(std::uint32_t icrc) { return __builtin_bswap32(icrc); }

/// The ICRCs of a burst's short frames, left until all are built. A vector cannot be read from fields that were stored
/// a moment ago until those are in the cache, and by then they are.
class PendingIcrcs {
 public:
  static constexpr std::size_t capacity = 32;

  /// Its place is at `end`.
  void add(const std::uint8_t* start, std::uint8_t* end, const IcrcMask& mask) {
    list_[count_++] = {start, end, &mask};
  }
  void store_all() {
    const auto compute = chosen_crc_form.compute;
    for (const Pending& each : std::span(list_).first(std::exchange(count_, 0)))
      store_icrc(each.end, compute({each.start, each.end}, *each.mask));
  }

 private:
  struct Pending {
    const std::uint8_t* start;
    std::uint8_t* end;
    const IcrcMask* mask;
  };

  std::size_t count_ = 0;
  std::array<Pending, capacity> list_{};
};

}  // namespace uroce::wire
