#include "packet_rules.hpp"

#include <fmt/format.h>

#include <uroce/inspect/vendor_opcodes.hpp>
#include <uroce/wire/cm_message.hpp>

namespace uroce::analysis {
namespace {

using wire::Operation;

/// A sender's own capture shows the frame before its NIC fills the checksum in.
bool is_offloaded_checksum(const Fault& fault) { return fault.reason == Drop::bad_ip_checksum && fault.received == 0; }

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

std::optional<Violation> check_packet_rules(const inspect::Dissection& dissection) {
  if (dissection.fault() && !is_offloaded_checksum(dissection.fault()))
    return Violation{Kind::malformed, dissection.fault_text()};
  const wire::Headers& headers = dissection.packet().headers;
  if (!dissection.has_headers() || (inspect::is_in_vendor_range(headers.opcode) && headers.info().meth == 0))
    return std::nullopt;
  if (headers.info().aeth != 0 && is_reserved(headers.syndrome))
    return Violation{Kind::malformed,
                     fmt::format("its AETH has the reserved syndrome {:#04x}", headers.syndrome.value())};
  const bool is_transfer = headers.info().operation == Operation::write || headers.info().operation == Operation::read;
  if (is_transfer && headers.info().reth != 0 && headers.length > wire::max_message_bytes)
    return Violation{Kind::length_mismatch,
                     fmt::format("its RETH announces {} bytes, and a message has at most 2 GiB", headers.length)};
  const std::size_t size = dissection.packet().payload.size();
  const std::string rule = wrong_size(headers, size);
  if (rule.empty()) return std::nullopt;
  return Violation{Kind::length_mismatch,
                   fmt::format("this {} carries {} bytes, but {}", wire::opcode_name(headers.opcode), size, rule)};
}

}  // namespace uroce::analysis
