#pragma once

#include <uroce/wire/cm_message.hpp>

namespace uroce::wire {

inline constexpr std::size_t mad_header_bytes = 24;
/// Base version 1, class 7 (CM), class version 2, method Send.
inline constexpr std::uint32_t cm_send = 0x01070203;

/// Where a field lies after the MAD header: its first byte, how many of that byte's top bits come before it, its width.
struct CmPlace {
  std::size_t byte;
  unsigned skip;
  unsigned bits;

  std::size_t byte_count() const { return (skip + bits + 7) / 8; }
  unsigned spare_bits() const { return byte_count() * 8 - skip - bits; }
  std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
};

void visit_cm_request(auto& message, const auto& field) {
  field(message.service_id, {8, 0, 64});
  field(message.guid, {16, 0, 64});
  field(message.qkey, {28, 0, 32});
  field(message.qp, {32, 0, 24});
  field(message.responder_resources, {35, 0, 8});
  field(message.initiator_depth, {39, 0, 8});
  field(message.remote_cm_timeout, {43, 0, 5});
  field(message.transport, {43, 5, 2});
  field(message.flow_control, {43, 7, 1});
  field(message.psn, {44, 0, 24});
  field(message.local_cm_timeout, {47, 0, 5});
  field(message.retry_count, {47, 5, 3});
  field(message.pkey, {48, 0, 16});
  field(message.mtu_code, {50, 0, 4});
  field(message.rnr_retry, {50, 5, 3});
  field(message.cm_retries, {51, 0, 4});
  field(message.srq, {51, 4, 1});
  field(message.extended_transport, {51, 5, 3});
  field(message.sender_lid, {52, 0, 16});
  field(message.receiver_lid, {54, 0, 16});
  field(message.sender_gid, {56, 0, 128});
  field(message.receiver_gid, {72, 0, 128});
  field(message.flow_label, {88, 0, 20});
  field(message.traffic_class, {92, 0, 8});
  field(message.hop_limit, {93, 0, 8});
  field(message.service_level, {94, 0, 4});
  field(message.timeout, {95, 0, 5});
}

/// The one layout of each message, for reading, writing and describing. Calls `field(member, CmPlace)`.
void visit_cm_fields(auto& message, const auto& field) {
  field(message.local_id, {0, 0, 32});
  if (message.kind >= CmKind::mra && message.kind <= CmKind::drep) field(message.remote_id, {4, 0, 32});
  switch (message.kind) {
    case CmKind::req:
      visit_cm_request(message, field);
      break;
    case CmKind::mra:
      field(message.subject, {8, 0, 2});
      field(message.timeout, {9, 0, 5});
      break;
    case CmKind::rej:
      field(message.subject, {8, 0, 2});
      field(message.info_length, {9, 0, 7});
      field(message.reason, {10, 0, 16});
      field(message.info, {12, 0, 64});
      break;
    case CmKind::rep:
      field(message.qkey, {8, 0, 32});
      field(message.qp, {12, 0, 24});
      field(message.eecn, {16, 0, 24});
      field(message.psn, {20, 0, 24});
      field(message.responder_resources, {24, 0, 8});
      field(message.initiator_depth, {25, 0, 8});
      field(message.timeout, {26, 0, 5});
      field(message.flow_control, {26, 7, 1});
      field(message.rnr_retry, {27, 0, 3});
      field(message.srq, {27, 3, 1});
      field(message.guid, {28, 0, 64});
      break;
    case CmKind::dreq:
      field(message.qp, {8, 0, 24});
      break;
    case CmKind::sidr_req:
      field(message.pkey, {4, 0, 16});
      field(message.service_id, {8, 0, 64});
      break;
    case CmKind::sidr_rep:
      field(message.reason, {4, 0, 8});
      field(message.qp, {8, 0, 24});
      field(message.service_id, {12, 0, 64});
      field(message.qkey, {20, 0, 32});
      break;
    case CmKind::rtu:
    case CmKind::drep:
      break;
  }
}

}  // namespace uroce::wire
