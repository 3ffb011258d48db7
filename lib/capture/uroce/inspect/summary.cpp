#include "summary.hpp"

#include <fmt/format.h>

#include <array>

#include <uroce/base/text.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/mrc.hpp>
#include <uroce/wire/selective_ack.hpp>

namespace uroce::inspect {
namespace {

using wire::CmKind;
using wire::Operation;

std::string byte_count(std::size_t count) { return counted(count, "byte"); }

std::string request_details(const wire::CmMessage& message) {
  const std::uint32_t bytes = path_mtu_of_code(message.mtu_code);
  const std::string mtu = bytes != 0 ? std::to_string(bytes) : fmt::format("code {}", message.mtu_code);
  return fmt::format(", port {}, {} QP {:#x}, MTU {}, expects PSN {}", message.service_id & 0xFFFF,
                     transport_name(service_of_code(message.transport)), message.qp, mtu, message.psn);
}

std::string cm_details(const wire::CmMessage& message) {
  switch (message.kind) {
    case CmKind::req:
      return request_details(message);
    case CmKind::mra:
      return fmt::format(", wait {:.3g} s", to_seconds(wire::timeout_of(message.timeout)));
    case CmKind::rej:
      return ", " + wire::describe_reject_reason(message.reason);
    case CmKind::rep:
      return fmt::format(", QP {:#x}, expects PSN {}", announced_qp(message), message.psn);
    case CmKind::dreq:
      return fmt::format(", QP {:#x}", message.qp);
    case CmKind::sidr_req:
      return fmt::format(", port {}", message.service_id & 0xFFFF);
    case CmKind::sidr_rep:
      if (message.reason != wire::sidr_status::ok) return fmt::format(", refused (status {})", message.reason);
      return fmt::format(", QP {:#x}, Q_Key {:#x}", message.qp, message.qkey);
    case CmKind::rtu:
    case CmKind::drep:
      break;
  }
  return "";
}

std::string operation_details(const wire::Headers& headers, std::size_t payload_bytes) {
  switch (headers.info().operation) {
    case Operation::read:
      return ", for " + byte_count(headers.length);
    case Operation::compare_swap:
      return fmt::format(", compare {}, swap {}", headers.compare, headers.operand);
    case Operation::fetch_add:
      return fmt::format(", add {}", headers.operand);
    case Operation::atomic_ack:
      return fmt::format(", original value {}", headers.operand);
    case Operation::flush:
      return (headers.flush & wire::flush_whole_region) != 0 ? ", whole region" : ", for " + byte_count(headers.length);
    default:
      if (headers.info().reth != 0 && headers.length != payload_bytes)
        return fmt::format(", {} of {}", payload_bytes, byte_count(headers.length));
      return ", " + byte_count(payload_bytes);
  }
}

/// The syndrome says more than the opcode here, since NAKs have the opcode of an ACK.
std::string summarise_ack(const wire::Headers& headers) {
  return fmt::format("{} {}, PSN {}", transport_name(wire::service_of(headers.opcode)), headers.syndrome.to_string(),
                     headers.psn.value());
}

std::string held_runs(const wire::Packet& packet) {
  const std::optional<wire::SelectiveAck> report = wire::SelectiveAck::parse(packet.payload);
  if (!report) return ", malformed";
  std::string runs;
  for (const auto& [offset, count] : std::span(report->runs).first(report->run_count))
    runs += fmt::format("{} {}-{}", runs.empty() ? ", holds" : ",", (packet.headers.psn + 1 + offset).value(),
                        (packet.headers.psn + offset + count).value());
  return runs;
}

std::string sack_details(const wire::Packet& packet) {
  const std::optional<wire::mrc::Sack> sack = wire::mrc::Sack::parse(packet.payload);
  if (!sack) return ", malformed";
  std::string text;
  for (std::uint64_t bits = sack->bitmap; bits != 0; bits &= bits + (bits & -bits)) {
    const int skipped = std::countr_zero(bits);
    const Psn first = sack->cumulative + (sack->bitmap_offset + skipped);
    text += fmt::format("{} {}-{}", text.empty() ? ", has" : ",", first.value(),
                        (first + (std::countr_one(bits >> skipped) - 1)).value());
  }
  if (sack->answers_probe) text += ", answers a probe";
  if (sack->mark == wire::mrc::Sack::Mark::none) return text;
  return text + (sack->mark == wire::mrc::Sack::Mark::congested ? ", path congested" : ", path bad");
}

std::string nack_details(const wire::Packet& packet) {
  const std::optional<wire::mrc::Nack> nack = wire::mrc::Nack::parse(packet.payload);
  if (!nack) return ", malformed";
  const std::string_view name = wire::mrc::Nack::name_of(nack->reason);
  return name.empty() ? fmt::format(", reason {:#04x}", nack->reason) : fmt::format(", {}", name);
}

std::string summarise_transport(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  if (info.operation == Operation::cnp) return "CNP, congestion notification";
  if (headers.opcode == wire::op::selective_ack) return summarise_bth(headers) + held_runs(packet);
  if (info.operation == Operation::report)
    return summarise_bth(headers) +
           (headers.opcode == wire::op::mrc_sack ? sack_details(packet) : nack_details(packet));
  if (info.operation == Operation::probe) return summarise_bth(headers);
  if (info.operation == Operation::ack) return summarise_ack(headers);
  if (info.deth != 0 && headers.dest_qp == wire::cm_qp)
    if (const auto message = wire::parse_cm(packet.payload))
      return fmt::format("CM {}{}", wire::name_of(message->kind), cm_details(*message));

  std::string line = summarise_bth(headers) + operation_details(headers, packet.payload.size());
  if (info.immediate != 0) line += fmt::format(", immediate {:#x}", headers.immediate);
  if (info.ieth != 0) line += fmt::format(", R_Key {:#x}", headers.rkey);
  if (info.xrceth != 0) line += fmt::format(", SRQ {:#x}", headers.source_qp);
  if (info.deth != 0) line += fmt::format(", from QP {:#x}", headers.source_qp);
  if (info.aeth != 0 && headers.syndrome.kind() != wire::Syndrome::Kind::ack)
    line += ", " + headers.syndrome.to_string();
  if (info.meth != 0 && headers.retransmitted) line += ", retransmitted";
  if (headers.solicited) line += ", solicited";
  return line;
}

}  // namespace

std::string_view transport_name(wire::Service service) {
  static constexpr std::array<std::string_view, 8> names{"RC", "UC", "RD", "UD", "", "XRC", "MRC", ""};
  return names[static_cast<unsigned>(service) >> 5];
}

wire::Service service_of_code(std::uint8_t code) {
  using enum wire::Service;
  return std::array{rc, uc, rd, xrc}.at(code);
}

std::uint32_t announced_qp(const wire::CmMessage& message) { return message.qp != 0 ? message.qp : message.eecn; }

std::string summarise(const wire::Packet& packet) {
  return summarise_transport(packet) + (packet.congested() ? ", CE mark" : "");
}

std::string summarise(const wire::Pause& pause) {
  const auto order = [](std::uint16_t quanta, std::string_view whom) {
    return quanta == 0 ? fmt::format(", resume {}", whom) : fmt::format(", pause {} for {} quanta", whom, quanta);
  };
  if (pause.priorities == 0xFF && std::ranges::count(pause.quanta, pause.quanta[0]) == wire::priority_count)
    return "Flow control" + order(pause.quanta[0], "all priorities");
  std::string line = "PFC";
  for (unsigned priority = 0; priority < wire::priority_count; ++priority)
    if (pause.names(priority)) line += order(pause.quanta[priority], fmt::format("priority {}", priority));
  return line;
}

std::string summarise(const wire::NeighbourMessage& message) {
  const std::string_view protocol = message.sender.is_v4() ? "ARP" : "ND";
  if (!message.is_answer) return fmt::format("{}: who has {}?", protocol, message.target.to_string());
  return fmt::format("{}: {} is at {}", protocol, message.sender.to_string(), message.sender_mac.to_string());
}

std::string summarise_trimmed(const wire::Headers& headers) { return summarise_bth(headers) + ", trimmed by a switch"; }

std::string summarise_bth(const wire::Headers& headers) {
  return fmt::format("{}, PSN {}", wire::opcode_name(headers.opcode), headers.psn.value());
}

}  // namespace uroce::inspect
