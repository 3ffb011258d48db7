#include "presentation.hpp"

#include <fmt/format.h>

#include <uroce/analysis/analyser.hpp>
#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/explain/explanation.hpp>
#include <uroce/ladder/ladder_page.hpp>

#include "narration.hpp"

namespace uroce::lessons {
namespace {

constexpr std::string_view remark_lead = "        | ";
constexpr std::size_t max_page_rungs = 3000;

std::string heading_of(const Presentation& shown) {
  return shown.source.number == 0 ? shown.lesson.title
                                  : fmt::format("Lesson {}: {}", shown.source.number, shown.lesson.title);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("-_./=", letter) != nullptr;
  };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : printable(text)) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + '\'';
}

std::vector<std::string> opening(const Presentation& shown) {
  std::vector<std::string> paragraphs = shown.lesson.introduction;
  paragraphs.push_back(
      fmt::format("This is uroce's real engine on a simulated network, in virtual time: {}. Frames are "
                  "seen as they leave the switch.",
                  shown.transcript.host_addresses));
  return paragraphs;
}

/// Those that start with four spaces are commands.
std::vector<std::string> closing(const Presentation& shown) {
  const Lesson& lesson = shown.lesson;
  std::vector<std::string> paragraphs = lesson.conclusion;
  std::vector<std::string> settings;
  settings.reserve(lesson.settings.size());
  for (const Setting& setting : lesson.settings)
    settings.push_back(fmt::format("{}={} ({}{}{})", setting.name, setting.value, setting.help,
                                   setting.help.empty() ? "" : ": ", setting.allowed));
  if (!settings.empty()) paragraphs.push_back("Settings, which --set changes: " + joined(settings, "; ") + '.');
  if (lesson.suggestion) {
    std::string command = "    uroce learn " + shell_word(shown.source.argument());
    for (const std::string& assignment : lesson.suggestion->assignments) command += " --set " + shell_word(assignment);
    paragraphs.insert(paragraphs.end(), {"Try this. " + lesson.suggestion->text, command});
  }
  if (const std::vector<Source> all = course(); shown.source.number != 0 && shown.source.number < all.size())
    paragraphs.insert(paragraphs.end(),
                      {"Add --capture FILE to keep these frames for Wireshark or `uroce explain`, or go on:",
                       "    uroce learn " + all[shown.source.number].name});
  return paragraphs;
}

std::string paragraphs_text(const std::vector<std::string>& paragraphs) {
  std::string text;
  for (const std::string& paragraph : paragraphs)
    text += paragraph.starts_with("    ") ? paragraph + '\n' : '\n' + wrapped(paragraph);
  return text;
}

std::string remarks_text(const std::vector<std::string>& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += wrapped(remark, remark_lead, remark_lead);
  return text;
}

std::string entry_text(const Entry& entry) {
  const double microseconds = to_seconds(entry.time) * 1e6;
  if (!entry.is_frame()) return fmt::format("{:>14.1f}  {}\n", microseconds, entry.text) + remarks_text(entry.remarks);
  std::string text = fmt::format("{:>4}{:>10.1f}  {} > {}: {}{}\n", text_of(entry.facts, "frame"), microseconds,
                                 text_of(entry.facts, "from"), text_of(entry.facts, "to"), entry.text,
                                 number_of(entry.facts, "lost") != 0 ? "  [LOST]" : "");
  text += remarks_text(comments_on(entry));
  if (entry.shows_headers) text += '\n' + explain::transport_diagrams({entry.frame, entry.frame.size()}) + '\n';
  return text;
}

inspect::CapturedFrame captured(const Entry& entry) {
  return {.number = number_of(entry.facts, "frame"),
          .time = entry.time,
          .bytes = entry.frame,
          .original_size = entry.frame.size()};
}

ladder::Rung rung_for(const Row& row) {
  if (row.entry == nullptr) return ladder::Rung(row.omission);
  const Entry& entry = *row.entry;
  ladder::Rung rung = entry.is_frame() ? ladder::Rung(captured(entry)) : ladder::Rung(entry.text);
  rung.text = entry.text;
  rung.from = text_of(entry.facts, "from");
  rung.to = text_of(entry.facts, "to");
  rung.remarks = comments_on(entry);
  rung.is_lost = number_of(entry.facts, "lost") != 0;
  return rung;
}

}  // namespace

std::string course_text() {
  std::string text;
  for (const Source& source : course())
    text +=
        fmt::format("{:>2}  {:<11} {}\n", source.number, source.name, parse_lesson(source.text, source.file).summary);
  return text + "\nStart with `uroce learn 1`. Add `--html FILE` to read a lesson as a page.\n";
}

std::string Presentation::text() const {
  std::string text = heading_of(*this) + '\n' + paragraphs_text(opening(*this)) + "\nframe       µs\n";
  for (std::size_t number = 0; const Scene& scene : transcript.scenes) {
    if (!scene.is_set_up) text += '\n' + wrapped(scene.text, fmt::format("{}. ", ++number));
    for (const Row& row : rows_of(scene))
      text += row.entry != nullptr ? entry_text(*row.entry) : fmt::format("{:>14}  {}\n", "...", row.omission);
    for (const std::string& remark : scene.remarks) text += wrapped(remark, "   => ");
  }
  return transcript.error.empty() ? text + paragraphs_text(closing(*this)) : text;
}

std::string Presentation::page() const {
  ladder::LadderPage page{
      .title = heading_of(*this), .before = opening(*this), .after = closing(*this), .hosts = transcript.host_names};
  // The plot needs to know which QPs are each other's peers.
  analysis::Analyser analyser;
  for (std::size_t number = 0; const Scene& scene : transcript.scenes) {
    for (const Entry& entry : scene.entries)
      if (entry.is_frame()) analyser.add(captured(entry), inspect::Dissection(captured(entry)));
    if (!scene.is_set_up) page.rungs.emplace_back(fmt::format("{}. {}", ++number, scene.text), true);
    for (const Row& row : rows_of(scene))
      if (page.rungs.size() < max_page_rungs) page.rungs.push_back(rung_for(row));
    if (!scene.remarks.empty()) page.rungs.emplace_back("").remarks = scene.remarks;
  }
  if (page.rungs.size() >= max_page_rungs)
    page.notices.push_back(
        fmt::format("Only the first {} events are shown; --capture keeps every frame.", max_page_rungs));
  if (!transcript.error.empty()) page.notices.push_back("The lesson did not finish: " + transcript.error);
  const analysis::Report report = analyser.finish();
  page.report = &report;
  return page.render();
}

}  // namespace uroce::lessons
