#include "syndrome.hpp"

#include <fmt/format.h>

#include <array>

#include <uroce/base/text.hpp>

namespace uroce::wire {

std::string Syndrome::to_string() const {
  static constexpr std::array naks{"sequence error", "invalid request", "remote access error", "remote operation error",
                                   "invalid RD request"};
  if (kind() == Kind::ack) return code() == unlimited_credits ? "ACK" : "ACK, " + counted(credits_of(code()), "credit");
  if (kind() == Kind::rnr) return fmt::format("RNR NAK, wait {:g} ms", to_seconds(rnr_delay(code())) * 1e3);
  if (kind() == Kind::nak && code() < naks.size()) return fmt::format("NAK, {}", naks[code()]);
  return fmt::format("reserved syndrome {:#04x}", value_);
}

}  // namespace uroce::wire
