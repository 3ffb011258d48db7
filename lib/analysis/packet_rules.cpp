#include "packet_rules.hpp"

#include <fmt/format.h>

#include <uroce/wire/cm_message.hpp>

namespace uroce::analysis {
namespace {

using wire::Operation;

/// Faults that are only uroce's reasons to drop a frame, or the capture's doing.
bool is_excused(const inspect::Dissection& dissection) {
  const Fault& fault = dissection.fault();
  // A sender's own capture shows the frame before its NIC fills the checksum in.
  if (fault.reason == Drop::bad_ip_checksum) return fault.received == 0;
  return (fault.reason == Drop::unknown_opcode || fault.reason == Drop::bad_length) &&
         is_foreign(dissection.packet().headers.opcode);
}

std::string wrong_size(const wire::Headers& headers, std::size_t size) {
  const wire::OpcodeInfo& info = headers.info();
  if (size > wire::max_path_mtu) return fmt::format("the largest path MTU is {}", wire::max_path_mtu);
  if (!info.last && !wire::is_path_mtu(size)) return "all but a message's last packet carry one whole path MTU";
  if (!info.first && size == 0) return "a Last packet carries at least one";
  if (info.operation == Operation::atomic_write && size != sizeof(std::uint64_t)) return "it always carries 8";
  if (info.deth != 0 && headers.dest_qp == wire::cm_qp && size != wire::mad_bytes) return "QP 1 takes only 256";
  if (info.operation == Operation::write && info.first && (info.last ? headers.length != size : headers.length <= size))
    return fmt::format("its RETH announces {} for the whole message", headers.length);
  return "";
}

bool is_reserved(wire::Syndrome syndrome) {
  using enum wire::Syndrome::Kind;
  return syndrome.value() >= 0x80 || syndrome.kind() == reserved || (syndrome.kind() == nak && syndrome.code() > 4);
}

}  // namespace

bool is_foreign(std::uint8_t opcode) {
  constexpr std::uint8_t last_of_rd = 0x55;
  constexpr std::uint8_t infiniband_cnp = 0x80;
  const std::uint8_t operation = opcode & 0x1F;
  switch (wire::service_of(opcode)) {
    case wire::Service::rd:
      return opcode <= last_of_rd;
    case wire::Service::xrc:
      return operation == wire::op::flush || operation == wire::op::atomic_write;
    default:
      return opcode == infiniband_cnp || opcode >= static_cast<std::uint8_t>(wire::Service::vendor);
  }
}

std::optional<Breach> judge_form(const inspect::Dissection& dissection) {
  if (dissection.fault() && !is_excused(dissection)) return Breach{Kind::malformed, dissection.fault().to_string()};
  const wire::Headers& headers = dissection.packet().headers;
  if (!dissection.has_headers() || is_foreign(headers.opcode)) return std::nullopt;
  if (headers.info().aeth != 0 && is_reserved(headers.syndrome))
    return Breach{Kind::malformed, fmt::format("its AETH has the reserved syndrome {:#04x}", headers.syndrome.value())};
  const bool is_transfer = headers.info().operation == Operation::write || headers.info().operation == Operation::read;
  if (is_transfer && headers.info().reth != 0 && headers.length > wire::max_message_bytes)
    return Breach{Kind::length_mismatch,
                  fmt::format("its RETH announces {} bytes, and a message has at most 2 GiB", headers.length)};
  const std::size_t size = dissection.packet().payload.size();
  const std::string rule = wrong_size(headers, size);
  if (rule.empty()) return std::nullopt;
  return Breach{Kind::length_mismatch,
                fmt::format("this {} carries {} bytes, but {}", wire::opcode_name(headers.opcode), size, rule)};
}

}  // namespace uroce::analysis
