// An MRC responder places each packet as it comes. SACKs and NACKs tell what has arrived, and ACKs what is complete.
#include "responder.hpp"

namespace uroce::transport {
namespace {

using wire::mrc::Nack;
using wire::mrc::Sack;

/// A SACK goes out after this many bytes, even if no packet asks for one. A packet counts as at least `least_counted`.
constexpr std::uint32_t sack_interval_bytes = 16 << 10;
constexpr std::size_t least_counted = 1 << 10;

std::size_t slot_of(Sequence sequence) { return sequence % wire::mrc::window_packets; }

wire::mrc::Entropy entropy_of(const wire::Packet& packet) {
  return wire::mrc::entropy_of(packet.udp_source_port, packet.ip.flow_label);
}

}  // namespace

void Responder::start_mrc() {
  Path path = qp_.attributes.path;
  path.traffic_class = wire::mrc::control_dscp << 2;
  if (path.vlan.tagged()) path.vlan.priority = path.traffic_class >> 5;
  mrc_ = std::make_unique<Mrc>();
  mrc_->builder = wire::FrameBuilder(path, qp_.number, qp_.attributes.dest_qp);
  mrc_->immediates.reserve(wire::mrc::max_immediates);
  mrc_->highest_end = expected_;
}

void Responder::on_mrc_request(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const Sequence sequence = unwrap(headers.psn, expected_);
  if (is_failing()) {
    qp_.environment.drop(packet, {Drop::wrong_qp_state, static_cast<std::uint64_t>(QpState::error)});
  } else if (sequence >= expected_ + wire::mrc::window_packets) {
    qp_.environment.drop(packet, {Drop::psn_gap, headers.psn.value(), Psn(expected_).value()});
    queue_nack(packet, Nack::beyond_window);
  } else if (sequence < expected_ || mrc_->arrived[slot_of(sequence)]) {
    ++qp_.environment.counters.duplicate_request;
    qp_.environment.drop(packet, {Drop::duplicate, headers.psn.value(), Psn(expected_).value()});
    note_arrival(packet, sequence, true);
    mrc_->ack_due = true;
  } else {
    if (const Verdict verdict = take_mrc_packet(packet, sequence); verdict == Verdict::done)
      note_arrival(packet, sequence, headers.ack_request || headers.retransmitted || packet.congested());
    else if (auto& refused = mrc_->refused; !refused || sequence < refused->first)
      refused = {sequence, verdict};
    advance_mrc(packet);
  }
  ack_due_ |= mrc_->ack_due || mrc_->sack_due;
}

Verdict Responder::take_mrc_packet(const wire::Packet& packet, Sequence sequence) {
  const wire::Headers& headers = packet.headers;
  const bool has_immediate = headers.info().immediate != 0;
  if (has_immediate && mrc_->immediates.size() == wire::mrc::max_immediates)
    return placer_.refuse(packet, Verdict::invalid_request, {Drop::too_many_immediates, wire::mrc::max_immediates});
  if (const Verdict verdict = placer_.place_alone(packet); verdict != Verdict::done) return verdict;

  if (has_immediate) {
    const RemoteAddress start{headers.address + packet.payload.size() - headers.length, headers.rkey};
    mrc_->immediates.push_back({sequence, {start, headers.length, headers.immediate, headers.solicited}});
  }
  mrc_->arrived[slot_of(sequence)] = true;
  mrc_->ends_message[slot_of(sequence)] = headers.info().last;
  mrc_->highest_end = std::max(mrc_->highest_end, sequence + 1);
  if (headers.ack_request) mrc_->asked_end = std::max(mrc_->asked_end, sequence + 1);
  // MRC counts a packet as its UDP length and an IPv6 header.
  mrc_->received_bytes += packet.ip.payload_length + wire::ipv6_bytes;
  ++mrc_->sack.early_packets;
  if (sequence != expected_) ++qp_.environment.counters.early_packets;
  return Verdict::done;
}

void Responder::note_arrival(const wire::Packet& packet, Sequence sequence, bool is_urgent) {
  Mrc& mrc = *mrc_;
  SequenceRange& unreported = mrc.unreported;
  if (unreported.first >= unreported.end) unreported = {sequence, sequence};
  unreported = {std::min(unreported.first, sequence), std::max(unreported.end, sequence + 1)};
  mrc.unreported_bytes += std::max(packet.payload.size(), least_counted);
  mrc.sack_due |= is_urgent || mrc.unreported_bytes >= sack_interval_bytes;
  // One SACK may answer a whole burst. It then names the packet that the sender most needs to hear of.
  if (mrc.sack.answers_probe || (mrc.sack.mark != Sack::Mark::none && !packet.congested())) return;
  mrc.sack.mark = packet.congested() ? Sack::Mark::congested : Sack::Mark::none;
  mrc.sack.entropy = entropy_of(packet);
  mrc.trigger = sequence;
}

void Responder::advance_mrc(const wire::Packet& cause) {
  Mrc& mrc = *mrc_;
  for (; mrc.arrived[slot_of(expected_)]; ++expected_) {
    if (mrc.ends_message[slot_of(expected_)]) {
      const auto held = std::ranges::find(mrc.immediates, expected_, [](const auto& each) { return each.first; });
      if (held != mrc.immediates.end()) {
        if (const Verdict verdict = placer_.deliver(cause, held->second); verdict != Verdict::done) {
          refuse(verdict);
          return;
        }
        mrc.immediates.erase(held);
      }
      ++qp_.environment.counters.rx_write_requests;
      ++msn_;
      mrc.ack_due = true;
    }
    mrc.arrived[slot_of(expected_)] = false;
    --mrc.sack.early_packets;
  }
  if (mrc.refused && mrc.refused->first == expected_) refuse(mrc.refused->second);
  if (mrc.refused && mrc.refused->first < expected_) mrc.refused.reset();
  // The packet with AckReq may have overtaken others, whose sender is waiting to hear of them.
  if (mrc.asked_end != 0 && expected_ >= mrc.asked_end) {
    mrc.asked_end = 0;
    mrc.sack_due = true;
  }
}

void Responder::on_mrc_probe(const wire::Packet& packet) {
  const std::optional<wire::mrc::Probe> probe = wire::mrc::Probe::parse(packet.payload);
  if (!probe) {
    qp_.environment.drop(packet, {Drop::length_mismatch, packet.payload.size(), wire::mrc::Probe::size});
    return;
  }
  // Any earlier SACK or ACK may be the one that was lost.
  mrc_->unreported = {expected_, mrc_->highest_end};
  mrc_->sack.answers_probe = true;
  mrc_->sack.mark = Sack::Mark::none;
  mrc_->sack.trigger = static_cast<std::int16_t>(probe->id);
  mrc_->sack.entropy = entropy_of(packet);
  ack_due_ = mrc_->sack_due = mrc_->ack_due = true;
}

void Responder::on_trimmed(const wire::Packet& packet) {
  const bool at_last_hop = packet.ip.traffic_class >> 2 == wire::mrc::trimmed_at_last_hop_dscp;
  queue_nack(packet, at_last_hop ? Nack::trimmed_at_last_hop : Nack::trimmed);
  // This may have been the packet with AckReq.
  mrc_->sack_due |= mrc_->unreported_bytes != 0;
}

void Responder::queue_nack(const wire::Packet& packet, std::uint8_t reason) {
  if (mrc_->nacks.full()) return;
  mrc_->nacks.push() = {reason, entropy_of(packet), wire::mrc::ids_of(qp_.attributes.dest_qp, qp_.number),
                        packet.headers.psn};
  ack_due_ = true;
}

Sack Responder::take_sack() {
  Mrc& mrc = *mrc_;
  const Sequence cumulative = expected_ - 1;
  // A bitmap that would reach past the highest PSN repeats earlier ones in its place, in case their SACK was lost.
  const Sequence first = std::max(expected_, std::min(mrc.unreported.first, mrc.highest_end - Sack::bitmap_bits));
  Sack sack = mrc.sack;
  if (!sack.answers_probe)
    sack.trigger = static_cast<std::int16_t>(std::max<std::int64_t>(INT16_MIN, mrc.trigger - cumulative));
  sack.ids = wire::mrc::ids_of(qp_.attributes.dest_qp, qp_.number);
  sack.cumulative = Psn(cumulative);
  sack.bitmap_offset = static_cast<std::int16_t>(first - cumulative);
  for (Sequence sequence = first; sequence < std::min(first + Sack::bitmap_bits, mrc.highest_end); ++sequence)
    sack.bitmap |= std::uint64_t{mrc.arrived[slot_of(sequence)]} << (sequence - first);
  sack.received = (mrc.received_bytes + Sack::byte_unit - 1) / Sack::byte_unit;

  mrc.unreported.first = first + Sack::bitmap_bits;
  mrc.unreported_bytes = 0;
  mrc.sack_due = mrc.unreported.first < mrc.unreported.end;
  mrc.sack.mark = Sack::Mark::none;
  // Only the last SACK of a series answers a probe, because the sender then takes all that is missing for lost.
  sack.answers_probe &= !mrc.sack_due;
  if (mrc.sack.answers_probe && mrc.sack_due) sack.trigger = INT16_MIN;
  mrc.sack.answers_probe &= mrc.sack_due;
  return sack;
}

/// The ACK goes first, because a QP that is closing sends only one more packet.
void Responder::send_mrc_response(FrameBurst& burst) {
  Mrc& mrc = *mrc_;
  wire::Headers headers{.opcode = qp_.opcode(wire::op::ack),
                        .dest_qp = qp_.attributes.dest_qp,
                        .psn = Psn(expected_ - 1),
                        .msn = msn_,
                        .syndrome = wire::Syndrome::ack()};
  std::array<std::uint8_t, Sack::size> payload{};
  std::size_t size = 0;
  mrc.builder.set_entropy(mrc.sack.entropy);
  if (mrc.ack_due) {
    mrc.ack_due = false;
  } else if (!mrc.nacks.empty()) {
    const Nack& nack = mrc.nacks.front();
    headers.opcode = wire::op::mrc_nack;
    headers.psn = nack.psn;
    mrc.builder.set_entropy(nack.entropy);
    nack.write(payload.data());
    size = Nack::size;
    mrc.nacks.pop();
  } else {
    headers.opcode = wire::op::mrc_sack;
    take_sack().write(payload.data());
    size = Sack::size;
  }
  burst.commit(mrc.builder.build(burst.next(), headers, Bytes(payload).first(size)));
  ack_due_ = mrc.sack_due || !mrc.nacks.empty();
}

}  // namespace uroce::transport
