#pragma once

#include <string>

#include <uroce/inspect/captured_frame.hpp>

namespace uroce::inspect {

/// Sets `frame.wrapping.link` by `frame.link_type`, and takes an ERF record's header off.
void apply_link_type(CapturedFrame& frame);
/// "802.11".
std::string link_type_name(std::uint16_t link_type);

}  // namespace uroce::inspect
