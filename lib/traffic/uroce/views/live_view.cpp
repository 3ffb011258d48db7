#include "live_view.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <sys/ioctl.h>

#include <uroce/results/report.hpp>

#include "progress_line.hpp"
#include "views.hpp"

namespace uroce::views {
namespace {

/// After a redraw the view rests 19 times as long as that took, so that it costs at most 5% of the run.
constexpr int rest_per_redraw_time = 19;
/// The rest before the first redraw, which has not been timed yet.
constexpr auto first_rest_per_flow = std::chrono::microseconds(500);

bool terminal_can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

Screen terminal_size() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return {};
  return {.rows = size.ws_row, .columns = size.ws_col};
}

}  // namespace

LiveView::LiveView(const scenario::Run& run)
    : end_(run.plan.end),
      is_shown_(terminal_can_redraw()),
      due_(std::chrono::steady_clock::now() + first_rest_per_flow * run.plan.flows.size()) {}

LiveView::~LiveView() {
  if (has_drawn_) std::fputs("\r\x1b[J", stderr);
}

void LiveView::update(const std::function<Json()>& summarise) {
  const auto began = std::chrono::steady_clock::now();
  if (!is_shown_ || began < due_) return;
  const std::vector<std::string> lines = live_lines(summarise(), end_, terminal_size());
  // Wrapping is off while it draws, since wide characters would add rows. The cursor then rests on the first row, so
  // that neither a resize nor an echoed ^C moves the place from which to erase.
  const std::string back_up = lines.size() > 1 ? fmt::format("\x1b[{}A", lines.size() - 1) : "";
  std::fputs(fmt::format("\r\x1b[J\x1b[?7l{}\x1b[?7h{}\r", fmt::join(lines, "\n"), back_up).c_str(), stderr);
  has_drawn_ = true;
  const auto ended = std::chrono::steady_clock::now();
  due_ = ended + std::max<Duration>(ProgressLine::interval, (ended - began) * rest_per_redraw_time);
}

}  // namespace uroce::views
