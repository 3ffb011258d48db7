#pragma once

#include <optional>

#include <uroce/analysis/finding.hpp>
#include <uroce/inspect/dissection.hpp>

// What can be said against one packet, whatever came before it.
namespace uroce::analysis {

struct Breach {
  Kind kind;
  std::string message;
};

/// The ICRC aside.
std::optional<Breach> judge_form(const inspect::Dissection& dissection);

}  // namespace uroce::analysis
