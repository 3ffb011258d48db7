#include "analyser.hpp"

#include <fmt/format.h>

#include <utility>

#include <uroce/base/text.hpp>
#include <uroce/inspect/icrc_mistake.hpp>
#include <uroce/inspect/infiniband.hpp>
#include <uroce/inspect/summary.hpp>
#include <uroce/inspect/vendor_opcodes.hpp>
#include <uroce/wire/selective_ack.hpp>

namespace uroce::analysis {
namespace {

using wire::Operation;
using Place = Sequence::Place;

constexpr std::size_t max_pending = 256;

std::string stream_name(const Stream& stream) {
  const Direction& totals = stream.totals;
  return fmt::format("{} > {} QP {:#x}", inspect::host_name(totals.source), inspect::host_name(totals.destination),
                     totals.dest_qp);
}

std::string psn_range(Psn first, Psn end) {
  if (end - first == 1) return fmt::format("PSN {} is", first.value());
  return fmt::format("PSNs {} to {} are", first.value(), (end + 0xFFFFFF).value());
}

/// Whether the opcode and what follows it mean what uroce means by them.
bool is_understood(const inspect::Dissection& dissection) {
  const std::uint8_t opcode = dissection.packet().headers.opcode;
  if (dissection.is_foreign()) return false;
  if (opcode == wire::op::selective_ack)
    return dissection.has_headers() && (dissection.cut() || wire::SelectiveAck::parse(dissection.packet().payload));
  return opcode != wire::op::probe || dissection.packet().payload.size() == wire::probe_payload_bytes;
}

/// On InfiniBand, QP 1 also takes the datagrams of the subnet administrator and of performance counters.
bool is_other_management(const inspect::Dissection& dissection) {
  constexpr std::uint8_t cm_class = 7;
  const Bytes datagram = dissection.packet().payload;
  return dissection.is_infiniband() && datagram.size() > 1 && datagram[1] != cm_class;
}

/// Tells the checker of ACKs what a request means for it.
void follow_for_acks(AckChecker& acks, const wire::Headers& headers, Place place, bool is_intact) {
  if (place == Place::ahead || (place == Place::next && !is_intact))
    acks.break_run();
  else if (place != Place::next)
    acks.forget();
  else
    acks.on_request(headers);
}

/// A pairing by PSNs is sure only while the requester has no rival, and the capture may have missed one at first.
bool is_surely_paired(const Stream& requester) {
  return requester.is_peer_sure && (requester.pairing == Pairing::cm || requester.route->streams == 1);
}

/// READs and atomics need a response of their own: a later ACK does not complete them.
bool needs_own_answer(Operation operation) { return operation >= Operation::read; }

void count_new(Direction& totals, const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  totals.payload_bytes += packet.payload.size();
  if (info.last && !info.is_response()) ++totals.operations.at(static_cast<std::size_t>(info.operation) - 1);
}

}  // namespace

std::span<const Finding> Analyser::add(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection) {
  findings_.clear();
  frame_ = frame.number;
  now_ = frame.time;
  first_time_ = std::min(first_time_, now_);
  last_time_ = std::max(last_time_, now_);
  ++report_.frames;
  report_.roce_frames += dissection.is_roce() ? 1 : 0;
  report_.infiniband_frames += dissection.is_roce() && dissection.is_infiniband() ? 1 : 0;
  if (take_copy(frame, dissection)) return findings_;
  if (const std::optional<wire::Pause>& pause = dissection.pause()) {
    pauses_.on_pause(dissection.packet().ethernet.source, *pause, now_);
    bool stops = false;
    for (unsigned priority = 0; priority < wire::priority_count; ++priority)
      stops |= pause->names(priority) && pause->quanta[priority] != 0;
    if (stops) add_finding(Kind::pause, fmt::format("from {}: {}", dissection.source(), dissection.summary()));
  } else if (dissection.is_roce()) {
    const Trust trust = check_packet(dissection);
    if (dissection.packet().has_bth) follow(dissection, trust);
  }
  return findings_;
}

bool Analyser::take_copy(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection) {
  if (!dissection.packet().has_bth && !dissection.pause()) return false;
  const CopyFilter::Sighting sighting = copies_.add(frame, dissection);
  if (sighting == CopyFilter::Sighting::first) return false;
  ++report_.copies;
  if (sighting == CopyFilter::Sighting::marked_copy)
    if (Stream* stream = streams_.find(dissection.packet(), false)) count_congestion(*stream, dissection.packet());
  return true;
}

const Finding& Analyser::add_cut_frame() {
  ++frame_;
  add_finding(Kind::truncated, "the file ends in the middle of this frame");
  return findings_.back();
}

void Analyser::add_finding(Kind kind, std::string message, bool repeats) {
  ++report_.findings.at(static_cast<std::size_t>(kind));
  findings_.push_back({frame_, kind, std::move(message), repeats});
}

Analyser::Trust Analyser::check_packet(const inspect::Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  if (dissection.cut())
    add_finding(Kind::truncated,
                fmt::format("only {} of its {} bytes were captured, so its ICRC cannot be checked",
                            dissection.captured().size(), dissection.original_size()),
                std::exchange(has_seen_cut_, true));
  const inspect::IcrcVerdict icrc = dissection.icrc();
  report_.unchecked_icrcs += icrc == inspect::IcrcVerdict::not_checked && !dissection.trimmed_from() ? 1 : 0;
  bool is_damaged = false;
  if (icrc == inspect::IcrcVerdict::bad) {
    std::string cause = dissection.is_infiniband() ? "" : inspect::likely_icrc_mistake(packet);
    is_damaged = cause.empty();
    if (is_damaged)
      cause = dissection.is_infiniband() ? "the packet was probably damaged" : inspect::likely_damage(packet);
    add_finding(Kind::bad_icrc,
                fmt::format("its ICRC is {:#010x}, and should be {:#010x}: {}", wire::icrc_as_shown(packet.icrc),
                            wire::icrc_as_shown(dissection.expected_icrc()), cause));
  }
  if (std::optional<Violation> violation = check_packet_rules(dissection))
    add_finding(violation->kind, std::move(violation->message));
  if (is_damaged) return Trust::none;
  return dissection.has_headers() ? Trust::all : Trust::bth;
}

void Analyser::follow(const inspect::Dissection& dissection, Trust trust) {
  const wire::Packet& packet = dissection.packet();
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  if (!is_understood(dissection)) {
    ++report_.foreign_packets;
    return;
  }
  if (info.deth != 0 && headers.dest_qp == wire::cm_qp && !is_other_management(dissection)) {
    ++report_.cm_messages;
    if (const auto message = wire::parse_cm(packet.payload); message && trust == Trust::all && !dissection.cut())
      streams_.on_cm(packet, *message);
    return;
  }
  Stream* stream = streams_.find(packet, info.operation != Operation::unknown);
  if (stream == nullptr) return;
  if (stream->totals.packets++ == 0) stream->totals.first_frame = frame_;
  // A CNP may use another UDP source port than the rest of its stream, so do not learn the port from it.
  if (!stream->indexed_block && info.operation != Operation::cnp && !wire::is_mrc(headers.opcode))
    stream->udp_source_port = packet.udp_source_port;
  stream->has_intact_frame |= trust != Trust::none;
  count_congestion(*stream, packet);
  if (info.operation == Operation::cnp) on_cnp(*stream);
  if (info.operation == Operation::cnp || info.operation == Operation::probe) return;
  if (info.operation != Operation::unknown &&
      (!inspect::is_in_vendor_range(headers.opcode) || wire::is_mrc(headers.opcode)))
    stream->service = wire::service_of(headers.opcode);
  if (trust == Trust::all && !info.last && wire::is_path_mtu(packet.payload.size()))
    stream->own_mtu = packet.payload.size();

  if (info.deth != 0)
    count_new(stream->totals, packet);
  else if (dissection.trimmed_from())
    add_finding(Kind::trimmed, fmt::format("{}: a switch with a full queue cut off the payload of PSN {}",
                                           stream_name(*stream), headers.psn.value()));
  else if (wire::is_mrc(headers.opcode))
    on_mrc_packet(*stream, packet, trust);
  else if (info.is_response())
    on_response(*stream, packet, trust);
  else
    on_request(*stream, packet, info.operation == Operation::unknown ? Trust::none : trust);
}

void Analyser::count_congestion(Stream& stream, const wire::Packet& packet) {
  if (packet.headers.opcode == wire::op::cnp) return;
  if (packet.congested()) {
    ++stream.totals.ce_marks;
    stream.last_mark = stream.route->last_mark = now_;
  }
  const unsigned priority = wire::priority_of(packet.ethernet);
  const Duration reading = pauses_.empty() ? Duration{} : pauses_.paused(packet.ethernet.source, priority, now_);
  if (priority == stream.priority) stream.totals.paused += std::max(reading - stream.pause_reading, Duration{});
  stream.priority = priority;
  stream.pause_reading = reading;
}

void Analyser::on_cnp(Stream& stream) {
  ++stream.totals.cnps;
  std::string message = stream_name(stream) + ": asks that QP to slow down";
  const Time mark =
      std::exchange(stream.peer != nullptr ? stream.peer->last_mark : stream.route_back->last_mark, never);
  if (mark <= now_) {
    stream.totals.ce_to_cnp.add(now_ - mark);
    message += fmt::format(", {} after a CE mark", format_duration(now_ - mark));
  }
  add_finding(Kind::cnp, std::move(message));
}

void Analyser::on_request(Stream& stream, const wire::Packet& packet, Trust trust) {
  const wire::Headers& headers = packet.headers;
  const Operation operation = headers.info().operation;
  PsnSpace& space = stream.requests;
  // Skip a damaged packet unless it has the next PSN: a corrupted PSN would make all later packets look old.
  if (trust == Trust::none && stream.has_intact_frame &&
      (!space.sequence.has_started() || space.sequence.place_of(headers.psn, stream.mtu()).place != Place::next))
    return;
  const bool is_read = operation == Operation::read;
  const std::uint32_t length = trust == Trust::all ? std::min(headers.length, wire::max_message_bytes) : 0;
  const std::uint32_t read_length = trust == Trust::all ? length : Sequence::unknown_length;
  const bool is_first = !space.sequence.has_started();
  const Sequence::Step step = space.sequence.advance(headers.psn, is_read ? read_length : 0, stream.mtu());
  if (operation != Operation::unknown) note_step(stream, space, packet, step);
  if (trust == Trust::all)
    check_message(space, packet, {});
  else
    space.messages.forget();

  follow_for_acks(stream.acks, headers, step.place, trust == Trust::all);
  // After a retransmission we cannot tell which copy an answer is for, so time no round trip (Karn's rule).
  if (!step.is_newest() || step.place == Place::restart) stream.pending.clear();
  if (!step.is_newest() || stream.service == wire::Service::uc) return;
  if ((headers.ack_request || needs_own_answer(operation)) && stream.pending.size() < max_pending)
    stream.pending.push_back(
        {headers.psn, now_, operation, is_read && trust == Trust::all ? std::optional(length) : std::nullopt});
  const Psn last = headers.psn + (is_read ? read_psns(length, std::max(stream.mtu(), wire::min_path_mtu)) - 1 : 0);
  note_newest_request(stream, {headers.psn, last}, is_first || step.place == Place::restart);
}

void Analyser::on_response(Stream& stream, const wire::Packet& packet, Trust trust) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  PsnSpace& space = stream.responses;
  if (trust == Trust::none && stream.has_intact_frame &&
      (info.operation == Operation::ack || space.sequence.place_of(headers.psn, 0).place != Place::next))
    return;
  if (stream.peer == nullptr) streams_.pair_by_psn(stream, headers.psn);
  const bool has_syndrome = info.aeth != 0 && (trust == Trust::all || !stream.has_intact_frame);
  if (has_syndrome) on_syndrome(stream, headers);
  if (trust == Trust::all && (headers.opcode & 0x1F) == wire::op::ack) check_ack(stream, headers);
  const std::optional<std::uint32_t> asked =
      stream.peer != nullptr ? match_answer(*stream.peer, headers) : std::nullopt;
  if (info.operation == Operation::ack) return;

  Sequence::Step step = space.sequence.advance(headers.psn, 0, 0);
  // SENDs and WRITEs use up PSNs between two responses.
  const bool was_finished = std::exchange(stream.has_finished_response, info.last);
  if (step.is_newest() && was_finished && info.first) step.place = Place::next;
  if (!step.is_newest()) stream.has_finished_response = was_finished;
  note_step(stream, space, packet, step);
  if (trust != Trust::all || !step.is_newest()) {
    space.messages.forget();
    return;
  }
  const bool has_seen_loss = stream.has_seen_loss || (stream.peer != nullptr && stream.peer->has_seen_loss);
  check_message(space, packet,
                {info.first && info.operation == Operation::read_response ? asked : std::nullopt, has_seen_loss});
}

/// MRC's packets take many paths, so gaps and their order mean nothing.
void Analyser::on_mrc_packet(Stream& stream, const wire::Packet& packet, Trust trust) {
  const wire::Headers& headers = packet.headers;
  if (trust != Trust::all) return;
  if (headers.info().is_response()) {
    if (stream.peer == nullptr) streams_.pair_by_psn(stream, headers.psn);
    if (headers.info().aeth != 0) on_syndrome(stream, headers);
    if (headers.opcode != wire::op::mrc_nack) return;
    ++stream.totals.naks;
    add_finding(Kind::nak, fmt::format("{}: {}: the requester must send it again", stream_name(stream),
                                       inspect::summarise(packet)));
    return;
  }
  const bool is_first = !stream.requests.sequence.has_started();
  const Sequence::Step step = stream.requests.sequence.advance(headers.psn, 0, 0);
  if (step.place != Place::again) count_new(stream.totals, packet);
  if (headers.retransmitted) {
    ++stream.totals.retransmitted_packets;
    stream.totals.late_packets += step.place != Place::again ? 1 : 0;
  }
  if (step.place == Place::again)
    add_finding(Kind::duplicate, fmt::format("{}: PSN {} comes again", stream_name(stream), headers.psn.value()));
  if (step.is_newest())
    note_newest_request(stream, {headers.psn, headers.psn}, is_first || step.place == Place::restart);
}

void Analyser::note_newest_request(Stream& stream, std::pair<Psn, Psn> first_and_last, bool starts_anew) {
  if (starts_anew) stream.oldest_request = first_and_last.first;
  stream.has_requests = true;
  stream.last_request_psn = first_and_last.second;
  if (stream.peer == nullptr) streams_.index_unpaired(stream);
}

void Analyser::on_syndrome(Stream& stream, const wire::Headers& headers) {
  static constexpr std::array nak_causes{
      "the responder expected that PSN and got a later one, so the requester must go back to it",
      "that request has the wrong order, length or alignment, is not allowed on the QP, or does not fit the receive",
      "that request's R_Key, address range or kind of access is not allowed",
      "the responder could not carry that request out", "that RD request is not valid"};
  const wire::Syndrome syndrome = headers.syndrome;
  if (syndrome.kind() == wire::Syndrome::Kind::rnr) {
    ++stream.totals.rnr_naks;
    stream.totals.rnr_wait += wire::rnr_delay(syndrome.code());
    add_finding(
        Kind::rnr,
        fmt::format("{}: no receive is posted for PSN {}, so the requester must wait {} and send it again",
                    stream_name(stream), headers.psn.value(), format_duration(wire::rnr_delay(syndrome.code()))));
  } else if (syndrome.kind() == wire::Syndrome::Kind::nak && syndrome.code() < nak_causes.size()) {
    ++stream.totals.naks;
    const bool may_be_xrceth =
        stream.service == wire::Service::xrc && syndrome == wire::Syndrome::nak(wire::Nak::invalid_request);
    add_finding(Kind::nak, fmt::format("{}: {} for PSN {}: {}{}", stream_name(stream), syndrome.to_string(),
                                       headers.psn.value(), nak_causes.at(syndrome.code()),
                                       may_be_xrceth ? "; or its SRQ is not in the target's XRC domain" : ""));
  } else if (headers.info().operation == Operation::ack) {
    ++stream.totals.acks;
  }
}

void Analyser::check_ack(Stream& stream, const wire::Headers& headers) {
  const bool is_nak = headers.syndrome.kind() != wire::Syndrome::Kind::ack;
  const AckChecker::Ack ack{is_nak ? headers.psn + 0xFFFFFF : headers.psn, headers.msn, frame_};
  if (stream.peer == nullptr) {
    if (stream.route_back->streams != 0) stream.unmatched_ack = ack;
    return;
  }
  Stream& requester = *stream.peer;
  if (!requester.has_requests || !(requester.is_peer_sure || requester.is_peer_likely)) return;
  if (const auto unmatched = std::exchange(stream.unmatched_ack, std::nullopt); unmatched && !requester.has_seen_loss)
    requester.acks.suspect(*unmatched, ack.psn - unmatched->psn > longest_unanswered);

  const bool is_sure = is_surely_paired(requester);
  const std::int32_t lead = ack.psn - requester.last_request_psn;
  if (lead > 0 || lead < -longest_unanswered) {
    if (requester.acks.suspect(ack, lead < 0) && is_sure)
      add_finding(Kind::psn_gap,
                  fmt::format("{}: acknowledges PSN {}, but requests were seen only up to {}: the others were "
                              "not captured, or never sent",
                              stream_name(stream), ack.psn.value(), requester.last_request_psn.value()));
  } else if (is_nak) {
    requester.acks.break_run();
  } else if (std::optional<Violation> violation = requester.acks.check(ack, requester.last_request_psn, is_sure)) {
    add_finding(violation->kind, stream_name(stream) + ": " + violation->message);
  }
}

std::optional<std::uint32_t> Analyser::match_answer(Stream& requester, const wire::Headers& answer) {
  std::vector<PendingRequest>& pending = requester.pending;
  const auto rest =
      std::ranges::find_if(pending, [&](const PendingRequest& request) { return request.psn - answer.psn > 0; });
  const bool is_sure = is_surely_paired(requester);
  const bool opens = answer.info().first;
  std::optional<std::uint32_t> asked;
  for (const PendingRequest& request : std::span(pending.begin(), rest)) {
    if (request.psn == answer.psn) {
      requester.totals.round_trips.add(now_ - request.sent);
      if (is_sure) asked = request.read_length;
    } else if (is_sure && opens && needs_own_answer(request.operation)) {
      requester.has_seen_loss = true;
      ++requester.peer->totals.psn_gaps;
      add_finding(Kind::psn_gap, fmt::format("{}: the response to PSN {} is missing", stream_name(*requester.peer),
                                             request.psn.value()));
    }
  }
  pending.erase(pending.begin(), rest);
  return asked;
}

void Analyser::note_step(Stream& stream, PsnSpace& space, const wire::Packet& packet, Sequence::Step step) {
  const Psn psn = packet.headers.psn;
  const bool continues =
      std::exchange(space.resend, step.place == Place::again ? std::optional(psn + 1) : std::nullopt) == psn;
  if (step.place != Place::again) count_new(stream.totals, packet);
  if (step.place == Place::next) return;
  stream.has_seen_loss = true;
  const std::string_view subject = packet.headers.info().is_response() ? "response " : "";
  if (step.place == Place::ahead) {
    ++stream.totals.psn_gaps;
    add_finding(Kind::psn_gap, fmt::format("{}: {}{} missing before this: lost, overtaken or not captured",
                                           stream_name(stream), subject, psn_range(step.expected, psn)));
  } else if (step.place == Place::restart) {
    ++stream.totals.psn_gaps;
    stream.is_peer_sure = false;
    if (stream.peer != nullptr) stream.peer->is_peer_sure = false;
    add_finding(Kind::psn_gap, fmt::format("{}: the {}PSN jumps from {} to {}; the QP may have been set up anew",
                                           stream_name(stream), subject, step.expected.value(), psn.value()));
  } else {
    ++stream.totals.retransmitted_packets;
    stream.totals.late_packets += step.place == Place::late ? 1 : 0;
    if (step.place == Place::late) return;
    add_finding(Kind::duplicate,
                fmt::format("{}: {}PSN {} comes again, where {} was next", stream_name(stream), subject, psn.value(),
                            step.expected.value()),
                continues);
  }
}

void Analyser::check_message(PsnSpace& space, const wire::Packet& packet, const MessageChecker::Context& context) {
  std::optional<Violation> violation = space.messages.check(packet.headers, packet.payload.size(), frame_, context);
  if (violation && std::ranges::count(findings_, violation->kind, &Finding::kind) == 0)
    add_finding(violation->kind, std::move(violation->message));
}

Report Analyser::finish() {
  report_.duration = report_.frames == 0 ? Duration{} : last_time_ - first_time_;
  report_.connections = streams_.connections();
  report_.pauses = pauses_.totals(last_time_);
  if (streams_.has_overflowed())
    report_.warnings.push_back(fmt::format(
        "only the first {} QPs were followed; split the capture to follow the others", StreamTable::max_streams));
  return std::move(report_);
}

}  // namespace uroce::analysis
