#pragma once

#include <optional>

#include <uroce/inspect/captured_frame.hpp>

// Hex text does not give a frame's link type or length, so these functions guess them from the bytes.
namespace uroce::inspect {

/// The header that `bytes` start with, if they look like the start of a frame at all.
std::optional<LinkHeader> guess_link_header(Bytes bytes);
/// How long the frame at the start of `bytes` is at least, by its own headers; 0 if it is not recognised.
std::size_t guess_frame_size(Bytes bytes);

}  // namespace uroce::inspect
