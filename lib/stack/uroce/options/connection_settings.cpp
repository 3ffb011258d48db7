#include "connection_settings.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/settings/table_reader.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::settings {
namespace {

Recovery parse_recovery(std::string_view text) {
  return static_cast<Recovery>(parse_choice(text, {"go-back-n", "selective"}));
}

Psn parse_psn(std::string_view text) { return Psn(integer(0, 0xFFFFFF)(text)); }

std::uint8_t parse_ecn(std::string_view text) {
  if (means_off(text)) return 0;
  const std::size_t bits = parse_choice(text, {"off", "ect1", "ect0", "ce", "on", "true", "yes"});
  return bits > 3 ? 2 : bits;
}

}  // namespace

void read_connection(const TableReader& table, ConnectOptions& options) {
  const auto read = [&](std::string_view key, auto& field, const auto& parse) {
    if (const auto value = table.get(key, parse)) field = *value;
  };
  read("mtu", options.path_mtu, parse_path_mtu);
  read("priority", options.path.priority, integer(0, 7));
  read("first_psn", options.first_psn, parse_psn);
  read("recovery", options.recovery, parse_recovery);
  read("rnr_retry", options.rnr_retry, integer(0, 7));
  read("rnr_timer", options.min_rnr_timer, integer(0, 31));
  read("roce_version", options.path.version, parse_roce_version);
  read("ack_timeout", options.timeout, integer(1, 31));
  read("retries", options.retry_count, integer(0, 7));
  // A lesson has the names that verbs gives these three, and may wait for ever.
  read("version", options.path.version, parse_roce_version);
  read("timeout", options.timeout, integer(0, 31));
  read("retry_count", options.retry_count, integer(0, 7));

  std::uint8_t dscp = options.path.traffic_class >> 2;
  std::uint8_t ecn = options.path.traffic_class & wire::ecn_mask;
  read("dscp", dscp, integer(0, 63));
  read("ecn", ecn, parse_ecn);
  options.path.traffic_class = dscp << 2 | ecn;
  // Congestion control would make the packets ECN-capable, and gets no signal from those that are not.
  if (table.has("ecn") && ecn == 0)
    options.congestion = std::make_shared<CongestionSettings>(CongestionSettings{CongestionSettings::Algorithm::none});
}

FixedPeer read_fixed_peer(const TableReader& table) {
  return {.qp = static_cast<std::uint32_t>(table.get("peer_qp", integer(0, wire::multicast_qp - 1)).value_or(0)),
          .psn = table.get("receive_psn", parse_psn).value_or(Psn{}),
          .qkey = static_cast<std::uint32_t>(table.get("qkey", integer(0, UINT32_MAX)).value_or(wire::rdma_cm_qkey)),
          .mac = table.get("peer_mac", MacAddress::parse)};
}

std::uint32_t parse_path_mtu(std::string_view text) {
  const auto bytes = static_cast<std::uint32_t>(size(0, UINT32_MAX)(text));
  wire::check_path_mtu(bytes, wire::max_path_mtu + wire::path_mtu_overhead);
  return bytes;
}

RoceVersion parse_roce_version(std::string_view text) {
  return parse_choice(text, {"1", "2", "v1", "v2"}) % 2 == 0 ? RoceVersion::v1 : RoceVersion::v2;
}

QpType parse_transport_among(std::string_view text, std::initializer_list<QpType> types) {
  std::vector<std::string> names;
  for (const QpType type : types) names.push_back(to_lower(name_of(type)));
  const std::string typed = to_lower(trim(text));
  if (std::ranges::count(std::array{"dc", "xrc", "mrc", "srd", "raweth", "uc", "ud"}, typed) >
      std::ranges::count(names, typed))
    throw std::invalid_argument(fmt::format("{} is not supported here; the transports are {} and {}", trim(text),
                                            joined(std::span(names).first(names.size() - 1)), names.back()));
  return types.begin()[parse_choice(text, {names.begin(), names.end()})];
}

}  // namespace uroce::settings
