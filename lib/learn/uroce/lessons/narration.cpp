#include "narration.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>

namespace uroce::lessons {
namespace {

/// A step with no more events is shown whole. One with more than `long_step` shows each sort of event once, not twice.
constexpr std::size_t short_step = 16;
constexpr std::size_t long_step = 60;

/// Applies a list of rules to events, and counts how often each rule has been used.
class RemarkMatcher {
 public:
  explicit RemarkMatcher(const std::vector<RemarkRule>& rules) : rules_(rules), uses_(rules.size()) {}

  /// Returns whether one of them asks for the frame's headers.
  bool add_remarks(const Facts& facts, std::vector<std::string>& remarks) {
    bool shows_headers = false;
    for (std::size_t index = 0; index < rules_.size(); ++index) {
      const RemarkRule& rule = rules_[index];
      if (uses_[index] == rule.times || !rule.selector.matches(facts)) continue;
      if (std::optional<std::string> text = rule.text.render(facts)) {
        ++uses_[index];
        remarks.push_back(std::move(*text));
        shows_headers |= rule.shows_headers;
      }
    }
    return shows_headers;
  }

 private:
  const std::vector<RemarkRule>& rules_;
  std::vector<std::uint32_t> uses_;
};

/// Events with the same key count as repeats of one another.
std::string repeat_key(const Event& event) {
  std::string key = text_of(event.facts, "kind") == "note" && !event.facts.contains("discarded") ? event.text : "";
  for (const std::string_view name : {"kind", "from", "to", "host", "qp", "opcode", "resent", "marked", "lost",
                                      "discarded", "operation", "status", "state"})
    key.append(text_of(event.facts, name)).append("|");
  return key;
}

void hide_repeats(std::vector<Event>& events) {
  if (events.size() <= short_step) return;
  const std::size_t each = events.size() > long_step ? 1 : 2;
  std::map<std::string, std::size_t> seen;
  for (Event& event : events) event.shown = ++seen[repeat_key(event)] <= each || !event.remarks.empty();
  // Do not hide a single event: the line that replaces it would be no shorter.
  for (std::size_t index = 1; index < events.size(); ++index)
    if (events[index - 1].shown && (index + 1 == events.size() || events[index + 1].shown)) events[index].shown = true;
}

std::string describe_omission(std::span<const Event> hidden) {
  const auto frames = static_cast<std::size_t>(std::ranges::count_if(hidden, &Event::is_frame));
  std::vector<std::string> parts;
  if (frames != 0) parts.push_back(counted(frames, "frame"));
  if (frames != hidden.size()) parts.push_back(counted(hidden.size() - frames, "event"));
  return fmt::format("{} like those above, not shown", joined(parts, " and "));
}

}  // namespace

void narrate(const Lesson& lesson, bool shows_all, Transcript& transcript) {
  RemarkMatcher general(lesson.remark_rules);
  for (std::size_t index = 0; index < transcript.steps.size(); ++index) {
    StepRecord& record = transcript.steps[index];
    if (record.is_set_up) {
      const bool went_wrong = std::ranges::count_if(record.events, [](const Event& event) {
                                return text_of(event.facts, "kind") == "note";
                              }) > std::ssize(lesson.steps[index].actions);
      for (Event& event : record.events) event.shown = shows_all || went_wrong;
      continue;
    }
    RemarkMatcher own(lesson.steps[index].remark_rules);
    for (Event& event : record.events)
      for (RemarkMatcher* matcher : {&own, &general})
        event.shows_headers |= matcher->add_remarks(event.facts, event.remarks);
    if (!shows_all) hide_repeats(record.events);
    if (!transcript.error.empty() && index + 1 == transcript.steps.size()) continue;
    for (RemarkMatcher* matcher : {&own, &general}) matcher->add_remarks(record.totals, record.remarks);
  }
}

std::vector<Row> rows_of(const StepRecord& record) {
  std::vector<Row> rows;
  for (auto next = record.events.begin(); next != record.events.end();) {
    if (next->shown) {
      rows.push_back({&*next++});
      continue;
    }
    const auto end = std::ranges::find_if(next, record.events.end(), &Event::shown);
    rows.push_back({.omission = record.is_set_up ? fmt::format("{} of connecting, not shown",
                                                               counted(number_of(record.totals, "frames"), "frame"))
                                                 : describe_omission({next, end})});
    next = end;
  }
  return rows;
}

std::vector<std::string> comments_on(const Event& event) {
  std::vector<std::string> comments = event.remarks;
  if (!event.discard_reason.empty())
    comments.insert(comments.begin(),
                    fmt::format("{} discards it: {}.", text_of(event.facts, "to"), event.discard_reason));
  return comments;
}

}  // namespace uroce::lessons
