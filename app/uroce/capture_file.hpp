#pragma once

#include <uroce/inspect/capture_writer.hpp>

#include "local_file.hpp"

namespace uroce::cli {

/// A capture that takes the place of its path only once it is whole.
class CaptureFile {
 public:
  /// Throws std::invalid_argument if it cannot be written.
  explicit CaptureFile(const std::filesystem::path& path);

  CaptureWriter& writer() { return writer_; }
  void commit();

 private:
  TargetFile target_;
  CaptureWriter writer_{target_.partial_path()};
};

}  // namespace uroce::cli
