#include "narration.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>

namespace uroce::lessons {
namespace {

/// A step with no more entries is shown whole. One with more than `long_step` shows each sort of entry once, not twice.
constexpr std::size_t short_step = 16;
constexpr std::size_t long_step = 60;

/// Remarks, and how often each has been made.
class Script {
 public:
  explicit Script(const std::vector<Remark>& remarks) : remarks_(remarks), uses_(remarks.size()) {}

  /// Returns whether one of them asks for the frame's headers.
  bool speak(const Facts& facts, std::vector<std::string>& said) {
    bool shows_headers = false;
    for (std::size_t index = 0; index < remarks_.size(); ++index) {
      const Remark& remark = remarks_[index];
      if (uses_[index] == remark.times || !remark.selector.matches(facts)) continue;
      if (std::optional<std::string> text = remark.text.render(facts)) {
        ++uses_[index];
        said.push_back(std::move(*text));
        shows_headers |= remark.shows_headers;
      }
    }
    return shows_headers;
  }

 private:
  const std::vector<Remark>& remarks_;
  std::vector<std::uint32_t> uses_;
};

std::string sort_of(const Entry& entry) {
  std::string sort = text_of(entry.facts, "kind") == "note" && !entry.facts.contains("discarded") ? entry.text : "";
  for (const std::string_view name : {"kind", "from", "to", "host", "qp", "opcode", "resent", "marked", "lost",
                                      "discarded", "operation", "status", "state"})
    sort.append(text_of(entry.facts, name)).append("|");
  return sort;
}

void hide_repeats(std::vector<Entry>& entries) {
  if (entries.size() <= short_step) return;
  const std::size_t each = entries.size() > long_step ? 1 : 2;
  std::map<std::string, std::size_t> seen;
  for (Entry& entry : entries) entry.shown = ++seen[sort_of(entry)] <= each || !entry.remarks.empty();
  // The line that stands for one entry is no shorter than the entry.
  for (std::size_t index = 1; index < entries.size(); ++index)
    if (entries[index - 1].shown && (index + 1 == entries.size() || entries[index + 1].shown))
      entries[index].shown = true;
}

std::string describe_omission(std::span<const Entry> hidden) {
  const auto frames = static_cast<std::size_t>(std::ranges::count_if(hidden, &Entry::is_frame));
  std::vector<std::string> parts;
  if (frames != 0) parts.push_back(counted(frames, "frame"));
  if (frames != hidden.size()) parts.push_back(counted(hidden.size() - frames, "event"));
  return fmt::format("{} like those above, not shown", joined(parts, " and "));
}

}  // namespace

void narrate(const Lesson& lesson, bool shows_all, Transcript& transcript) {
  Script general(lesson.remarks);
  for (std::size_t index = 0; index < transcript.scenes.size(); ++index) {
    Scene& scene = transcript.scenes[index];
    if (scene.is_set_up) {
      const bool went_wrong = std::ranges::count_if(scene.entries, [](const Entry& entry) {
                                return text_of(entry.facts, "kind") == "note";
                              }) > std::ssize(lesson.steps[index].actions);
      for (Entry& entry : scene.entries) entry.shown = shows_all || went_wrong;
      continue;
    }
    Script own(lesson.steps[index].remarks);
    for (Entry& entry : scene.entries)
      for (Script* script : {&own, &general}) entry.shows_headers |= script->speak(entry.facts, entry.remarks);
    if (!shows_all) hide_repeats(scene.entries);
    if (!transcript.error.empty() && index + 1 == transcript.scenes.size()) continue;
    for (Script* script : {&own, &general}) script->speak(scene.totals, scene.remarks);
  }
}

std::vector<Row> rows_of(const Scene& scene) {
  std::vector<Row> rows;
  for (auto next = scene.entries.begin(); next != scene.entries.end();) {
    if (next->shown) {
      rows.push_back({&*next++});
      continue;
    }
    const auto end = std::ranges::find_if(next, scene.entries.end(), &Entry::shown);
    rows.push_back({.omission = scene.is_set_up ? fmt::format("{} of connecting, not shown",
                                                              counted(number_of(scene.totals, "frames"), "frame"))
                                                : describe_omission({next, end})});
    next = end;
  }
  return rows;
}

std::vector<std::string> comments_on(const Entry& entry) {
  std::vector<std::string> comments = entry.remarks;
  if (!entry.fate.empty())
    comments.insert(comments.begin(), fmt::format("{} discards it: {}.", text_of(entry.facts, "to"), entry.fate));
  return comments;
}

}  // namespace uroce::lessons
