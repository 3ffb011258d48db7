#include "capture_file.hpp"

#include <fmt/format.h>

namespace uroce::cli {

CaptureFile::CaptureFile(const std::filesystem::path& path) try : target_(path) {
} catch (const std::filesystem::filesystem_error& error) {
  throw std::invalid_argument(fmt::format("cannot write {}: {}", path.native(), error.code().message()));
}

void CaptureFile::commit() {
  writer_.flush();
  target_.commit();
}

}  // namespace uroce::cli
