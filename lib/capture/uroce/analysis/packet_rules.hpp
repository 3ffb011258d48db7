#pragma once

#include <optional>

#include <uroce/analysis/finding.hpp>
#include <uroce/inspect/dissection.hpp>

// The rules that one packet can break, whatever came before it.
namespace uroce::analysis {

struct Violation {
  Kind kind;
  std::string message;
};

/// Checks everything but the ICRC.
std::optional<Violation> check_packet_rules(const inspect::Dissection& dissection);

}  // namespace uroce::analysis
