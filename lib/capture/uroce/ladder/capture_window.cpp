#include "capture_window.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace uroce::ladder {
namespace {

constexpr std::size_t max_shown_bytes = 6 << 20;
constexpr std::size_t frames_before_error = 50;
constexpr std::size_t max_listed_of_a_kind = 200;

}  // namespace

bool CaptureWindow::is_full() const { return shown_.size() >= max_frames || shown_bytes_ >= max_shown_bytes; }

void CaptureWindow::keep(Rung rung) {
  shown_bytes_ += rung.bytes.size();
  shown_.push_back(std::move(rung));
}

void CaptureWindow::add(const inspect::CapturedFrame& frame, std::span<const analysis::Finding> findings) {
  ++offered_;
  for (const analysis::Finding& finding : findings) {
    const bool has_room = listed_.at(static_cast<std::size_t>(finding.kind))++ < max_listed_of_a_kind;
    if (has_room) findings_.push_back(finding);
    has_unlisted_findings_ |= !has_room;
  }
  if (frame.number < first_.value_or(0)) return;
  const bool follows_errors = !first_ && !has_seen_error_;
  has_seen_error_ |= std::ranges::any_of(findings, analysis::is_error, &analysis::Finding::kind);
  if (follows_errors && has_seen_error_ && is_full()) {
    has_moved_ = true;
    shown_.clear();
    shown_bytes_ = 0;
    for (Rung& rung : recent_) keep(std::move(rung));
    keep({frame, findings});
  } else if (!is_full()) {
    keep({frame, findings});
  }
  if (!follows_errors || has_seen_error_) return;
  if (recent_.size() == frames_before_error) recent_.pop_front();
  recent_.emplace_back(frame, findings);
}

LadderPage CaptureWindow::take_page(std::string title, const std::string& notice, const inspect::CaptureReader& reader,
                                    const analysis::Report& report) {
  LadderPage page{.title = std::move(title), .start = reader.start(), .report = &report};
  if (!notice.empty()) page.notices.push_back(notice);
  if (shown_.empty() && offered_ != 0)
    page.notices.push_back(fmt::format("There is nothing to show from frame {} on.", first_.value_or(1)));
  else if (shown_.size() < offered_)
    page.notices.push_back(fmt::format(
        "This page shows only a window of the capture: {} of {} frames, numbered {} to {}{}. Choose another with "
        "--first FRAME. The totals are of the whole capture.",
        shown_.size(), offered_, shown_.front().frame.number, shown_.back().frame.number,
        has_moved_ ? ", around the first error" : ""));
  if (has_unlisted_findings_)
    page.notices.push_back(fmt::format(
        "Only the first {} findings of each kind are listed; `uroce check --all` has all.", max_listed_of_a_kind));
  for (const auto& notes : {reader.notes(), report.warnings})
    page.notices.insert(page.notices.end(), notes.begin(), notes.end());
  if (!reader.warning().empty()) page.notices.emplace_back("The file is cut off in the middle of a frame.");
  page.rungs = std::move(shown_);
  page.findings = std::move(findings_);
  return page;
}

}  // namespace uroce::ladder
