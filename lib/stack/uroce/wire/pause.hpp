#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include <uroce/base/time.hpp>
#include <uroce/wire/ethernet.hpp>

// Priority flow control (IEEE 802.1Qbb).
namespace uroce::wire {

inline constexpr std::size_t priority_count = 8;
inline constexpr MacAddress pause_destination{{0x01, 0x80, 0xC2, 0x00, 0x00, 0x01}};
inline constexpr std::uint16_t pfc_opcode = 0x0101;
/// The older pause of IEEE 802.3x, which uroce only recognises in captures.
inline constexpr std::uint16_t link_pause_opcode = 0x0001;
inline constexpr double quantum_bits = 512;
inline constexpr std::uint16_t longest_pause = 0xFFFF;

struct Pause {
  /// Bit n says that `quanta[n]` counts.
  std::uint8_t priorities = 0;
  /// 0 resumes.
  std::array<std::uint16_t, priority_count> quanta{};

  bool names(unsigned priority) const { return (priorities >> priority & 1) != 0; }
  void set(unsigned priority, std::uint16_t count) {
    priorities |= 1U << priority;
    quanta[priority] = count;
  }
};

constexpr Duration pause_duration(std::uint16_t quanta, double bits_per_second) {
  return from_seconds(quantum_bits * quanta / bits_per_second);
}

inline std::optional<Pause> parse_pause(const Ethernet& ethernet) {
  const Bytes body = ethernet.payload;
  if (ethernet.type != ether_type::mac_control || ethernet.destination != pause_destination ||
      body.size() < 4 + 2 * priority_count || load_be16(body.data()) != pfc_opcode)
    return std::nullopt;
  Pause pause{.priorities = body[3]};
  for (std::size_t priority = 0; priority < priority_count; ++priority)
    pause.quanta[priority] = load_be16(&body[4 + 2 * priority]);
  return pause;
}

/// Pause frames are never tagged.
inline std::array<std::uint8_t, min_frame_bytes> encode_pause(const MacAddress& source, const Pause& pause) {
  std::array<std::uint8_t, min_frame_bytes> frame{};
  std::uint8_t* body = &frame[write_ethernet(frame.data(), {pause_destination, source, {}, ether_type::mac_control})];
  store_be16(body, pfc_opcode);
  store_be16(body + 2, pause.priorities);
  for (std::size_t priority = 0; priority < priority_count; ++priority)
    store_be16(body + 4 + 2 * priority, pause.quanta[priority]);
  return frame;
}

/// As `Path::priority` chooses it: the VLAN priority if tagged, else DSCP / 8, else 0.
inline unsigned priority_of(const Ethernet& ethernet) {
  if (ethernet.vlan.tagged()) return ethernet.vlan.priority;
  if (ethernet.payload.size() < 2) return 0;
  if (ethernet.type == ether_type::ipv4) return ethernet.payload[1] >> 5;
  const bool has_class = ethernet.type == ether_type::ipv6 || ethernet.type == ether_type::roce_v1;
  return has_class ? (ethernet.payload[0] >> 1) & 7 : 0;
}

}  // namespace uroce::wire
