#include "reset_detector.hpp"

#include <algorithm>
#include <cstdlib>

namespace uroce::transport {
namespace {

using ResetAction = ResetDetector::Decision::Action;

/// A hash of the fields that a retransmission repeats. It leaves out the IP ID, AckReq and a READ's length.
std::uint32_t fingerprint_of(const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  const std::size_t unrepeated = info.operation == wire::Operation::read ? sizeof(std::uint32_t) : 0;
  const Bytes after_bth = packet.covered.subspan(wire::bth_offset(packet.encapsulation) + wire::bth_bytes);
  return wire::icrc_of_masked(after_bth.first(after_bth.size() - unrepeated)) ^ packet.headers.opcode ^
         (packet.payload.size() << 8);
}

std::size_t history_slot(Psn psn, std::optional<Psn> start) {
  return (psn.value() - start.value_or(Psn(0)).value()) % ResetDetector::history;
}

bool is_within(Psn psn, Psn first, Psn last) { return psn - first >= 0 && last - psn >= 0; }

}  // namespace

void ResetDetector::arm(const Tolerance& tolerance) {
  resync_ = tolerance.resync;
  start_ = tolerance.restart_psn;
  is_newly_armed_ = true;
  replay_.reset();
}

ResetDetector::Decision ResetDetector::examine(const wire::Packet& packet, Psn expected, Time now) {
  const Psn psn = packet.headers.psn;
  const std::int32_t distance = psn - expected;
  if (replay_ && distance >= 0 && awaits_missing_duplicates(*replay_, psn)) return {ResetAction::ignore};
  if (distance == 0) [[likely]] {
    take(packet, now);
    return {};
  }
  const bool opens = packet.headers.info().first;
  // The error cut this message short, so none of it counts as done.
  if (is_newly_armed_ && opens && distance < 0 && psn == open_before_) return restart(psn, packet, now);
  const bool starts_again = is_newly_armed_ && psn == start_;
  const bool goes_on_repeating = replay_ && distance < 0;
  if (!resync_ && !starts_again && !goes_on_repeating) return {};
  if (distance < 0 && distance > -history) return examine_duplicate(packet, expected, now);
  if (!opens) return {distance < 0 ? ResetAction::ignore : ResetAction::deliver};
  if (resync_ && std::abs(distance) < history) {
    gap_since_ = std::min(gap_since_, now);
    if (now - gap_since_ < progress_timeout) return {};
  }
  replay_.reset();
  return restart(including_lost_opening(psn, expected), packet, now);
}

void ResetDetector::take(const wire::Packet& packet, Time now) {
  const Psn psn = packet.headers.psn;
  const wire::OpcodeInfo& info = packet.headers.info();
  if (std::exchange(latest_, psn) != psn) open_before_ = open_after_;
  open_after_ = info.first ? psn : open_before_;
  if (info.last) open_after_.reset();
  is_newly_armed_ = false;
  replay_.reset();
  progress_at_ = now;
  gap_since_ = overwritten_since_ = never;

  // Without `resync` a peer can only go back to the start, so later packets need no fingerprint.
  const bool is_near_start = start_ && is_within(psn, *start_, *start_ + (history - 1));
  if (!resync_ && !is_near_start) return;
  const std::size_t slot = history_slot(psn, start_);
  if (slot >= taken_.size()) taken_.resize(slot + 1);
  taken_[slot] = {psn.value() & 0xFFFFFF, 1, info.first ? 1U : 0U, fingerprint_of(packet)};
}

const ResetDetector::Taken* ResetDetector::taken_under(Psn psn) const {
  const std::size_t slot = history_slot(psn, start_);
  const bool is_known = slot < taken_.size() && taken_[slot].is_known != 0 && Psn(taken_[slot].psn) == psn;
  return is_known ? &taken_[slot] : nullptr;
}

bool ResetDetector::differs(const wire::Packet& packet) const {
  const Taken* earlier = taken_under(packet.headers.psn);
  // A retransmitted READ may start in its middle, at a PSN that no earlier request had.
  if (earlier == nullptr) return packet.headers.info().operation != wire::Operation::read;
  return earlier->fingerprint != fingerprint_of(packet);
}

bool ResetDetector::has_waited(Time now) const {
  return now - progress_timeout >= (resync_ ? progress_at_ : overwritten_since_);
}

/// The first PSN of the message that `psn` was part of.
Psn ResetDetector::opening_of(Psn psn) const {
  for (const Taken* earlier = taken_under(psn); earlier != nullptr && earlier->opens == 0;)
    earlier = taken_under(psn = psn + 0xFFFFFF);
  return psn;
}

/// A peer has gone back to its first PSN, and some of its repeats were lost. An ACK for a new packet would cover those
/// too, although they were never compared, so new packets are ignored until they come.
bool ResetDetector::awaits_missing_duplicates(Replay& replay, Psn psn) const {
  return replay.gap && replay.first == start_ && replay.next.psn != replay.first && !trusts_gap(replay, psn);
}

/// Notes a packet that came after missing ones.
bool ResetDetector::trusts_gap(Replay& replay, Psn psn) {
  if (!replay.gap || psn - replay.gap->first < 0) {
    replay.gap = Gap{psn, psn};
    return false;
  }
  Gap& gap = *replay.gap;
  if (std::exchange(gap.latest, psn) - psn < 0) return false;
  gap.returns = std::exchange(gap.first, psn) == psn ? gap.returns + 1 : 0;
  return gap.returns >= returns_to_trust;
}

ResetDetector::Decision ResetDetector::examine_duplicate(const wire::Packet& packet, Psn expected, Time now) {
  const Psn psn = packet.headers.psn;
  const wire::OpcodeInfo& info = packet.headers.info();
  Replay& replay = follow(packet);
  if (differs(packet) || (info.first && has_waited(now))) return restart_within(replay, packet, expected, now);
  if (psn != replay.next.psn) return {ResetAction::ignore};

  const Position here = replay.next;
  const bool is_read = info.operation == wire::Operation::read;
  replay.next.psn = psn + (is_read ? qp_.packets_for(packet.headers.length) : 1);
  if (info.operation > wire::Operation::write) return {is_read ? ResetAction::read_again : ResetAction::deliver};
  if (!memory_holds(here, packet)) {
    replay.is_overwritten = true;
    replay.doubtful = replay.doubtful.value_or(here);
    overwritten_since_ = std::min(overwritten_since_, now);
  }
  if (!may_acknowledge(replay, packet, psn + 1 == expected)) return {ResetAction::ignore};
  overwritten_since_ = never;
  return {ResetAction::acknowledge};
}

/// Moves `next` to the packet, unless some before it are missing.
ResetDetector::Replay& ResetDetector::follow(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const Psn psn = headers.psn;
  if (!replay_ || psn - replay_->first < 0) {
    // From the middle of a message, this may be a reset peer whose first packets were lost.
    const Psn first = headers.info().first ? psn : opening_of(psn);
    replay_ = Replay{.first = first, .next = {first}};
  }
  if (psn - replay_->next.psn > 0) {
    if (!trusts_gap(*replay_, psn)) return *replay_;
    replay_ = Replay{.first = psn, .next = {psn}};
  }
  Replay& replay = *replay_;
  replay.gap.reset();
  if (psn != replay.next.psn) replay.is_repeated = true;
  if (replay.doubtful && psn - replay.doubtful->psn <= 0) {
    replay.next = *replay.doubtful;
    replay.doubtful.reset();
    replay.is_overwritten = false;
  }
  replay.next.psn = psn;
  if (replay.next.message && psn - *replay.next.message < 0) replay.next = {psn};
  if (!headers.info().first) return replay;
  replay.next = {psn, psn};
  replay.is_overwritten = false;
  if (headers.info().operation == wire::Operation::write)
    replay.next.write = PartialWrite{{headers.address, headers.rkey}, headers.length};
  return replay;
}

/// Empty unless the position is within a WRITE whose first packet has been repeated.
PartialWrite ResetDetector::write_at(const Position& position) const {
  if (!position.write || !position.message) return {};
  const std::uint32_t received = (position.psn - *position.message) * qp_.mtu();
  if (received >= position.write->length) return {};
  return {position.write->target, position.write->length, received};
}

bool ResetDetector::memory_holds(const Position& position, const wire::Packet& packet) const {
  const PartialWrite write = write_at(position);
  if (write.length == 0) return true;
  const RemoteAddress at = write.target + write.received;
  const std::uint8_t* held =
      qp_.environment.keys.remote(at.rkey, at.address, packet.payload.size(), Access::remote_write, qp_.accessor());
  return held != nullptr && std::memcmp(held, packet.payload.data(), packet.payload.size()) == 0;
}

bool ResetDetector::may_acknowledge(const Replay& replay, const wire::Packet& packet, bool is_latest) const {
  const wire::OpcodeInfo& info = packet.headers.info();
  if (replay.is_overwritten) return false;
  // A peer that retransmits gets this far, and its later WRITEs explain why memory lacks its earlier ones.
  if (is_latest) return true;
  if (replay.doubtful) return false;
  // A SEND's earlier packets are not kept, so the peer must stay able to go back to them.
  if (info.operation == wire::Operation::send) return info.last || !replay.next.message || replay.is_repeated;
  // `put` and `bench` open with an empty WRITE, and so wait here until their PSN is adopted.
  return !resync_ || !packet.payload.empty() || info.immediate != 0;
}

ResetDetector::Decision ResetDetector::restart_within(const Replay& replay, const wire::Packet& packet, Psn expected,
                                                      Time now) {
  const Position at = replay.doubtful.value_or(replay.next);
  if (const PartialWrite write = write_at(at); write.received != 0) {
    Decision decision = restart(at.psn, packet, now);
    const bool ends_now = packet.headers.psn == at.psn && packet.headers.info().last;
    open_before_ = at.message;
    open_after_ = ends_now ? std::nullopt : at.message;
    decision.write = write;
    return decision;
  }
  const Psn from = at.message == at.psn ? at.psn : opening_of(at.psn);
  return restart(from - replay.first > 0 ? from : including_lost_opening(from, expected), packet, now);
}

Psn ResetDetector::including_lost_opening(Psn psn, Psn expected) const {
  return start_ && *start_ != expected && is_within(psn, *start_, *start_ + lost_opening) ? *start_ : psn;
}

ResetDetector::Decision ResetDetector::restart(Psn from, const wire::Packet& packet, Time now) {
  // The peer sent the latest duplicates after its reset, so their fingerprints are kept.
  const Psn first_kept = replay_ ? replay_->first : from;
  for (Taken& taken : taken_)
    if (Psn(taken.psn) - first_kept < 0 || Psn(taken.psn) - from >= 0) taken = {};
  latest_ = open_before_ = open_after_ = std::nullopt;
  replay_.reset();
  progress_at_ = now;
  gap_since_ = overwritten_since_ = never;
  if (packet.headers.psn == from) take(packet, now);
  return {ResetAction::restart, from};
}

}  // namespace uroce::transport
