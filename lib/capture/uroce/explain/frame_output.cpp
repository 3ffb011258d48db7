#include "frame_output.hpp"

#include <fmt/format.h>

namespace uroce::cli {
namespace {

using inspect::Dissection;
using inspect::IcrcVerdict;

bool names_memory(const Dissection& dissection) {
  const wire::OpcodeInfo& info = dissection.packet().headers.info();
  return dissection.has_headers() && (info.reth != 0 || info.atomic_eth != 0);
}

std::string icrc_text(const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  switch (dissection.icrc()) {
    case IcrcVerdict::good:
      return "ICRC ok";
    case IcrcVerdict::bad:
      return fmt::format("ICRC BAD: {:#010x}, should be {:#010x}", wire::icrc_as_shown(packet.icrc),
                         wire::icrc_as_shown(dissection.expected_icrc()));
    case IcrcVerdict::not_checked:
      break;
  }
  return dissection.cut() ? "ICRC not checked: cut by the capture's snap length, so not captured" : "ICRC not checked";
}

void add_extension_fields(JsonObject& object, const Dissection& dissection) {
  const wire::Headers& headers = dissection.packet().headers;
  const wire::OpcodeInfo& info = headers.info();
  const auto add = [&](bool present, const char* key, std::uint64_t value) {
    if (present) object.push_back({key, value});
  };
  add(true, "payload_bytes", dissection.packet().payload.size());
  add(names_memory(dissection), "address", headers.address);
  add(names_memory(dissection) || info.ieth != 0, "rkey", headers.rkey);
  add(info.reth != 0, "length", headers.length);
  add(info.aeth != 0, "syndrome", headers.syndrome.value());
  add(info.aeth != 0, "msn", headers.msn);
  add(info.immediate != 0, "immediate", headers.immediate);
  add(info.deth != 0, "qkey", headers.qkey);
  add(info.deth != 0, "source_qp", headers.source_qp);
}

}  // namespace

std::string decoded_line(std::uint64_t number, Duration elapsed, const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  std::string line = fmt::format("{:>5} {:>10.6f}  ", number, to_seconds(elapsed));
  if (packet.has_bth)
    line += fmt::format("{} > {}  QP {:<#6x}  ", dissection.source(), dissection.destination(), packet.headers.dest_qp);
  if (dissection.pause()) line += dissection.source() + "  ";
  line += dissection.summary();
  if (names_memory(dissection))
    line += fmt::format(", at {:#x}, R_Key {:#x}", packet.headers.address, packet.headers.rkey);
  if (packet.has_bth && packet.headers.ack_request) line += ", AckReq";
  if (packet.ethernet.vlan.tagged())
    line += fmt::format(", VLAN {} priority {}", packet.ethernet.vlan.id, packet.ethernet.vlan.priority);
  if (packet.encapsulation == wire::Encapsulation::grh)
    line += dissection.is_infiniband() ? ", InfiniBand" : ", RoCE v1";
  inspect::Wrapping on_the_wire = dissection.wrapping();
  on_the_wire.link = inspect::LinkHeader::ethernet;  // a frame's line is the same however it was captured
  if (const std::string wrapping = on_the_wire.to_string(); !wrapping.empty()) line += ", " + wrapping;
  if (!dissection.is_roce()) return line;
  if (dissection.fault()) line += fmt::format("  [MALFORMED: {}]", dissection.fault_text());
  return fmt::format("{}  [{}]", line, icrc_text(dissection));
}

JsonObject decoded_object(std::uint64_t number, Duration elapsed, const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  JsonObject object{{"frame", number}, {"time", to_seconds(elapsed)}};
  const auto add = [&](bool known, JsonField field) {
    if (!known) field.value = nullptr;
    object.push_back(std::move(field));
  };
  add(packet.has_bth, {"source", dissection.source()});
  add(packet.has_bth, {"destination", dissection.destination()});
  add(packet.has_bth, {"opcode", std::uint64_t{packet.headers.opcode}});
  add(packet.has_bth, {"dest_qp", std::uint64_t{packet.headers.dest_qp}});
  add(packet.has_bth, {"psn", std::uint64_t{packet.headers.psn.value()}});
  add(packet.has_bth, {"ack_request", packet.headers.ack_request});
  add(dissection.icrc() != IcrcVerdict::not_checked, {"icrc_ok", dissection.icrc() == IcrcVerdict::good});
  object.push_back({"cut", dissection.cut()});
  object.push_back({"summary", dissection.summary()});
  if (packet.ethernet.vlan.tagged()) object.push_back({"vlan", std::uint64_t{packet.ethernet.vlan.id}});
  if (dissection.has_headers()) add_extension_fields(object, dissection);
  if (const Fault& fault = dissection.fault()) {
    object.push_back({"malformed/kind", std::string(name_of(fault.reason))});
    object.push_back({"malformed/message", dissection.fault_text()});
  }
  if (const std::string wrapping = dissection.wrapping().to_string(); !wrapping.empty())
    object.push_back({"wrapping", wrapping});
  if (const std::optional<wire::Pause>& pause = dissection.pause()) {
    object.push_back({"source_mac", dissection.source()});
    for (unsigned priority = 0; priority < wire::priority_count; ++priority) {
      object.push_back({fmt::format("pause_quanta/{}", priority), nullptr});
      if (pause->names(priority)) object.back().value = std::uint64_t{pause->quanta[priority]};
    }
  }
  return object;
}

JsonField field_value(std::string key, const explain::Field& field, const Dissection& dissection) {
  if (field.number) return {std::move(key), *field.number};
  if (field.style == explain::FieldStyle::bytes)
    return {std::move(key), explain::hex_of(field.bytes_in(dissection.captured()))};
  if (field.cut) return {std::move(key), nullptr};
  return {std::move(key), field.plain_value};
}

}  // namespace uroce::cli
