#pragma once

#include <string>
#include <vector>

#include <uroce/bench/plan.hpp>
#include <uroce/bench/tally.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::bench {

/// What client and server tell each other, as JSON in SENDs on an RC connection of their own.
struct BenchMessage {
  static constexpr std::size_t max_bytes = 48 << 10;

  enum class Kind : std::uint8_t {
    unknown,
    /// Client: `plan`, and for UC and UD its `memory` and `qps`.
    plan,
    /// Server: the `port` for RC connections, or its `memory` and `qps`.
    ready,
    /// Each end, once its QPs are connected; the client first.
    start,
    /// Either end: a round has been sent. The answer says that it has been checked.
    round_sent,
    round_checked,
    /// Each end's `tally`, once it has stopped sending; the client first.
    finish,
    /// Either end: `text`.
    failure,
  };

  Kind kind = Kind::unknown;
  BenchPlan plan = BenchPlan();  // with braces, GCC 12 sees an uninitialised member
  RemoteAddress memory{};
  std::vector<std::uint32_t> qps{};
  std::uint16_t port = 0;
  Tally tally{};
  /// With `finish`: the server should stop now, even short of the plan's count.
  bool interrupted = false;
  std::string text{};

  std::string encode() const;
  /// Unknown keys are ignored and missing ones keep their defaults. Throws std::runtime_error.
  static BenchMessage decode(Bytes bytes);
};

}  // namespace uroce::bench
