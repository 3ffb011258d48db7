#pragma once

#include <uroce/explain/fields.hpp>

#include "output.hpp"

// One frame, as `decode`, `explain` and `craft` print it.
namespace uroce::cli {

std::string decoded_line(std::uint64_t number, Duration elapsed, const inspect::Dissection& dissection);
/// The keys up to "summary" are always there, and null where the frame does not tell.
JsonObject decoded_object(std::uint64_t number, Duration elapsed, const inspect::Dissection& dissection);
/// A number, an address, or hex.
JsonField field_value(std::string key, const explain::Field& field, const inspect::Dissection& dissection);

}  // namespace uroce::cli
