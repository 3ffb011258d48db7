#include "log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

#include <uroce/base/text.hpp>
#include <uroce/json/json.hpp>

namespace uroce::daemon::log {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t queued_lines = 4096;

/// Lets a burst of lines through, and then one in each interval. The others are only counted.
class RateLimit {
 public:
  constexpr RateLimit(Clock::duration interval, int burst) : interval_(interval), burst_(burst) {}

  void write(spdlog::level::level_enum level, std::string_view line) {
    const Clock::time_point now = Clock::now();
    const std::scoped_lock lock(mutex_);
    if (next_free_slot_ > now + burst_ * interval_) {
      ++left_out_;
      return;
    }
    next_free_slot_ = std::max(next_free_slot_, now) + interval_;
    const std::uint64_t missed = std::exchange(left_out_, 0);
    spdlog::log(level,
                printable(line) + (missed != 0 ? " (" + std::to_string(missed) + " earlier lines left out)" : ""));
  }

 private:
  Clock::duration interval_;
  int burst_;
  std::mutex mutex_;
  Clock::time_point next_free_slot_{};
  std::uint64_t left_out_ = 0;
};

/// In quotes, so that a peer's text cannot pass for another field.
std::string field(std::string_view key, std::string_view text) {
  return text.empty() ? "" : fmt::format(" {}={}", key, json_text(text));
}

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
  static RateLimit limit(std::chrono::milliseconds(200), 50);
  limit.write(spdlog::level::warn, line);
}

void access(const AccessRecord& record) {
  static RateLimit limit(std::chrono::milliseconds(5), 2000);
  const std::string line = fmt::format("access peer={} service={}{}{} read={} written={}{}", record.peer.to_string(),
                                       record.service, field("target", record.target), field("host", record.host),
                                       record.read, record.written, field("result", record.result));
  record.result.starts_with("refused") ? about_peer(line) : limit.write(spdlog::level::info, line);
}

}  // namespace uroce::daemon::log
