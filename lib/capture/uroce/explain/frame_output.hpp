#pragma once

#include <uroce/explain/fields.hpp>
#include <uroce/json/json.hpp>

// One frame, as `decode`, `explain` and `craft` print it. `elapsed` counts from the capture's first frame.
namespace uroce::explain {

std::string decoded_line(std::uint64_t number, Duration elapsed, const Dissection& dissection);
/// The keys up to "summary" are always there, and null where the frame does not tell.
Json decoded_json(std::uint64_t number, Duration elapsed, const Dissection& dissection);
/// Each field's value under its key: a number, an address, or hex.
Json field_values(const Dissection& dissection);
/// `decoded_json`, and then the bytes, each field with its purpose, the ICRC step by step, and the overhead.
Json explained_json(std::uint64_t number, Duration elapsed, const Dissection& dissection);

}  // namespace uroce::explain
