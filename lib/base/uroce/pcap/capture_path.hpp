#pragma once

#include <string>
#include <string_view>

namespace uroce {

/// For a capture that a file names, where a slip would cost that file or its neighbour. Throws std::invalid_argument if
/// something other than a capture is there.
std::string parse_capture_path(std::string_view text);

}  // namespace uroce
