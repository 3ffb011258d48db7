// The fields of a connection-manager message. Where those that uroce uses lie is known only to wire/cm_layout.hpp.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <uroce/inspect/summary.hpp>
#include <uroce/wire/cm_layout.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

using enum FieldStyle;
using wire::CmKind;

constexpr std::size_t cm_kind_count = 9;

constexpr std::size_t index_of(CmKind kind) { return static_cast<int>(kind) - static_cast<int>(CmKind::req); }

std::optional<CmKind> cm_kind_of(std::uint64_t attribute) {
  if (attribute < static_cast<int>(CmKind::req) || attribute > static_cast<int>(CmKind::sidr_rep)) return std::nullopt;
  return static_cast<CmKind>(attribute);
}

std::string attribute_meaning(std::uint64_t attribute) {
  const auto kind = cm_kind_of(attribute);
  return kind ? std::string(wire::name_of(*kind)) : "";
}

std::string timeout_meaning(std::uint64_t code) {
  const double seconds = to_seconds(wire::timeout_of(code));
  return seconds < 1 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.4g} s", seconds);
}

std::string port_space_name(std::uint64_t space) {
  if (space == static_cast<int>(PortSpace::tcp)) return "TCP";
  if (space == static_cast<int>(PortSpace::udp)) return "UDP";
  return space == static_cast<int>(PortSpace::ib) ? "IB" : "";
}

std::string service_meaning(std::uint64_t id) {
  const std::string space = port_space_name(id >> 16);
  return space.empty() ? "" : fmt::format("port {} in the {} space", id & 0xFFFF, space);
}

std::string transport_meaning(std::uint64_t code) { return std::array{"RC", "UC", "RD", "extended"}.at(code); }
std::string subject_meaning(std::uint64_t code) { return std::array{"REQ", "REP", "other", ""}.at(code); }
std::string mtu_meaning(std::uint64_t code) {
  const std::uint32_t mtu = inspect::path_mtu_of_code(code);
  return mtu != 0 ? fmt::format("{} bytes", mtu) : "";
}

std::string status_meaning(std::uint64_t code) {
  static constexpr std::array names{"ok", "unsupported", "rejected", "no QP"};
  return code < names.size() ? names.at(code) : "";
}

std::string reason_meaning(std::uint64_t reason) {
  const std::string text = wire::describe_reject_reason(reason);
  const std::size_t number = text.find(" (");
  return number == std::string::npos ? "" : text.substr(0, number);
}

FieldSpec cm_spec(std::string_view key, std::string_view name, FieldStyle style, std::string_view purpose,
                  std::string (*meaning)(std::uint64_t) = nullptr, std::string_view label = "") {
  return {key, name, 0, style, purpose, meaning, label};
}

FieldSpec timeout_spec(CmKind kind) {
  if (kind == CmKind::req)
    return cm_spec("ack_timeout", "ACK timeout", decimal,
                   "How long to wait for an ACK before resending: 4.096 us x 2^n.", timeout_meaning, "ACK time");
  if (kind == CmKind::rep)
    return cm_spec("ack_delay", "ACK delay", decimal, "The longest that the sender takes to ACK: 4.096 us x 2^n.",
                   timeout_meaning);
  return cm_spec("service_timeout", "Service timeout", decimal, "How much longer to wait: 4.096 us x 2^n.",
                 timeout_meaning, "Timeout");
}

/// What each member of `message` is, by its address.
std::vector<std::pair<const void*, FieldSpec>> member_specs(const wire::CmMessage& message) {
  const bool is_sidr = message.kind >= CmKind::sidr_req;
  return {
      {&message.local_id,
       is_sidr ? cm_spec("request_id", "Request ID", hexadecimal, "Pairs the answer with its question.")
               : cm_spec("local_id", "Local comm ID", hexadecimal, "The sender's name for the connection.")},
      {&message.remote_id,
       cm_spec("remote_id", "Remote comm ID", hexadecimal, "The receiver's name for the connection.")},
      {&message.service_id,
       cm_spec("service_id", "Service ID", hexadecimal, "Which listener is wanted.", service_meaning)},
      {&message.guid, cm_spec("guid", "CA GUID", hexadecimal, "Identifies the sender's adapter.")},
      {&message.qkey,
       cm_spec("qkey", "Q_Key", hexadecimal, "The key that datagrams for the QP need. RC and UC need none.")},
      {&message.qp, message.kind == CmKind::dreq
                        ? cm_spec("qp", "Remote QP", hexadecimal, "The receiver's QP, as a check on the IDs.")
                        : cm_spec("qp", "Local QP", hexadecimal, "The sender's QP: the receiver puts it in each BTH.")},
      {&message.psn, cm_spec("psn", "Starting PSN", decimal, "The PSN that this message's receiver sends first.")},
      {&message.responder_resources,
       cm_spec("responder_resources", "Responder resources", decimal,
               "How many READs and atomics the sender can serve at once.", nullptr, "Resp. resources")},
      {&message.initiator_depth,
       cm_spec("initiator_depth", "Initiator depth", decimal, "How many READs and atomics it will ask for at once.")},
      {&message.remote_cm_timeout,
       cm_spec("remote_cm_timeout", "Remote CM timeout", decimal,
               "How long the receiver may take to answer: 4.096 us x 2^n.", timeout_meaning, "Remote TO")},
      {&message.local_cm_timeout,
       cm_spec("local_cm_timeout", "Local CM timeout", decimal,
               "How long the sender may take to answer: 4.096 us x 2^n.", timeout_meaning, "Local TO")},
      {&message.transport, cm_spec("transport", "Transport", decimal, "The kind of QP.", transport_meaning, "Tr")},
      {&message.extended_transport,
       cm_spec("extended_transport", "Extended transport", decimal, "1 is XRC.", nullptr, "Ext")},
      {&message.eecn, cm_spec("local_eecn", "Local EECN", hexadecimal, "For XRC, the number of the target QP.")},
      {&message.flow_control,
       cm_spec("flow_control", "Flow control", decimal, "Whether the sender's ACKs carry credits.", nullptr, "F")},
      {&message.retry_count,
       cm_spec("retry_count", "Retry count", decimal, "How often to resend before giving up.", nullptr, "Retry")},
      {&message.rnr_retry, cm_spec("rnr_retry", "RNR retry count", decimal,
                                   "How often to try again when no receive is posted. 7 is for ever.", nullptr, "RNR")},
      {&message.pkey, cm_spec("pkey", "P_Key", hexadecimal, "The partition to use.")},
      {&message.mtu_code,
       cm_spec("mtu", "Path MTU", decimal, "The most payload in one packet, in both directions.", mtu_meaning, "MTU")},
      {&message.cm_retries,
       cm_spec("cm_retries", "CM retries", decimal, "How often these messages are repeated.", nullptr, "Retries")},
      {&message.srq,
       cm_spec("srq", "SRQ", decimal, "Whether the sender's QP uses a shared receive queue.", nullptr, "S")},
      {&message.sender_lid,
       cm_spec("local_lid", "Local LID", hexadecimal, "An InfiniBand link address, which RoCE lacks.")},
      {&message.receiver_lid,
       cm_spec("remote_lid", "Remote LID", hexadecimal, "An InfiniBand link address, which RoCE lacks.")},
      {&message.sender_gid, cm_spec("local_gid", "Local GID", ip, "The sender's address for the connection.")},
      {&message.receiver_gid, cm_spec("remote_gid", "Remote GID", ip, "The receiver's address for the connection.")},
      {&message.flow_label,
       cm_spec("flow_label", "Flow label", hexadecimal, "The connection's UDP source port comes from it.")},
      {&message.traffic_class, cm_spec("traffic_class", "Traffic class", decimal, "The connection's DSCP and ECN.")},
      {&message.hop_limit, cm_spec("hop_limit", "Hop limit", decimal, "The connection's TTL.")},
      {&message.service_level,
       cm_spec("service_level", "Service level", decimal, "The connection's VLAN priority.", nullptr, "SL")},
      {&message.timeout, timeout_spec(message.kind)},
      {&message.subject, cm_spec("subject", "Message", decimal, "Which message this answers.", subject_meaning, "Msg")},
      {&message.reason, is_sidr
                            ? cm_spec("status", "Status", decimal, "Whether there is such a QP.", status_meaning)
                            : cm_spec("reason", "Reason", decimal, "Why the connection is refused.", reason_meaning)},
      {&message.info_length, cm_spec("info_length", "Info length", decimal, "The bytes of information that count.")},
      {&message.info, cm_spec("info", "Information", bytes, "More on the reason, such as an MTU that would do.")},
  };
}

struct PlacedField {
  std::size_t bit;
  FieldSpec spec;
};

/// Those that uroce sends as zero and never reads, so that its layouts lack them.
std::vector<PlacedField> unused_fields(CmKind kind) {
  const auto at = [](std::size_t byte, std::size_t skip, const FieldSpec& spec) {
    return PlacedField{byte * 8 + skip, spec};
  };
  constexpr std::string_view for_rd = "For the RD transport, which RoCE devices lack.";
  constexpr std::string_view for_ece = "Whose enhanced connection options the MAD's modifier holds, or 0.";
  switch (kind) {
    case CmKind::req:
      return {
          at(5, 0, {"vendor", "Vendor ID", 24, hexadecimal, for_ece}),
          at(36, 0, {"local_eecn", "Local EECN", 24, hexadecimal, for_rd}),
          at(40, 0, {"remote_eecn", "Remote EECN", 24, hexadecimal, for_rd}),
          at(50, 4, {"rdc_exists", "RDC exists", 1, decimal, for_rd, nullptr, "R"}),
          at(91, 2, {"packet_rate", "Packet rate", 6, decimal, "A code for the path's speed."}),
          at(94, 4, {"subnet_local", "Subnet local", 1, decimal, "Whether no router lies between.", nullptr, "L"}),
          at(96, 0,
             {"alternate_path", "Alternate path", std::size_t{44} * 8, bytes, "A path to fail over to, or zeros."})};
    case CmKind::rep:
      return {at(15, 0, {"vendor_high", "Vendor ID, high", 8, hexadecimal, for_ece}),
              at(19, 0, {"vendor_middle", "Vendor ID, mid", 8, hexadecimal, for_ece}),
              at(23, 0, {"vendor_low", "Vendor ID, low", 8, hexadecimal, for_ece}),
              at(26, 5, {"failover", "Failover", 2, decimal, "0 accepts the alternate path.", nullptr, "FO"})};
    case CmKind::sidr_rep:
      return {at(5, 0, {"info_length", "Info length", 8, decimal, "The bytes of information that count."}),
              at(24, 0, {"info", "Information", std::size_t{72} * 8, bytes, "More on the status."})};
    default:
      return {};
  }
}

std::vector<PlacedField> layout_of(CmKind kind) {
  const wire::CmMessage message{.kind = kind};
  const auto specs = member_specs(message);
  std::vector<PlacedField> layout = unused_fields(kind);
  const auto add = [&](const void* member, wire::CmPlace place) {
    FieldSpec spec = std::ranges::find(specs, member, &std::pair<const void*, FieldSpec>::first)->second;
    spec.bits = member == &message.info ? 72 * 8 : place.bits;  // uroce keeps only its start
    layout.push_back({place.byte * 8 + place.skip, spec});
  };
  wire::visit_cm_fields(message, [&](const auto& member, wire::CmPlace place) { add(&member, place); });
  std::ranges::sort(layout, {}, &PlacedField::bit);
  return layout;
}

constexpr std::array<HeaderSpec, cm_kind_count> cm_headers{{
    {"CM REQ", "cm", "Connection request", "Opens a connection, as TCP's SYN does, and offers the settings for it."},
    {"CM MRA", "cm", "Message receipt acknowledgement", "Says that an answer will come, but late."},
    {"CM REJ", "cm", "Reject", "Refuses a connection, and says why."},
    {"CM REP", "cm", "Connection reply", "Accepts a request, and gives the other end's QP and settings."},
    {"CM RTU", "cm", "Ready to use", "Ends the handshake: both ends may now send."},
    {"CM DREQ", "cm", "Disconnection request", "Closes a connection."},
    {"CM DREP", "cm", "Disconnection reply", "Confirms that a connection is closed."},
    {"CM SIDR_REQ", "cm", "Service ID resolution request", "Asks which datagram QP serves a port."},
    {"CM SIDR_REP", "cm", "Service ID resolution reply", "Names the datagram QP that serves a port, and its key."},
}};

void walk_cm_ip_header(FieldWalker& walker) {
  walker.begin({"RDMA-CM", "rdma_cm", "RDMA-CM's IP header",
                "Opens the private data, so that programs can connect by IP address and port, as with sockets."});
  walker.take({"major_version", "Major version", 4, decimal, "Always 0.", nullptr, "Major"});
  walker.take({"minor_version", "Minor version", 4, decimal, "Always 0.", nullptr, "Minor"});
  const bool is_v4 = walker.take({"ip_version", "IP version", 4, decimal, "4 or 6.", nullptr, "IP"}) == 4U;
  walker.take_reserved(4);
  walker.take({"source_port", "Source port", 16, decimal, "The asking program's. The other is in the service ID."});
  const std::size_t bits = is_v4 ? 32 : 128;
  walker.take_reserved(128 - bits);
  walker.take({"source", "Source address", bits, ip, "The asking program's address."});
  walker.take_reserved(128 - bits);
  walker.take({"destination", "Destination address", bits, ip, "The address that the listener must be bound to."});
}

/// Only RDMA-CM's port spaces have the header.
bool has_cm_ip_header(CmKind kind, Bytes body, Bytes private_data) {
  if ((kind != CmKind::req && kind != CmKind::sidr_req) || private_data.size() < 2) return false;
  const unsigned ip_version = private_data[1] >> 4;
  return load_be64(&body[8]) >> 24 == 1 && private_data[0] == 0 && (ip_version == 4 || ip_version == 6);
}

void walk_cm_body(FieldWalker& walker, CmKind kind, std::size_t end) {
  static const auto layouts = [] {
    std::array<std::vector<PlacedField>, cm_kind_count> all;
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = layout_of(static_cast<CmKind>(static_cast<int>(CmKind::req) + i));
    return all;
  }();
  const std::size_t start = walker.bit();
  const Bytes body = walker.ahead();
  walker.begin(cm_headers[index_of(kind)]);
  for (const auto& [bit, spec] : layouts[index_of(kind)]) {
    walker.take_reserved(start + bit - walker.bit());
    walker.take(spec);
  }
  walker.take_reserved((end - wire::private_data_room(kind)) * 8 - walker.bit());
  if (has_cm_ip_header(kind, body, walker.ahead())) walk_cm_ip_header(walker);
  walker.take_opaque({"Private data", "private_data", "Private data",
                      "Whatever the two programs want to tell each other, filled up with zeros."},
                     end - walker.byte());
}

}  // namespace

void walk_mad(FieldWalker& walker) {
  static constexpr std::array before_attribute{
      FieldSpec{"base_version", "Base version", 8, decimal, "Always 1."},
      FieldSpec{"class", "Class", 8, decimal, "7 is the connection manager (CM)."},
      FieldSpec{"class_version", "Class version", 8, decimal, "2 for the connection manager."},
      FieldSpec{"method", "Method", 8, decimal, "3 is Send, the only one that the connection manager uses."},
      FieldSpec{"status", "Status", 16, hexadecimal, "Unused by the connection manager."},
      FieldSpec{"class_specific", "Class specific", 16, hexadecimal, "Unused by the connection manager."},
      FieldSpec{"transaction", "Transaction ID", 64, hexadecimal,
                "Chosen by the end that asks, and repeated in the answers."},
  };
  const std::size_t end = walker.byte() + wire::mad_bytes;
  const bool is_cm = walker.ahead().size() >= 4 && load_be32(walker.ahead().data()) == wire::cm_send;
  walker.begin({"MAD", "mad", "Management datagram header",
                "Opens each 256-byte message to QP 1, through which hosts set up and end connections."});
  walker.take(before_attribute);
  const auto attribute = walker.take(
      {"attribute", "Attribute", 16, hexadecimal, "Which message this is.", is_cm ? attribute_meaning : nullptr});
  walker.take_reserved(16);
  walker.take({"modifier", "Attribute modifier", 32, hexadecimal, "0, unless it holds a vendor's connection options."});
  if (const auto kind = cm_kind_of(attribute.value_or(0)); kind && is_cm) walk_cm_body(walker, *kind, end);
}

}  // namespace uroce::explain
