#pragma once

#include <uroce/explain/fields.hpp>

// A frame as text for a terminal, in whole lines.
namespace uroce::explain {

/// Each header, and under it each field with its value.
std::string field_list(const Dissection& dissection);

/// The diagrams of the headers that have several fields, from the BTH on.
std::string transport_diagrams(const Dissection& dissection);

struct ExplanationStyle {
  bool coloured = false;
  /// Otherwise a dump leaves out the middle of a long payload.
  bool all_bytes = false;
};

/// A hex dump, each header's diagram and fields, the ICRC step by step, and the overhead.
std::string explanation(const Dissection& dissection, const ExplanationStyle& style);

}  // namespace uroce::explain
