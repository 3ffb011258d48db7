#pragma once

#include <uroce/api/connect_options.hpp>
#include <uroce/conformance/check.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::conformance {

/// What may change each time that the device is reset: by the options, and then by its commands' `ready` lines.
struct DeviceState {
  static constexpr std::array<std::string_view, 8> keys{"peer-qp", "psn",       "rkey",       "remote-address",
                                                        "length",  "read-only", "write-only", "receives"};

  /// Throws std::invalid_argument.
  void set(std::string_view key, std::string_view value);
  /// "peer-qp=0x11 psn=5".
  void set_all(std::string_view assignments);

  std::optional<std::uint32_t> qp{};
  Psn psn{};
  std::uint64_t address = 0;
  std::optional<std::uint32_t> rkey{};
  std::optional<std::uint64_t> length{};
  std::optional<RemoteAddress> read_only{};
  std::optional<RemoteAddress> write_only{};
  /// How many receives it posts after a reset, if it then posts no more.
  std::optional<std::uint64_t> receives{};
};

struct DeviceSettings {
  IpAddress address{};
  std::optional<MacAddress> mac{};
  /// With one, the connection manager connects to it.
  std::optional<std::uint16_t> cm_port{};
  /// A daemon's region to ask for.
  std::string region{};
  std::uint32_t own_qp = 0x700;
  /// 0 is 1024, or what the connection manager agrees on.
  std::uint32_t mtu = 0;
  bool is_uc = false;
  Features supports{};
  DeviceState state{};

  std::string reset_command{};
  std::string start_command{};
  std::string memory_command{};

  /// How long the device may take to answer, on the link's clock.
  Duration wait{};
  /// The code of the ACK timeout that a requester gets in the checks of its timer.
  std::uint8_t ack_timeout = 14;
  /// How long a command may take, in real time.
  Duration command_timeout = std::chrono::seconds(60);
};

}  // namespace uroce::conformance
