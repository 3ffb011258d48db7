#include "frame_output.hpp"

#include <fmt/format.h>

#include "icrc_steps.hpp"
#include "overhead.hpp"

namespace uroce::explain {
namespace {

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

void add_extension_fields(Json& object, const Dissection& dissection) {
  const wire::Headers& headers = dissection.packet().headers;
  const wire::OpcodeInfo& info = headers.info();
  const auto add = [&](bool present, const char* key, std::uint64_t value) {
    if (present) object[key] = value;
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

Json field_value(const Field& field, const Dissection& dissection) {
  if (field.number) return *field.number;
  if (field.style == FieldStyle::bytes) return hex_of(field.bytes_in(dissection.captured()));
  return null_unless(!field.cut, field.plain_value);
}

}  // namespace

std::string decoded_line(std::uint64_t number, Duration elapsed, const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  std::string line = fmt::format("{:>5} {:>10.6f}  ", number, to_seconds(elapsed));
  if (packet.has_bth)
    line += fmt::format("{} > {}  QP {:<#6x}  ", dissection.source(), dissection.destination(), packet.headers.dest_qp);
  if (dissection.pause()) line += dissection.source() + "  ";
  if (dissection.ultra_ethernet()) line += fmt::format("{} > {}  ", dissection.source(), dissection.destination());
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
  if (!dissection.is_roce() || dissection.trimmed_from()) return line;
  if (dissection.fault()) line += fmt::format("  [MALFORMED: {}]", dissection.fault_text());
  return fmt::format("{}  [{}]", line, icrc_text(dissection));
}

Json decoded_json(std::uint64_t number, Duration elapsed, const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  Json object{
      {"frame", number},
      {"time", to_seconds(elapsed)},
      {"source", null_unless(dissection.has_addresses(), dissection.source())},
      {"destination", null_unless(dissection.has_addresses(), dissection.destination())},
      {"opcode", null_unless(packet.has_bth, packet.headers.opcode)},
      {"dest_qp", null_unless(packet.has_bth, packet.headers.dest_qp)},
      {"psn", null_unless(packet.has_bth, packet.headers.psn.value())},
      {"ack_request", null_unless(packet.has_bth, packet.headers.ack_request)},
      {"icrc_ok", null_unless(dissection.icrc() != IcrcVerdict::not_checked, dissection.icrc() == IcrcVerdict::good)},
      {"cut", dissection.cut()},
      {"summary", dissection.summary()}};
  if (packet.ethernet.vlan.tagged()) object["vlan"] = packet.ethernet.vlan.id;
  if (dissection.has_headers()) add_extension_fields(object, dissection);
  if (const Fault& fault = dissection.fault(); fault && !dissection.ultra_ethernet())
    object["malformed"] = {{"kind", name_of(fault.reason)}, {"message", dissection.fault_text()}};
  if (const std::string wrapping = dissection.wrapping().to_string(); !wrapping.empty()) object["wrapping"] = wrapping;
  if (const std::optional<wire::Pause>& pause = dissection.pause()) {
    object["source_mac"] = dissection.source();
    for (unsigned priority = 0; priority < wire::priority_count; ++priority)
      object["pause_quanta"].push_back(null_unless(pause->names(priority), pause->quanta[priority]));
  }
  return object;
}

Json field_values(const Dissection& dissection) {
  Json values = Json::object();
  for (const Field& field : fields_of(dissection)) values[field.key] = field_value(field, dissection);
  return values;
}

Json explained_json(std::uint64_t number, Duration elapsed, const Dissection& dissection) {
  Json object = decoded_json(number, elapsed, dissection);
  object["hex"] = hex_of(dissection.captured());
  for (const Field& field : fields_of(dissection))
    object["fields"].push_back({{"key", field.key},
                                {"header", field.header},
                                {"name", field.name},
                                {"value", field_value(field, dissection)},
                                {"text", field.value},
                                {"bit_offset", field.bit_offset},
                                {"bits", field.bit_count},
                                {"masked", field.masked},
                                {"purpose", field.purpose}});
  if (!dissection.is_roce()) return object;
  for (const IcrcStep& step : icrc_steps(dissection)) {
    object["icrc_steps"].push_back(step.text);
    if (!step.bytes.empty()) object["icrc_input"] = hex_of(step.bytes);
  }
  if (!dissection.has_headers() || dissection.is_infiniband()) return object;
  const Overhead overhead(dissection.packet());
  object["overhead"] = {{"with_icrc", overhead.with_icrc()},
                        {"with_fcs", overhead.with_fcs()},
                        {"on_the_wire", overhead.on_the_wire()},
                        {"infiniband", overhead.infiniband()}};
  return object;
}

}  // namespace uroce::explain
