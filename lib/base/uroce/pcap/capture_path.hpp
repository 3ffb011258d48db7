#pragma once

#include <filesystem>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/inspect/capture_reader.hpp>

namespace uroce {

/// For a capture that a file names, where a slip would cost that file or its neighbour. Throws std::invalid_argument if
/// something other than a capture is there.
inline std::string parse_capture_path(std::string_view text) {
  std::string path(text);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || std::filesystem::is_empty(path, absent)) return path;
  try {
    const inspect::CaptureReader earlier(path, {.plain_only = true});
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(printable(path) + " exists and is no capture, so it would be lost; name another file");
  }
  return path;
}

}  // namespace uroce
