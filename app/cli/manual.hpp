#pragma once

#include <string>

#include "command.hpp"

namespace uroce::cli {

/// A program's manual page in roff, from the same text as its `--help`.
std::string manual_page(const Command& root, std::string_view version);

}  // namespace uroce::cli
