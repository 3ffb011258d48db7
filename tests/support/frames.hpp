#pragma once

#include <gmock/gmock.h>

#include <stdexcept>

#include "paths.hpp"

namespace uroce::test {

inline auto refuses(const std::string& words) {
  return testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(words));
}

inline Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

/// The packet points into `frame`.
inline wire::Packet parsed(Bytes frame) {
  wire::Packet packet;
  if (const Fault fault = wire::parse_frame(frame, packet)) throw std::runtime_error(fault.to_string());
  return packet;
}

inline bool icrc_ok(Bytes frame) {
  const wire::Packet packet = parsed(frame);
  return packet.icrc == packet.expected_icrc();
}

}  // namespace uroce::test
