#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace uroce::attach {

/// An Ethernet rate as verbs shows it: some lanes of one of InfiniBand's speeds.
struct PortRate {
  /// A link that has no rate of its own shows 100 Gb/s, because programs need some rate.
  static PortRate of(std::uint32_t megabits_per_second) {
    static constexpr std::array<PortRate, 8> rates{{{2'500, 1, 1, "SDR", 2},
                                                    {10'000, 1, 4, "QDR", 3},
                                                    {25'000, 1, 32, "EDR", 15},
                                                    {40'000, 4, 4, "QDR", 7},
                                                    {50'000, 2, 32, "EDR", 20},
                                                    {100'000, 4, 32, "EDR", 16},
                                                    {200'000, 4, 64, "HDR", 17},
                                                    {400'000, 4, 128, "NDR", 21}}};
    const std::uint32_t wanted = megabits_per_second != 0 ? megabits_per_second : 100'000;
    return *std::ranges::lower_bound(rates.begin(), rates.end() - 1, wanted, {}, &PortRate::megabits_per_second);
  }

  std::uint32_t kilobits_per_second() const { return 1000 * megabits_per_second; }
  /// As `ibv_port_attr::active_width`.
  std::uint8_t width_code() const {
    if (lanes == 2) return 16;
    return lanes == 4 ? 2 : 1;
  }

  std::uint32_t megabits_per_second = 0;
  std::uint8_t lanes = 0;
  /// As `ibv_port_attr::active_speed`.
  std::uint8_t speed_code = 0;
  std::string_view speed_name{};
  /// As `ibv_rate`.
  std::uint8_t path_code = 0;
};

}  // namespace uroce::attach
