#pragma once

#include <uroce/explain/fields.hpp>

namespace uroce::explain {

struct IcrcStep {
  std::string text{};
  /// What the step deals with, to be shown as a hex dump.
  std::vector<std::uint8_t> bytes{};
};

/// How to work a RoCE frame's ICRC out by hand. Where that cannot be done, one step says why.
std::vector<IcrcStep> icrc_steps(const Dissection& dissection);

}  // namespace uroce::explain
