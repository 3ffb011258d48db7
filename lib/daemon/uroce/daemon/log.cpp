#include "log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

#include <uroce/base/text.hpp>

namespace uroce::daemon::log {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::duration line_interval = std::chrono::milliseconds(200);
constexpr int burst_lines = 50;
constexpr std::size_t queued_lines = 1024;

}  // namespace

void start() {
  spdlog::init_thread_pool(queued_lines, 1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("uroced"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
}

void finish() {
  alarm(5);  // all else is done, and a reader that has stalled must not keep the process alive
  // Held until its thread has been joined: ThreadSanitizer sees a join, but not spdlog's own counting.
  const auto logger = spdlog::default_logger();
  spdlog::shutdown();
}

void info(std::string_view line) { spdlog::info(printable(line)); }

void error(std::string_view line) { spdlog::error(printable(line)); }

void about_peer(std::string_view line) {
  static std::mutex mutex;
  static Clock::time_point next_free_slot;
  static std::uint64_t left_out = 0;
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(mutex);
  if (next_free_slot > now + burst_lines * line_interval) {
    ++left_out;
    return;
  }
  next_free_slot = std::max(next_free_slot, now) + line_interval;
  const std::uint64_t missed = std::exchange(left_out, 0);
  spdlog::warn(printable(line) + (missed != 0 ? " (" + std::to_string(missed) + " earlier lines left out)" : ""));
}

}  // namespace uroce::daemon::log
