#include "eal_log.hpp"

#include <rte_errno.h>
#include <rte_log.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include <uroce/base/text.hpp>

namespace uroce::dpdk {
namespace {

/// It has nothing to destroy, so DPDK may still log while the process exits.
struct CapturedLog {
  std::mutex mutex;
  /// The first messages name the cause, and later ones only its consequences.
  std::array<char, 512> text{};
  std::size_t size = 0;
  bool echo = false;
} captured;

ssize_t append_to_log(void* /*cookie*/, const char* data, std::size_t size) {
  const std::scoped_lock lock(captured.mutex);
  if (captured.echo) std::fwrite(data, 1, size, stderr);
  captured.size +=
      std::string_view(data, size).copy(captured.text.data() + captured.size, captured.text.size() - captured.size);
  return static_cast<ssize_t>(size);
}

}  // namespace

void capture_log(bool echo) {
  captured.echo = echo;
  rte_openlog_stream(fopencookie(nullptr, "w", {nullptr, append_to_log, nullptr, nullptr}));
}

void clear_log() {
  const std::scoped_lock lock(captured.mutex);
  captured.size = 0;
}

std::string explain_failure(int error_number) {
  const std::scoped_lock lock(captured.mutex);
  std::string line;
  for (const char c : trim({captured.text.data(), captured.size})) line += c == '\n' ? "; " : std::string(1, c);
  return line.empty() ? rte_strerror(std::abs(error_number)) : printable(line);
}

}  // namespace uroce::dpdk
