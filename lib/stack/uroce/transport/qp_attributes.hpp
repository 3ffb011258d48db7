#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <uroce/base/text.hpp>
#include <uroce/congestion/rate_control.hpp>
#include <uroce/memory/access.hpp>
#include <uroce/wire/opcode.hpp>
#include <uroce/wire/path.hpp>
#include <uroce/wire/psn.hpp>

namespace uroce {

/// The top three bits are the base of that transport's opcodes. An XRC connection carries requests one way, from an
/// initiator to a target. MRC has only WRITEs, whose packets take many paths and are placed in any order.
enum class QpType : std::uint8_t {
  rc = 0x00,
  uc = 0x20,
  ud = 0x60,
  xrc_initiator = 0xA0,
  xrc_target = 0xA1,
  mrc = 0xC0
};
/// The values are verbs' own.
enum class QpState : std::uint8_t { reset, init, rtr, rts, sqd, sqe, error };

/// How an RC QP gets over a loss. Both ends must use the same, and only uroce knows `selective`. An MRC QP is always
/// selective, in MRC's own way.
enum class Recovery : std::uint8_t { go_back_n, selective };

std::string_view name_of(Recovery recovery);
std::string_view name_of(QpType type);
std::string_view name_of(QpState state);
constexpr wire::Service service_of(QpType type) { return wire::service_of(static_cast<std::uint8_t>(type)); }
constexpr bool is_xrc(QpType type) { return type == QpType::xrc_initiator || type == QpType::xrc_target; }
/// RC, XRC or MRC, in the one comparison that the data path can afford.
constexpr bool is_reliable(QpType type) { return static_cast<std::int8_t>(type) <= 0; }
/// The type of QP that one of this type connects to.
constexpr QpType peer_type_of(QpType type) {
  if (!is_xrc(type)) return type;
  return type == QpType::xrc_target ? QpType::xrc_initiator : QpType::xrc_target;
}

namespace limits {
inline constexpr std::uint32_t max_queue_depth = 1 << 16;
inline constexpr std::uint32_t max_cq_depth = 1 << 22;
inline constexpr std::uint32_t max_sges = 32;
inline constexpr std::uint32_t max_inline_bytes = 1024;
inline constexpr std::uint32_t max_rd_atomic = 128;
inline constexpr std::uint32_t max_qps = 1 << 18;
}  // namespace limits

/// Fixed when a QP is created.
struct QpCapacity {
  std::uint32_t send_depth = 128;
  std::uint32_t receive_depth = 128;
  std::uint32_t send_sges = 1;
  std::uint32_t receive_sges = 1;
  std::uint32_t inline_bytes = 0;
};

inline constexpr std::uint8_t infinite_rnr_retry = 7;

struct QpAttributes {
  QpState state = QpState::reset;
  /// What the peer may do through this QP, given a key.
  Access access = Access::none;
  std::uint32_t qkey = 0;
  std::uint32_t path_mtu = 1024;
  std::uint32_t dest_qp = 0;
  Psn receive_psn{};
  Psn send_psn{};
  /// The first is rounded up to a power of two, and the second down, to suit a ConnectX at the other end.
  std::uint8_t max_dest_rd_atomic = 0;
  std::uint8_t max_rd_atomic = 0;
  /// A code: see `wire::rnr_delay`.
  std::uint8_t min_rnr_timer = 0;
  /// 4.096 µs × 2^timeout; 0 waits for ever.
  std::uint8_t timeout = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry = 0;
  /// For a second after a loss, also resend after a few round trips of silence, without spending `retry_count`.
  bool adaptive_retransmit = false;
  Recovery recovery = Recovery::go_back_n;
  /// Bits per second of frames, acknowledgements apart; 0 is no limit.
  double rate_limit = 0;
  Path path{};
};

/// What `modify` changes. Each transition needs the fields that verbs requires of it, and refuses those that it
/// forbids. An XRC QP may be given all that an RC QP is, except `recovery`, and ignores what is for the other end.
struct QpChange {
  std::optional<QpState> state{};
  std::optional<Access> access{};
  std::optional<std::uint32_t> qkey{};
  std::optional<Path> path{};
  std::optional<std::uint32_t> path_mtu{};
  std::optional<std::uint32_t> dest_qp{};
  std::optional<Psn> receive_psn{};
  std::optional<std::uint8_t> max_dest_rd_atomic{};
  std::optional<std::uint8_t> min_rnr_timer{};
  std::optional<Psn> send_psn{};
  std::optional<std::uint8_t> timeout{};
  std::optional<std::uint8_t> retry_count{};
  std::optional<std::uint8_t> rnr_retry{};
  std::optional<std::uint8_t> max_rd_atomic{};
  std::optional<bool> adaptive_retransmit{};
  std::optional<double> rate_limit{};
  // These two go with the step to RTR.
  std::optional<Recovery> recovery{};
  /// Instead of the engine's.
  std::shared_ptr<const CongestionSettings> congestion{};
};

namespace transport {
/// The attributes after `change`. Throws std::invalid_argument for a transition or value that is not allowed.
QpAttributes apply(QpType type, QpAttributes attributes, const QpChange& asked);
}  // namespace transport

}  // namespace uroce
