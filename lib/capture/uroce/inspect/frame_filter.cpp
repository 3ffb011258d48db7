#include "frame_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>

#include "opcode_names.hpp"

namespace uroce::inspect {

void FrameFilter::add_qps(std::string_view list) {
  for (const std::string_view text : split(list, ',')) {
    const std::uint64_t qp = parse_integer(text);
    if (qp > wire::multicast_qp)
      throw std::invalid_argument(fmt::format("a QP number has 24 bits, and {:#x} has more", qp));
    qps_.push_back(qp);
  }
}

void FrameFilter::add_opcodes(std::string_view list) {
  for (const std::string_view text : split(list, ',')) {
    const std::string name = to_lower(text);
    if (name == "nak")
      naks_ = true;
    else if (name == "rnr")
      rnr_naks_ = true;
    else if (name == "cm")
      cm_messages_ = true;
    else if (name == "pfc" || name == "pause")
      pauses_ = true;
    else if (name == "uet")
      ultra_ethernet_ = true;
    else if (const std::optional<wire::CmKind> kind = cm_kind_named(text))
      cm_kinds_.push_back(*kind);
    else
      for (const std::uint8_t opcode : opcodes_named(text)) opcodes_.set(opcode);
  }
}

void FrameFilter::add_addresses(std::string_view list) {
  for (const std::string_view text : split(list, ',')) {
    const bool is_mac = text.size() == 17 && text.find("::") == std::string_view::npos &&
                        std::ranges::count(text, ':') + std::ranges::count(text, '-') == 5;
    if (is_mac)
      macs_.push_back(MacAddress::parse(text));
    else
      subnets_.push_back(Subnet::parse(text));
  }
}

bool FrameFilter::matches(const Dissection& dissection) const {
  return (qps_.empty() || matches_qp(dissection)) && (!has_opcodes() || matches_opcode(dissection)) &&
         ((subnets_.empty() && macs_.empty()) || matches_address(dissection));
}

bool FrameFilter::matches_qp(const Dissection& dissection) const {
  const wire::Headers& headers = dissection.packet().headers;
  const bool names_source = dissection.has_headers() && headers.info().deth != 0;
  return dissection.packet().has_bth && std::ranges::any_of(qps_, [&](std::uint32_t qp) {
           return qp == headers.dest_qp || (names_source && qp == headers.source_qp);
         });
}

bool FrameFilter::matches_opcode(const Dissection& dissection) const {
  if (dissection.ultra_ethernet()) return ultra_ethernet_;
  if (!dissection.packet().has_bth) return pauses_ && dissection.pause();
  const wire::Headers& headers = dissection.packet().headers;
  if (opcodes_[headers.opcode] || (cm_messages_ && headers.dest_qp == wire::cm_qp)) return true;
  if (headers.dest_qp == wire::cm_qp)
    if (const auto message = wire::parse_cm(dissection.packet().payload))
      return std::ranges::count(cm_kinds_, message->kind) != 0;
  if (!dissection.has_headers() || headers.info().aeth == 0) return false;
  const wire::Syndrome::Kind kind = headers.syndrome.kind();
  return kind == wire::Syndrome::Kind::rnr ? naks_ || rnr_naks_ : naks_ && kind == wire::Syndrome::Kind::nak;
}

bool FrameFilter::matches_address(const Dissection& dissection) const {
  const wire::Packet& packet = dissection.packet();
  const auto has_mac = [&](const MacAddress& mac) {
    return mac == packet.ethernet.source || mac == packet.ethernet.destination;
  };
  const auto has_ip = [&](const Subnet& subnet) {
    return subnet.contains(packet.ip.source) || subnet.contains(packet.ip.destination);
  };
  return std::ranges::any_of(macs_, has_mac) || (dissection.has_addresses() && std::ranges::any_of(subnets_, has_ip));
}

}  // namespace uroce::inspect
