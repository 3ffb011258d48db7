#include "vendor_opcodes.hpp"

#include <algorithm>

#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/mrc.hpp>
#include <uroce/wire/selective_ack.hpp>
#include <uroce/wire/telemetry.hpp>

namespace uroce::inspect {
namespace {

bool has_mrc_form(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const std::size_t size = packet.payload.size();
  if (headers.info().meth != 0) return size <= headers.length && headers.length <= wire::max_message_bytes;
  if (headers.info().aeth != 0)
    return headers.syndrome.kind() == wire::Syndrome::Kind::nak || headers.syndrome == wire::Syndrome::ack();
  return size == control_payload_bytes(headers.opcode) ||
         (headers.opcode == wire::op::mrc_sack && size == wire::mrc::Sack::seth_bytes);
}

bool has_our_form(const wire::Packet& packet, bool is_cut) {
  const wire::Headers& headers = packet.headers;
  if (wire::is_mrc(headers.opcode)) return has_mrc_form(packet);
  if (headers.opcode == wire::op::telemetry_request || headers.opcode == wire::op::telemetry_reply)
    return wire::Telemetry::parse(packet.payload).has_value();
  if (headers.opcode == wire::op::probe) return packet.payload.size() == wire::probe_payload_bytes;
  return headers.opcode == wire::op::selective_ack && packet.payload.size() >= wire::SelectiveAck::fixed_bytes &&
         (is_cut || wire::SelectiveAck::parse(packet.payload));
}

/// Both packets start with a counter that runs from 1, and only while packets are lost.
bool has_our_values(const wire::Packet& packet, bool is_cut) {
  const wire::Headers& headers = packet.headers;
  if (headers.opcode > wire::op::probe) return true;
  const std::uint32_t counter = is_cut ? 1 : load_be32(packet.payload.data());
  if (headers.opcode == wire::op::probe) return headers.ack_request && counter != 0 && counter < 1U << 16;
  return !headers.ack_request && headers.syndrome.value() <= wire::Syndrome::unlimited_credits && counter != 0 &&
         counter < 1U << 24;
}

}  // namespace

std::size_t control_payload_bytes(std::uint8_t opcode) {
  using namespace wire::op;
  static const std::map<std::uint8_t, std::size_t> sizes{{selective_ack, wire::SelectiveAck::fixed_bytes},
                                                         {probe, wire::probe_payload_bytes},
                                                         {telemetry_request, wire::Telemetry::size},
                                                         {telemetry_reply, wire::Telemetry::size},
                                                         {mrc_endpoint_request, wire::mrc::erth_bytes},
                                                         {mrc_endpoint_response, wire::mrc::eeth_bytes},
                                                         {mrc_sack, wire::mrc::Sack::size},
                                                         {mrc_nack, wire::mrc::Nack::size},
                                                         {mrc_probe, wire::mrc::Probe::size}};
  return sizes.contains(opcode) ? sizes.at(opcode) : 0;
}

std::string_view foreign_opcode_kind(std::uint8_t opcode) {
  constexpr std::uint8_t infiniband_cnp = 0x80;
  const std::uint8_t operation = opcode & 0x1F;
  if (is_in_vendor_range(opcode)) return "A vendor's own";
  if (opcode == infiniband_cnp) return "InfiniBand CNP";
  if (wire::service_of(opcode) == wire::Service::rd) return "RD or a vendor's DC transport";
  if (wire::service_of(opcode) != wire::Service::xrc) return "";
  if (operation == wire::op::flush) return "XRC FLUSH";
  return operation == wire::op::atomic_write ? "XRC ATOMIC WRITE" : "";
}

VendorOpcodes::Owner& VendorOpcodes::owner_between_hosts(const wire::Packet& packet) {
  constexpr std::size_t max_pairs = 1 << 16;
  if (owners_.size() == max_pairs) owners_.clear();
  return owners_[std::minmax(packet.ip.source, packet.ip.destination)];
}

void VendorOpcodes::observe_cm(const wire::Packet& packet) {
  const std::optional<wire::CmMessage> message = wire::parse_cm(packet.payload);
  if (message && message->kind == wire::CmKind::rep &&
      (message->qkey == wire::agrees_to_selective || message->qkey == wire::mrc::agrees_to_mrc))
    owner_between_hosts(packet) = Owner::uroce;
}

bool VendorOpcodes::is_ours(const wire::Packet& packet, bool has_headers, bool is_cut) {
  const bool may_be_ours = packet.headers.info().operation != wire::Operation::unknown;
  Owner& owner = owner_between_hosts(packet);
  if (may_be_ours && is_cut && !has_headers) return owner == Owner::uroce;
  const bool has_form = has_headers && has_our_form(packet, is_cut);
  if (owner == Owner::uroce) return has_form;
  if (!has_form || !has_our_values(packet, is_cut)) owner = Owner::other;
  return owner != Owner::other;
}

}  // namespace uroce::inspect
