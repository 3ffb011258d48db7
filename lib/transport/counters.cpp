#include "counters.hpp"

#include <fmt/format.h>

#include <uroce/wire/opcode.hpp>

namespace uroce {

std::string DropRecord::to_string() const {
  if (!has_bth) return fmt::format("dropped a frame: {}", fault.to_string());
  std::string text = fmt::format("dropped {} from {} to QP {:#x}: {}", wire::opcode_name(opcode), source.to_string(),
                                 qp, fault.to_string());
  if (peer) text += fmt::format(", {}", peer->to_string());
  if (fault.reason == Drop::foreign_address) text += fmt::format(" ({})", destination.to_string());
  return text;
}

}  // namespace uroce
