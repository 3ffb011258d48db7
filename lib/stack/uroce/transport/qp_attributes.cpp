#include "qp_attributes.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <stdexcept>

namespace uroce {

std::string_view name_of(Recovery recovery) { return recovery == Recovery::selective ? "selective" : "go-back-n"; }

std::string_view name_of(QpType type) {
  if (type == QpType::rc) return "RC";
  if (type == QpType::mrc) return "MRC";
  if (is_xrc(type)) return type == QpType::xrc_target ? "XRC target" : "XRC";
  return type == QpType::uc ? "UC" : "UD";
}

std::string_view name_of(QpState state) {
  static constexpr std::array<std::string_view, 7> names{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return names[static_cast<std::size_t>(state)];
}

namespace transport {
namespace {

/// The transitions that take attributes, as bits.
enum Step : std::uint8_t {
  no_step = 0,
  to_init = 1 << 0,
  in_init = 1 << 1,
  to_rtr = 1 << 2,
  to_rts = 1 << 3,
  in_rts = 1 << 4,
  in_sqd = 1 << 5,
};

std::optional<Step> step_between(QpState from, QpState to) {
  using enum QpState;
  if (to == reset || (to == error && from != reset) || (from == rts && to == sqd)) return no_step;
  if (from == reset && to == init) return to_init;
  if (from == init && to == init) return in_init;
  if (from == init && to == rtr) return to_rtr;
  if (from == rtr && to == rts) return to_rts;
  if (to == rts && (from == rts || from == sqd || from == sqe)) return in_rts;
  if (from == sqd && to == sqd) return in_sqd;
  return std::nullopt;
}

/// Linux drops these silently too, so that one piece of code can set up RC and XRC.
QpChange without_ignored(QpType type, QpChange change) {
  if (type == QpType::xrc_initiator) change.max_dest_rd_atomic = change.min_rnr_timer = std::nullopt;
  if (type == QpType::xrc_target) change.max_rd_atomic = change.retry_count = change.rnr_retry = std::nullopt;
  return change;
}

}  // namespace

QpAttributes apply(QpType type, QpAttributes attributes, const QpChange& asked) {
  const QpChange change = without_ignored(type, asked);
  const QpState from = attributes.state;
  attributes.state = change.state.value_or(from);
  const auto refuse = [&](std::string_view cause) {
    return std::invalid_argument(fmt::format("cannot move the {} QP from {} to {}: {}", name_of(type), name_of(from),
                                             name_of(attributes.state), cause));
  };
  const std::optional<Step> step = step_between(from, attributes.state);
  if (!step) throw refuse("the order is RESET, INIT, RTR, RTS, and only RESET leads out of ERR");

  const auto take = [&](std::string_view name, const auto& given, auto& field, bool applies, unsigned required,
                        unsigned optional) {
    if (!given && applies && (required & *step) != 0) throw refuse(fmt::format("{} must be given", name));
    if (!given) return;
    if (!applies || ((required | optional) & *step) == 0) throw refuse(fmt::format("{} cannot be given", name));
    field = *given;
  };
  const bool reliable = is_reliable(type);
  const bool requests = reliable && type != QpType::xrc_target;
  const bool responds = reliable && type != QpType::xrc_initiator;
  const bool connected = type != QpType::ud;
  const unsigned after_reset = in_init | to_rtr | to_rts | in_rts | in_sqd;
  const unsigned sending = to_rts | in_rts | in_sqd;
  take("access", change.access, attributes.access, connected, to_init, after_reset);
  take("qkey", change.qkey, attributes.qkey, !connected, to_init, after_reset);
  take("path", change.path, attributes.path, connected, to_rtr, in_sqd);
  take("path_mtu", change.path_mtu, attributes.path_mtu, connected, to_rtr, no_step);
  take("dest_qp", change.dest_qp, attributes.dest_qp, connected, to_rtr, no_step);
  take("receive_psn", change.receive_psn, attributes.receive_psn, connected, to_rtr, no_step);
  take("max_dest_rd_atomic", change.max_dest_rd_atomic, attributes.max_dest_rd_atomic, responds, to_rtr, no_step);
  take("min_rnr_timer", change.min_rnr_timer, attributes.min_rnr_timer, responds, to_rtr, sending);
  take("send_psn", change.send_psn, attributes.send_psn, true, to_rts, no_step);
  take("timeout", change.timeout, attributes.timeout, reliable, to_rts, in_sqd);
  take("retry_count", change.retry_count, attributes.retry_count, requests, to_rts, in_sqd);
  take("rnr_retry", change.rnr_retry, attributes.rnr_retry, requests, to_rts, in_sqd);
  take("max_rd_atomic", change.max_rd_atomic, attributes.max_rd_atomic, requests, to_rts, no_step);
  take("adaptive_retransmit", change.adaptive_retransmit, attributes.adaptive_retransmit, reliable, no_step, sending);
  take("recovery", change.recovery, attributes.recovery, type == QpType::rc, no_step, to_rtr);
  take("rate_limit", change.rate_limit, attributes.rate_limit, true, no_step, to_init | after_reset);

  if (type == QpType::mrc) attributes.recovery = Recovery::selective;
  if (change.path) {
    change.path->validate();
    if (type == QpType::mrc && change.path->version == RoceVersion::v1) throw refuse("MRC needs RoCE v2");
    if (change.path->destination.is_multicast()) throw refuse("a multicast address needs a UD QP");
  }
  if (change.congestion) change.congestion->validate();
  if (change.congestion && (!connected || *step != to_rtr)) throw refuse("congestion cannot be given");
  if (change.path_mtu) wire::check_path_mtu(*change.path_mtu, wire::max_path_mtu + wire::path_mtu_overhead);
  if (change.rate_limit && !(*change.rate_limit >= 0)) throw refuse("rate_limit must not be negative");
  check_range("dest_qp", attributes.dest_qp, 0, 0xFFFFFE);
  check_range("max_dest_rd_atomic", attributes.max_dest_rd_atomic, 0, limits::max_rd_atomic);
  check_range("max_rd_atomic", attributes.max_rd_atomic, 0, limits::max_rd_atomic);
  check_range("min_rnr_timer", attributes.min_rnr_timer, 0, 31);
  check_range("timeout", attributes.timeout, 0, 31);
  check_range("retry_count", attributes.retry_count, 0, 7);
  check_range("rnr_retry", attributes.rnr_retry, 0, 7);
  // A ConnectX rounds both depths to a power of two, down or up depending on its driver's version. So a peer that was
  // given the same numbers may serve fewer READs than they say, and may send more. It takes 0 for 1.
  if (change.max_rd_atomic) attributes.max_rd_atomic = std::bit_floor(std::max<std::uint8_t>(*change.max_rd_atomic, 1));
  if (attributes.max_dest_rd_atomic != 0) attributes.max_dest_rd_atomic = std::bit_ceil(attributes.max_dest_rd_atomic);
  return attributes;
}

}  // namespace transport
}  // namespace uroce
