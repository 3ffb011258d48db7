#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <uroce/base/time.hpp>

namespace uroce {

/// Harm to one packet of a QP: a request, or for a READ a response.
struct AimedFault {
  enum class Action : std::uint8_t { drop, mark, corrupt, delay, duplicate };
  static constexpr std::array<std::string_view, 5> action_names{"drop", "mark", "corrupt", "delay", "duplicate"};
  static constexpr std::uint32_t max_packet = 1 << 22;

  Action action = Action::drop;
  /// Both count from 1.
  std::uint32_t packet = 1;
  std::uint32_t transmission = 1;
  Duration delay{};
};

/// What the packet's receiver and sender did about it, as seen where the fault was made. Times count from `at`.
struct FaultOutcome {
  enum class Request : std::uint8_t { sequence_nak, rnr_nak, selective_ack, read_request };
  static constexpr std::array<std::string_view, 4> request_names{"sequence NAK", "RNR NAK", "selective ACK",
                                                                 "READ request"};

  /// Nothing if the packet never came.
  std::optional<Time> at{};
  std::uint32_t psn = 0;
  /// The receiver asked for it again.
  std::optional<Duration> asked_after{};
  Request asked_by = Request::sequence_nak;
  /// The sender sent it again, among so many that it had sent before.
  std::optional<Duration> resent_after{};
  std::uint32_t resent_packets = 0;
  std::optional<Duration> acknowledged_after{};
  /// For a mark: the first CNP, and the sender's bits per second over the packets before it and after it.
  std::optional<Duration> cnp_after{};
  std::optional<double> rate_before{};
  std::optional<double> rate_after{};
};

}  // namespace uroce
