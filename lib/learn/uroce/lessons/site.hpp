#pragma once

#include <filesystem>

namespace uroce::lessons {

/// Writes the whole course as linked pages, and returns the path of the first.
std::filesystem::path write_site(const std::filesystem::path& folder);

}  // namespace uroce::lessons
