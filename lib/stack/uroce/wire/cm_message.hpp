#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/address.hpp>
#include <uroce/wire/drop.hpp>
#include <uroce/wire/headers.hpp>

namespace uroce {

/// RDMA-CM's port spaces: TCP for RC, UDP for UD (through SIDR), IB for any transport.
enum class PortSpace : std::uint16_t { tcp = 0x0106, udp = 0x0111, ib = 0x013F };

/// What an application adds to a connection message. The wire carries no length, so a peer sees it padded with zeros.
class PrivateData {
 public:
  static constexpr std::size_t capacity = 224;

  PrivateData() = default;
  /// Throws std::invalid_argument above `capacity`.
  PrivateData(Bytes bytes);

  Bytes bytes() const { return Bytes(bytes_).first(size_); }
  std::size_t size() const { return size_; }
  bool operator==(const PrivateData&) const = default;

 private:
  std::array<std::uint8_t, capacity> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace uroce

namespace uroce::wire {

inline constexpr std::size_t mad_bytes = 256;
inline constexpr std::uint8_t cm_opcode = opcode_in(Service::ud, op::send_only);
inline constexpr std::uint32_t cm_qkey = 0x80010000;
/// The Q_Key of QPs in RDMA-CM's UDP port space.
inline constexpr std::uint32_t rdma_cm_qkey = 0x01234567;

enum class CmKind : std::uint8_t { req = 0x10, mra, rej, rep, rtu, dreq, drep, sidr_req, sidr_rep };
/// Which message an MRA or REJ is about.
enum class CmSubject : std::uint8_t { req, rep, other };

namespace reject_reason {
inline constexpr std::uint16_t no_resources = 3;
inline constexpr std::uint16_t timeout = 4;
inline constexpr std::uint16_t invalid_comm_id = 6;
inline constexpr std::uint16_t no_listener = 8;
inline constexpr std::uint16_t invalid_transport = 9;
inline constexpr std::uint16_t stale_connection = 10;
inline constexpr std::uint16_t invalid_gid = 12;
inline constexpr std::uint16_t invalid_mtu = 26;
inline constexpr std::uint16_t consumer = 28;
}  // namespace reject_reason

namespace sidr_status {
inline constexpr std::uint8_t ok = 0;
inline constexpr std::uint8_t unsupported = 1;
inline constexpr std::uint8_t rejected = 2;
}  // namespace sidr_status

/// Any connection-manager message. Each kind uses the fields that its layout in cm_layout.hpp lists.
struct CmMessage {
  CmKind kind = CmKind::req;
  std::uint64_t transaction = 0;
  /// The sender's communication ID, or a SIDR's request ID.
  std::uint32_t local_id = 0;
  std::uint32_t remote_id = 0;
  std::uint64_t service_id = 0;
  std::uint64_t guid = 0;
  std::uint32_t qkey = 0;
  std::uint32_t qp = 0;
  /// In a REP, an XRC target's number goes here, and `qp` is 0.
  std::uint32_t eecn = 0;
  /// The PSN that this message's receiver sends first.
  std::uint32_t psn = 0;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t remote_cm_timeout = 0;
  std::uint8_t local_cm_timeout = 0;
  /// 0 RC, 1 UC, 3 as `extended_transport` says.
  std::uint8_t transport = 0;
  /// 1 XRC.
  std::uint8_t extended_transport = 0;
  std::uint8_t flow_control = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry = 0;
  std::uint16_t pkey = 0xFFFF;
  /// 1 to 5 for 256 to 4096.
  std::uint8_t mtu_code = 0;
  std::uint8_t cm_retries = 0;
  std::uint8_t srq = 0;
  std::uint16_t sender_lid = 0xFFFF;
  std::uint16_t receiver_lid = 0xFFFF;
  IpAddress sender_gid{};
  IpAddress receiver_gid{};
  std::uint32_t flow_label = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t service_level = 0;
  /// REQ: the ACK timeout. REP: the ACK delay. MRA: the service timeout.
  std::uint8_t timeout = 0;
  CmSubject subject = CmSubject::req;
  /// A REJ's reason or a SIDR_REP's status.
  std::uint16_t reason = 0;
  /// How many bytes of a REJ's additional information count, and the first eight of them.
  std::uint8_t info_length = 0;
  std::uint64_t info = 0;
  PrivateData private_data{};
};

/// Why a packet for QP 1 is not a CM message.
Fault check_cm_packet(const Headers& headers, Bytes payload);
std::optional<CmMessage> parse_cm(Bytes mad);
std::array<std::uint8_t, mad_bytes> encode_cm(const CmMessage& message);
std::size_t private_data_room(CmKind kind);

std::string_view name_of(CmKind kind);
std::string describe_reject_reason(std::uint16_t reason);

constexpr std::uint64_t service_id(PortSpace space, std::uint16_t port) {
  return (static_cast<std::uint64_t>(space) << 16) | port;
}

/// What RDMA-CM puts in front of the application's private data in a REQ or SIDR_REQ.
struct CmIpHeader {
  static constexpr std::size_t size = 36;

  IpAddress source{};
  IpAddress destination{};
  std::uint16_t source_port = 0;

  static std::optional<CmIpHeader> parse(Bytes private_data);
  PrivateData followed_by(Bytes application_data) const;
};

}  // namespace uroce::wire
