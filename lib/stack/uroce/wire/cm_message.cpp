#include "cm_message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "cm_layout.hpp"

namespace uroce {

PrivateData::PrivateData(Bytes bytes) : size_(bytes.size()) {
  if (bytes.size() > capacity)
    throw std::invalid_argument(
        fmt::format("{} bytes of private data, but no connection message holds more than {}", bytes.size(), capacity));
  std::ranges::copy(bytes, bytes_.begin());
}

namespace wire {
namespace {

struct Reader {
  const std::uint8_t* body;

  template <typename T>
  void operator()(T& field, CmPlace place) const {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < place.byte_count(); ++i) value = (value << 8) | body[place.byte + i];
    field = static_cast<T>((value >> place.spare_bits()) & place.mask());
  }
  void operator()(IpAddress& field, CmPlace place) const { field = IpAddress::load_v6(body + place.byte); }
};

struct Writer {
  std::uint8_t* body;

  template <typename T>
  void operator()(const T& field, CmPlace place) const {
    std::uint64_t value = (static_cast<std::uint64_t>(field) & place.mask()) << place.spare_bits();
    for (std::size_t i = place.byte_count(); i-- > 0; value >>= 8) body[place.byte + i] |= value;
  }
  void operator()(const IpAddress& field, CmPlace place) const { store(body + place.byte, field); }
};

struct KindInfo {
  std::string_view name;
  std::size_t private_data_offset;
};

const KindInfo& info_of(CmKind kind) {
  static constexpr std::array<KindInfo, 9> kinds{{{"REQ", 140},
                                                  {"MRA", 10},
                                                  {"REJ", 84},
                                                  {"REP", 36},
                                                  {"RTU", 8},
                                                  {"DREQ", 12},
                                                  {"DREP", 8},
                                                  {"SIDR_REQ", 16},
                                                  {"SIDR_REP", 96}}};
  return kinds[static_cast<int>(kind) - static_cast<int>(CmKind::req)];
}

bool is_cm(Bytes mad) {
  if (mad.size() != mad_bytes || load_be32(mad.data()) != cm_send) return false;
  const std::uint16_t attribute = load_be16(&mad[16]);
  return attribute >= static_cast<int>(CmKind::req) && attribute <= static_cast<int>(CmKind::sidr_rep);
}

}  // namespace

Fault check_cm_packet(const Headers& headers, Bytes payload) {
  const auto service = static_cast<std::uint64_t>(service_of(headers.opcode));
  if (service_of(headers.opcode) != Service::ud)
    return {Drop::wrong_transport, service, static_cast<std::uint64_t>(Service::ud)};
  if (headers.qkey != cm_qkey) return {Drop::wrong_qkey, headers.qkey, cm_qkey};
  if (headers.opcode == cm_opcode && is_cm(payload)) return {};
  if (payload.size() < mad_header_bytes) return {Drop::bad_mad, payload.size()};
  return {Drop::bad_mad, payload.size(), (std::uint64_t{load_be32(payload.data())} << 16) | load_be16(&payload[16])};
}

std::optional<CmMessage> parse_cm(Bytes mad) {
  if (!is_cm(mad)) return std::nullopt;
  CmMessage message{.kind = static_cast<CmKind>(mad[17]), .transaction = load_be64(&mad[8])};
  visit_cm_fields(message, Reader{&mad[mad_header_bytes]});
  message.private_data = mad.last(private_data_room(message.kind));
  return message;
}

std::array<std::uint8_t, mad_bytes> encode_cm(const CmMessage& message) {
  std::array<std::uint8_t, mad_bytes> mad{};
  store_be32(mad.data(), cm_send);
  store_be64(&mad[8], message.transaction);
  store_be16(&mad[16], static_cast<std::uint16_t>(message.kind));
  visit_cm_fields(message, Writer{&mad[mad_header_bytes]});
  const std::size_t room = private_data_room(message.kind);
  std::copy_n(message.private_data.bytes().begin(), std::min(room, message.private_data.size()), mad.end() - room);
  return mad;
}

std::size_t private_data_room(CmKind kind) { return mad_bytes - mad_header_bytes - info_of(kind).private_data_offset; }

std::string_view name_of(CmKind kind) { return info_of(kind).name; }

std::string describe_reject_reason(std::uint16_t reason) {
  static constexpr std::array<std::pair<std::uint16_t, std::string_view>, 9> reasons{{
      {reject_reason::no_resources, "no resources"},
      {reject_reason::timeout, "timed out"},
      {reject_reason::invalid_comm_id, "unknown connection"},
      {reject_reason::no_listener, "nothing listens on that port"},
      {reject_reason::invalid_transport, "unsupported transport"},
      {reject_reason::stale_connection, "that QP is still part of an earlier connection"},
      {reject_reason::invalid_gid, "wrong address or P_Key"},
      {reject_reason::invalid_mtu, "path MTU too large"},
      {reject_reason::consumer, "refused by the application"},
  }};
  for (const auto& [code, text] : reasons)
    if (code == reason) return fmt::format("{} (reason {})", text, reason);
  return fmt::format("reason {}", reason);
}

std::optional<CmIpHeader> CmIpHeader::parse(Bytes private_data) {
  if (private_data.size() < size || private_data[0] != 0) return std::nullopt;
  const std::uint16_t port = load_be16(&private_data[2]);
  switch (private_data[1] >> 4) {
    case 4:
      return CmIpHeader{IpAddress::load_v4(&private_data[16]), IpAddress::load_v4(&private_data[32]), port};
    case 6:
      return CmIpHeader{IpAddress::load_v6(&private_data[4]), IpAddress::load_v6(&private_data[20]), port};
    default:
      return std::nullopt;
  }
}

PrivateData CmIpHeader::followed_by(Bytes application_data) const {
  std::array<std::uint8_t, PrivateData::capacity> bytes{};
  bytes[1] = destination.is_v4() ? 0x40 : 0x60;
  store_be16(&bytes[2], source_port);
  // An IPv4 address follows twelve zero bytes here, unlike in a GID.
  std::ranges::copy_backward(source.on_wire(), &bytes[20]);
  std::ranges::copy_backward(destination.on_wire(), &bytes[size]);
  const std::size_t kept = std::min(application_data.size(), bytes.size() - size);
  std::copy_n(application_data.begin(), kept, &bytes[size]);
  return Bytes(bytes).first(size + kept);
}

}  // namespace wire
}  // namespace uroce
