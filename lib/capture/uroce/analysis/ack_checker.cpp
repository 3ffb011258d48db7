#include "ack_checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <uroce/base/text.hpp>

namespace uroce::analysis {
namespace {

constexpr std::size_t max_unacknowledged_messages = 1024;

/// MSNs wrap as PSNs do.
std::int32_t msn_distance(std::uint32_t later, std::uint32_t earlier) { return Psn(later) - Psn(earlier); }

}  // namespace

void AckChecker::on_request(const wire::Headers& headers) {
  const wire::Operation operation = headers.info().operation;
  // A READ's PSNs depend on the MTU, and responders differ in when they count it and a FLUSH.
  const bool is_countable = operation < wire::Operation::flush && operation != wire::Operation::read;
  if (!is_countable || message_ends_.size() == max_unacknowledged_messages) break_run();
  if (!is_countable) return;
  if (!run_start_) run_start_ = headers.psn;
  if (headers.info().last) message_ends_.push_back(headers.psn);
}

void AckChecker::break_run() {
  run_start_.reset();
  previous_.reset();
  message_ends_.clear();
}

bool AckChecker::suspect(const Ack& ack, bool is_before_start) {
  return !std::exchange(suspect_, Suspect{ack, is_before_start});
}

std::optional<Violation> AckChecker::check(const Ack& ack, Psn newest_request, bool is_sure) {
  std::optional<Violation> violation = check_suspect(ack, newest_request, is_sure);
  if (violation) previous_.reset();
  std::optional<Violation> of_msn = check_msn(ack, newest_request, is_sure);
  return violation ? violation : of_msn;
}

std::optional<Violation> AckChecker::check_suspect(const Ack& ack, Psn newest_request, bool is_sure) {
  if (!suspect_) return std::nullopt;
  Suspect& suspected = *suspect_;
  const Ack earlier = suspected.ack;
  if (!suspected.is_before_start && ack.psn - earlier.psn > 0) {
    suspect_.reset();
    return std::nullopt;
  }
  if (suspected.short_acks == 0 || msn_distance(ack.msn, suspected.short_msn) > 0) ++suspected.short_acks;
  suspected.short_msn = ack.msn;
  // An ACK may have been overtaken, so one with a lower MSN too proves nothing.
  const bool falls_short = is_sure && suspected.short_acks > 2 && earlier.psn - newest_request > 0;
  if (msn_distance(ack.msn, earlier.msn) <= 0 && !falls_short) return std::nullopt;
  suspect_.reset();
  return Violation{
      Kind::bad_ack,
      fmt::format("frame {} acknowledged PSN {}, which had not been sent: it had MSN {}, and this later ACK "
                  "is for PSN {} with MSN {}",
                  earlier.frame, earlier.psn.value(), earlier.msn, ack.psn.value(), ack.msn)};
}

std::optional<Violation> AckChecker::check_msn(const Ack& ack, Psn newest_request, bool is_sure) {
  if (!run_start_ || ack.psn - *run_start_ < 0 || ack.psn - newest_request > 0) return std::nullopt;
  run_start_ = ack.psn;
  const auto rest = std::ranges::find_if(message_ends_, [&](Psn end) { return end - ack.psn > 0; });
  const auto completed = static_cast<std::uint32_t>(rest - message_ends_.begin());
  message_ends_.erase(message_ends_.begin(), rest);
  const std::optional<Ack> previous = std::exchange(previous_, ack);
  if (!previous) return std::nullopt;
  const bool is_wrong = Psn(ack.msn) != Psn(previous->msn) + completed;
  const bool was_wrong = was_msn_wrong_;
  if (is_wrong || completed != 0) was_msn_wrong_ = is_wrong;
  // Where the pairing is a guess, an MSN that rises in the middle of a message is probably another connection's.
  const bool is_proven = is_sure || (was_wrong && completed != 0);
  if (!is_wrong || !is_proven) return std::nullopt;
  return Violation{
      Kind::bad_ack,
      fmt::format("this ACK of PSN {} has MSN {}, and should have {}: frame {} had MSN {}, and {} ended since",
                  ack.psn.value(), ack.msn, (Psn(previous->msn) + completed).value(), previous->frame, previous->msn,
                  counted(completed, "message"))};
}

}  // namespace uroce::analysis
