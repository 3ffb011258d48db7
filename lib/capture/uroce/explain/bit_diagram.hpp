#pragma once

#include <uroce/explain/fields.hpp>

namespace uroce::explain {

/// One header as in an RFC, 32 bits to a row, with each field's name above its value. Whole lines.
std::string bit_diagram(std::span<const Field> header);

}  // namespace uroce::explain
