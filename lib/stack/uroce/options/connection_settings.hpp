#pragma once

#include <uroce/api/connect_options.hpp>

// A connection's settings, as command lines, scenarios, lessons and the daemon's file give them. Each of those allows
// some of the keys. What is not given stays as it was. Errors are std::invalid_argument.
namespace uroce::settings {

class TableReader;

void read_connection(const TableReader& table, ConnectOptions& options);
/// From the keys `peer_qp`, `peer_mac`, `receive_psn` and `qkey`.
FixedPeer read_fixed_peer(const TableReader& table);

/// "1024" or "1k".
std::uint32_t parse_path_mtu(std::string_view text);
/// "2" or "v2".
RoceVersion parse_roce_version(std::string_view text);
QpType parse_transport_among(std::string_view text, std::initializer_list<QpType> types);
inline QpType parse_transport(std::string_view text) {
  return parse_transport_among(text, {QpType::rc, QpType::uc, QpType::ud});
}
inline QpType parse_any_transport(std::string_view text) {
  return parse_transport_among(text, {QpType::rc, QpType::uc, QpType::ud, QpType::xrc_initiator, QpType::mrc});
}

}  // namespace uroce::settings
