#include "frame_reader.hpp"

#include <fmt/format.h>

#include <bit>

#include <uroce/inspect/summary.hpp>
#include <uroce/lessons/tcp_model.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/neighbour_message.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::lessons {
namespace {

using wire::Operation;

std::string_view kind_of(const wire::Headers& headers) {
  static constexpr std::array<std::string_view, 13> by_operation{
      "other", "send", "write", "read",          "compare_swap", "fetch_add", "other",
      "other", "cnp",  "probe", "read_response", "ack",          "atomic_ack"};
  static constexpr std::array<std::string_view, 4> by_syndrome{"ack", "rnr_nak", "other", "nak"};
  if (headers.opcode == wire::op::selective_ack) return "selective_ack";
  if (headers.info().operation == Operation::report) return headers.opcode == wire::op::mrc_sack ? "sack" : "nack";
  const Operation operation = headers.info().operation;
  return operation == Operation::ack ? by_syndrome.at(static_cast<std::size_t>(headers.syndrome.kind()))
                                     : by_operation.at(static_cast<std::size_t>(operation));
}

std::string_view position_of(const wire::OpcodeInfo& info) {
  if (info.first) return info.last ? "only" : "first";
  return info.last ? "last" : "middle";
}

void add_extension_facts(const wire::Headers& headers, Facts& facts) {
  const wire::OpcodeInfo& info = headers.info();
  if (info.reth != 0 || info.atomic_eth != 0) {
    facts["address"] = hexadecimal(headers.address);
    facts["rkey"] = hexadecimal(headers.rkey);
  }
  if (info.reth != 0) facts["length"] = decimal(headers.length);
  if (info.atomic_eth != 0) facts["operand"] = decimal(headers.operand);
  if (info.operation == Operation::compare_swap) facts["compare"] = decimal(headers.compare);
  if (info.atomic_ack_eth != 0) facts["original"] = decimal(headers.operand);
  if (info.immediate != 0) facts["immediate"] = hexadecimal(headers.immediate);
  if (info.deth != 0) {
    facts["qkey"] = hexadecimal(headers.qkey);
    facts["source_qp"] = hexadecimal(headers.source_qp);
  }
  if (info.aeth == 0) return;
  facts["msn"] = decimal(headers.msn);
  facts["syndrome"] = hexadecimal(headers.syndrome.value(), 2);
  if (headers.syndrome.kind() == wire::Syndrome::Kind::rnr)
    facts["wait"] = time_span(wire::rnr_delay(headers.syndrome.code()));
}

void add_cm_facts(const wire::CmMessage& message, Facts& facts) {
  using enum wire::CmKind;
  const wire::CmKind kind = message.kind;
  facts["kind"] = word(to_lower(name_of(kind)));
  if (kind == req || kind == sidr_req) facts["port"] = decimal(message.service_id & 0xFFFF);
  if (kind == req) facts["mtu"] = decimal(inspect::path_mtu_of_code(message.mtu_code));
  if (kind == req || kind == rep) facts["first_psn"] = decimal(message.psn);
  if (kind == req || kind == rep || kind == sidr_rep) facts["offered_qp"] = hexadecimal(message.qp);
  if (kind == rej) facts["reason"] = decimal(message.reason);
}

void add_roce_facts(const wire::Packet& packet, std::size_t frame_bytes, Facts& facts) {
  const wire::Headers& headers = packet.headers;
  const bool is_v1 = packet.encapsulation == wire::Encapsulation::grh;
  facts["kind"] = word(kind_of(headers));
  facts["version"] = decimal(is_v1 ? 1 : 2);
  if (!is_v1) facts["source_port"] = decimal(packet.udp_source_port);
  facts["dscp"] = decimal(packet.ip.traffic_class >> 2);
  facts["marked"] = flag(packet.congested());
  facts["opcode"] = hexadecimal(headers.opcode, 2);
  if (headers.opcode < 0x80 || wire::is_mrc(headers.opcode))
    facts["transport"] = word(inspect::transport_name(wire::service_of(headers.opcode)));
  facts["position"] = word(position_of(headers.info()));
  facts["qp"] = hexadecimal(headers.dest_qp);
  facts["psn"] = decimal(headers.psn.value());
  facts["ack_request"] = flag(headers.ack_request);
  facts["payload"] = decimal(packet.payload.size());
  facts["pad"] = decimal(-packet.payload.size() % 4);
  facts["overhead"] = decimal(frame_bytes - packet.payload.size());
  facts["icrc"] = hexadecimal(wire::icrc_as_shown(packet.icrc), 8);
  add_extension_facts(headers, facts);
  if (headers.dest_qp != wire::cm_qp) return;
  if (const auto message = wire::parse_cm(packet.payload)) add_cm_facts(*message, facts);
}

void describe_other(const wire::Ethernet& ethernet, Event& event) {
  event.facts["kind"] = word("other");
  event.text = "not RoCE";
  if (const auto pause = wire::parse_pause(ethernet)) {
    const unsigned priority = std::countr_zero(pause->priorities) % wire::priority_count;
    const std::uint16_t quanta = pause->quanta.at(priority);
    event.facts["kind"] = word(quanta == 0 ? "resume" : "pause");
    event.facts["priority"] = decimal(priority);
    event.facts["quanta"] = decimal(quanta);
    event.text = inspect::summarise(*pause);
  } else if (const auto segment = TcpSegment::in(ethernet)) {
    event.facts["kind"] = word("tcp");
    event.facts["payload"] = decimal(segment->size);
    event.text = segment->size == 0
                     ? fmt::format("TCP ACK, expects byte {}", segment->acknowledgement)
                     : fmt::format("TCP, bytes {} to {}", segment->sequence, segment->sequence + segment->size - 1);
  } else if (const auto message = wire::parse_neighbour_message(ethernet)) {
    event.facts["kind"] = word(message->is_answer ? "is_at" : "who_has");
    event.text = inspect::summarise(*message);
  }
}

}  // namespace

Event FrameReader::read(Bytes frame, Time time) {
  Event event{.time = time, .frame = {frame.begin(), frame.end()}};
  wire::Packet packet;
  if (const Fault fault = wire::parse_frame(frame, packet); fault.reason == Drop::trimmed) {
    event.text = inspect::summarise_trimmed(packet.headers);
    event.facts = {{"kind", word("trimmed")}, {"psn", decimal(packet.headers.psn.value())}};
  } else if (fault) {
    describe_other(packet.ethernet, event);
  } else {
    event.text = inspect::summarise(packet);
    add_roce_facts(packet, frame.size(), event.facts);
    event.facts["resent"] = flag(is_resent(packet));
  }
  event.facts["frame"] = decimal(++count_);
  event.facts["time"] = time_span(time);
  event.facts["frame_bytes"] = decimal(frame.size());
  event.facts["ether_type"] = hexadecimal(packet.ethernet.type, 4);
  return event;
}

bool FrameReader::is_resent(const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  if (info.meth != 0) return packet.headers.retransmitted;
  const bool takes_a_psn = info.operation < Operation::cnp || info.operation == Operation::read_response;
  return takes_a_psn && info.deth == 0 &&
         !seen_.emplace(packet.ip.destination, packet.headers.dest_qp, info.is_response(), packet.headers.psn.value())
              .second;
}

}  // namespace uroce::lessons
