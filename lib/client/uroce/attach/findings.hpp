#pragma once

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>

#include <uroce/attach/variables.hpp>

namespace uroce::attach {

/// Prints one line about a fault of the job, and records it so that `uroce run` fails even if the program succeeds.
/// It allocates nothing, so it may be called between fork and exec.
inline void report_finding(std::string_view text) {
  const auto part = [](std::string_view piece) { return iovec{const_cast<char*>(piece.data()), piece.size()}; };
  const std::array line{part("uroce: "), part(text), part("\n")};
  [[maybe_unused]] const auto printed = writev(STDERR_FILENO, line.data(), line.size());
  const char* path = variable::value_of(variable::findings);
  const int file = path != nullptr ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
  if (file < 0) return;
  [[maybe_unused]] const auto recorded = writev(file, &line[1], line.size() - 1);
  close(file);
}

}  // namespace uroce::attach
