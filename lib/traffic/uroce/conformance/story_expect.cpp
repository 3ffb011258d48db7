#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/inspect/dissection.hpp>
#include <uroce/wire/frame_builder.hpp>

#include "story.hpp"

namespace uroce::conformance {
namespace {

using SyndromeKind = wire::Syndrome::Kind;

bool is_plain_ack(const wire::Headers& headers) {
  return headers.opcode == wire::op::ack && headers.syndrome.kind() == SyndromeKind::ack;
}

bool is_of_kind(const wire::Headers& headers, const PacketKind& kind, bool is_uc) {
  const bool keeps_opcode = !is_uc || kind.opcode == wire::op::cnp;
  if (headers.opcode != (keeps_opcode ? kind.opcode : wire::opcode_in(wire::Service::uc, kind.opcode))) return false;
  if (headers.info().aeth == 0) return true;
  return kind.syndrome.kind() == SyndromeKind::nak ? headers.syndrome == kind.syndrome
                                                   : headers.syndrome.kind() == kind.syndrome.kind();
}

void require_equal(std::string_view what, std::uint64_t found, std::uint64_t wanted) {
  if (found != wanted)
    throw Deviation(fmt::format("its {} is {} ({:#x}), and should be {} ({:#x})", what, found, found, wanted, wanted));
}

}  // namespace

const wire::Packet* Story::receive(Duration limit) {
  std::optional<TimedFrame> frame = session_.port.receive(limit);
  if (!frame) return nullptr;
  record(false, std::move(*frame));
  // The frame's bytes stay where they are when the list grows.
  packet_ = {};
  check_form(packet_, wire::parse_frame(result_.frames.back().frame.bytes, packet_));
  follow(packet_);
  return &packet_;
}

void Story::check_form(const wire::Packet& packet, const Fault& fault) const {
  const std::vector<std::uint8_t>& bytes = result_.frames.back().frame.bytes;
  const inspect::Dissection dissection({.bytes = bytes, .original_size = bytes.size()});
  if (fault || dissection.fault())
    throw Deviation("a malformed packet: " + (fault ? fault.to_string() : dissection.fault_text()));
  if (packet.icrc != packet.expected_icrc())
    throw Deviation("a packet with a wrong ICRC; `uroce check` on the capture may name the mistake");
  require_equal("destination QP", packet.headers.dest_qp, session_.own_qp);
  require_equal("P_Key, without the membership bit,", packet.headers.pkey & 0x7FFF, wire::default_pkey & 0x7FFF);
  if (packet.ip.destination != session_.path.source)
    throw Deviation("a packet for " + packet.ip.destination.to_string());
}

void Story::follow(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  acknowledged_before_ = session_.device.psn;
  if (headers.opcode == wire::op::cnp) return;
  if (!headers.info().is_response() && !result_.check->is_of_requester()) {
    // A service may ask whether its client is still there.
    if (headers.ack_request)
      session_.port.send(wire::make_frame(session_.path, {.opcode = wire::op::ack,
                                                          .dest_qp = session_.device.qp.value_or(0),
                                                          .psn = headers.psn,
                                                          .syndrome = wire::Syndrome::ack()}));
    return;
  }
  if (!headers.info().is_response()) {
    const auto [first, is_new] =
        payloads_.try_emplace(headers.psn.value(), packet.payload.begin(), packet.payload.end());
    is_repeat_ = !is_new;
    if (!std::ranges::equal(first->second, packet.payload))
      throw Deviation(fmt::format("PSN {} comes again with another payload", headers.psn.value()));
    if (headers.info().last) message_ends_.insert(headers.psn.value());
    return;
  }
  const SyndromeKind kind = headers.info().aeth != 0 ? headers.syndrome.kind() : SyndromeKind::ack;
  if (kind != SyndromeKind::ack)
    session_.device.psn = headers.psn;
  else if (headers.psn - session_.device.psn >= 0)
    session_.device.psn = headers.psn + 1;
  has_failed_qp_ |= kind == SyndromeKind::nak && headers.syndrome != wire::Syndrome::nak(wire::Nak::sequence);
}

/// A responder may send more ACKs than it was asked for, and a requester may repeat what is unacknowledged.
bool Story::is_incidental(const wire::Packet& packet, Psn awaited, bool awaits_silence) const {
  const wire::Headers& headers = packet.headers;
  if (headers.opcode == wire::op::cnp) return !awaits_silence;
  if (!headers.info().is_response() && !result_.check->is_of_requester()) return true;
  if (is_plain_ack(headers)) return headers.psn - (awaits_silence ? acknowledged_before_ : awaited) < 0;
  return !headers.info().is_response() && is_repeat_ && !awaits_silence && headers.psn - unacknowledged_ >= 0;
}

const wire::Packet* Story::await_packet(const Step& step, const std::vector<PacketKind>& kinds, Psn first, Psn last) {
  const Duration after = std::chrono::microseconds(check_range("after", value_of(step, "after"), 0, 60'000'000));
  const Duration wait = kinds.empty() ? session_.settings.wait + after : 4 * (session_.settings.wait + after);
  for (const Time end = session_.port.now() + wait;;) {
    const wire::Packet* packet = receive(std::max(end - session_.port.now(), Duration{}));
    if (packet == nullptr && step.allows_silence) return nullptr;
    if (packet == nullptr) throw Deviation(fmt::format("nothing, for {}", format_duration(wait)));
    const wire::Headers& headers = packet->headers;
    const bool has_psn = headers.opcode == wire::op::cnp || (headers.psn - first >= 0 && last - headers.psn >= 0);
    const auto fits = [&](const PacketKind& kind) { return is_of_kind(headers, kind, session_.settings.is_uc); };
    const Result::Exchange& came = result_.frames.back();
    if (has_psn && std::ranges::any_of(kinds, fits)) {
      // This end may have seen the earlier frame late.
      if (const Duration gap = came.frame.time - last_event_; after != Duration{} && gap < after * 3 / 4)
        throw Deviation(fmt::format("{}, after only {}", came.summary, format_duration(gap)));
      last_event_ = came.frame.time;
      return packet;
    }
    if (!is_incidental(*packet, first, kinds.empty())) throw Deviation(came.summary);
  }
}

void Story::expect(const Step& step) {
  Psn psn = result_.check->is_of_requester() ? next_expected_ : last_sent_;
  if (!step.kinds.empty() &&
      wire::opcode_table.at(step.kinds.front().opcode).operation == wire::Operation::read_response)
    psn = last_request_;
  if (step.has("psn")) psn = result_.base + value_of(step, "psn");
  if (step.kinds.empty() || !step.kinds.front().is_message) {
    const Psn last = step.has("last_psn") ? result_.base + value_of(step, "last_psn") : psn;
    const wire::Packet* packet = await_packet(step, step.kinds, psn, last);
    if (packet != nullptr && step.has("size") && packet->headers.info().has_payload)
      require_equal("payload's size", packet->payload.size(), value_of(step, "size"));
    if (packet != nullptr) compare(step, *packet, 0);
    return;
  }
  for (const Piece& piece : pieces_of(step.kinds.front(), size_of(step, step.kinds.front()))) {
    const wire::Packet* packet = await_packet(step, {{.opcode = piece.opcode}}, psn, psn);
    if (packet == nullptr) return;
    require_equal("payload's size", packet->payload.size(), piece.size);
    compare(step, *packet, piece.offset);
    psn = psn + 1;
  }
}

void Story::compare(const Step& step, const wire::Packet& packet, std::uint64_t offset) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  const auto compare_field = [&](std::string_view field, bool is_there, std::string_view what, std::uint64_t found) {
    if (is_there && step.has(field)) require_equal(what, found, value_of(step, field));
  };
  if (info.atomic_ack_eth != 0 && !std::exchange(has_value_, true)) variables_[Variable::value] = headers.operand;
  if (info.aeth != 0 && info.last && step.has("msn"))
    require_equal("MSN", headers.msn, (first_msn_ + value_of(step, "msn")) & 0xFFFFFF);
  compare_field("original", info.atomic_ack_eth != 0, "original value", headers.operand);
  compare_field("add", info.atomic_eth != 0, "value to add", headers.operand);
  compare_field("swap", info.atomic_eth != 0, "value to swap in", headers.operand);
  compare_field("compare", info.atomic_eth != 0, "value to compare with", headers.compare);
  compare_field("imm", info.immediate != 0, "immediate data", headers.immediate);
  compare_field("ackreq", info.last, "AckReq", headers.ack_request ? 1 : 0);
  compare_field("becn", true, "BECN", headers.becn ? 1 : 0);
  if (info.reth != 0 && (step.has("length") || step.has("size")))
    require_equal("DMA length", headers.length, value_of(step, "length", value_of(step, "size")));
  // The address and key of an empty message are not used.
  if ((info.reth != 0 && headers.length != 0) || info.atomic_eth != 0) {
    require_equal("address", headers.address, variables_[Variable::address] + value_of(step, "at"));
    require_equal("R_Key", headers.rkey, variables_[Variable::rkey]);
  }
  if (step.data) {
    const std::uint64_t at = value_of(step, "at") + offset;
    const std::vector<std::uint8_t> wanted = pattern(*step.data, at, packet.payload.size());
    if (const auto [found, right] = std::ranges::mismatch(packet.payload, wanted); right != wanted.end())
      throw Deviation(fmt::format("byte {} of the region is read as {:#04x}, and should be {:#04x}",
                                  at + (right - wanted.begin()), *found, *right));
  }
  if (info.is_response() || headers.opcode == wire::op::cnp) return;
  last_request_ = headers.psn;
  const bool is_read = info.operation == wire::Operation::read;
  next_expected_ = headers.psn + (is_read ? std::max(1U, (headers.length + session_.mtu - 1) / session_.mtu) : 1);
}

}  // namespace uroce::conformance
