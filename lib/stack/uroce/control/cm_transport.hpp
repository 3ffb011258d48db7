#pragma once

#include <optional>

#include <uroce/transport/qp_attributes.hpp>
#include <uroce/wire/cm_message.hpp>

// How a REQ and a REP name a QP and its type.
namespace uroce::control {

/// The type of the QP that connects. Empty for a transport that uroce lacks.
inline std::optional<QpType> connecting_type(const wire::CmMessage& req) {
  if (req.transport <= 1) return req.transport == 0 ? QpType::rc : QpType::uc;
  if (req.transport == 3 && req.extended_transport == 1) return QpType::xrc_initiator;
  return std::nullopt;
}

inline std::uint32_t accepting_qp(const wire::CmMessage& req, const wire::CmMessage& rep) {
  return connecting_type(req) == QpType::xrc_initiator ? rep.eecn : rep.qp;
}

inline void put_qp(wire::CmMessage& message, QpType type, std::uint32_t number) {
  message.transport = type == QpType::uc ? 1 : 0;
  if (is_xrc(type)) message.transport = 3;
  message.extended_transport = is_xrc(type) ? 1 : 0;
  (type == QpType::xrc_target ? message.eecn : message.qp) = number;
}

}  // namespace uroce::control
