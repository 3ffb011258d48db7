#include "presentation.hpp"

#include <fmt/format.h>

#include <uroce/analysis/analyser.hpp>
#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/explain/explanation.hpp>
#include <uroce/ladder/ladder_page.hpp>

#include "charts.hpp"
#include "lab.hpp"
#include "narration.hpp"

namespace uroce::lessons {
namespace {

constexpr std::string_view remark_lead = "        | ";
constexpr std::size_t max_page_rungs = 3000;

std::string heading_of(const Presentation& shown) {
  return !shown.source.number ? shown.lesson.title
                              : fmt::format("Lesson {}: {}", *shown.source.number, shown.lesson.title);
}

std::vector<std::string> opening(const Presentation& shown) {
  std::vector<std::string> paragraphs = shown.lesson.introduction;
  paragraphs.push_back(
      fmt::format("This is uroce's real engine on a simulated network, in virtual time: {}. Frames are "
                  "seen as they leave the switch.",
                  shown.transcript.host_addresses));
  return paragraphs;
}

/// The paragraphs after the run. Those that start with four spaces are commands.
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
  if (const std::vector<Source> all = course(); shown.source.number)
    paragraphs.insert(paragraphs.end(),
                      {"Add --capture FILE to keep these frames for Wireshark or `uroce explain`, or go on:",
                       "    uroce learn " +
                           (*shown.source.number + 1 < all.size() ? all[*shown.source.number + 1].name : "--lab 1")});
  return paragraphs;
}

std::string remarks_text(const std::vector<std::string>& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += wrapped(remark, remark_lead, remark_lead);
  return text;
}

std::string event_text(const Event& event) {
  const double microseconds = to_seconds(event.time) * 1e6;
  if (!event.is_frame()) return fmt::format("{:>14.1f}  {}\n", microseconds, event.text) + remarks_text(event.remarks);
  std::string text = fmt::format("{:>4}{:>10.1f}  {} > {}: {}{}\n", text_of(event.facts, "frame"), microseconds,
                                 text_of(event.facts, "from"), text_of(event.facts, "to"), event.text,
                                 number_of(event.facts, "lost") != 0 ? "  [LOST]" : "");
  text += remarks_text(comments_on(event));
  if (event.shows_headers) text += '\n' + explain::transport_diagrams({event.frame, event.frame.size()}) + '\n';
  return text;
}

inspect::CapturedFrame captured(const Event& event) {
  return {.number = number_of(event.facts, "frame"),
          .time = event.time,
          .bytes = event.frame,
          .original_size = event.frame.size()};
}

ladder::Rung rung_for(const Row& row) {
  if (row.event == nullptr) return ladder::Rung(row.omission);
  const Event& event = *row.event;
  ladder::Rung rung = event.is_frame() ? ladder::Rung(captured(event)) : ladder::Rung(event.text);
  rung.text = event.text;
  rung.from = text_of(event.facts, "from");
  rung.to = text_of(event.facts, "to");
  rung.remarks = comments_on(event);
  rung.is_lost = number_of(event.facts, "lost") != 0;
  return rung;
}

}  // namespace

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("-_./=", letter) != nullptr;
  };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : printable(text)) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + '\'';
}

std::string paragraphs_text(const std::vector<std::string>& paragraphs) {
  std::string text;
  for (const std::string& paragraph : paragraphs)
    text += paragraph.starts_with("    ") ? paragraph + '\n' : '\n' + wrapped(paragraph);
  return text;
}

std::string course_text() {
  std::string text;
  for (const Source& source : course())
    text += fmt::format("{:>2}  {:<11} {}\n", source.number.value_or(0), source.name,
                        parse_lesson(source.text, source.file).summary);
  text += "\nLabs, in which you complete a small program:\n";
  for (std::size_t number = 0; const Lab& lab : labs())
    text += fmt::format("{:>2}  {:<11} {}\n", ++number, lab.name, lab.title);
  return text +
         "\nStart with `uroce learn why`, and then try `uroce learn --lab connect`.\n"
         "`uroce learn --html FOLDER` writes the whole course as pages.\n";
}

Json Presentation::charts_json() const {
  Json charts = Json::array();
  for (const Chart& chart : lesson.charts) charts.push_back(Plot(chart, lesson, transcript).json());
  return charts;
}

std::string Presentation::text() const {
  std::string text = heading_of(*this) + '\n' + paragraphs_text(opening(*this)) + "\nframe       µs\n";
  for (std::size_t number = 0; const StepRecord& record : transcript.steps) {
    if (!record.is_set_up) text += '\n' + wrapped(record.text, fmt::format("{}. ", ++number));
    for (const Row& row : rows_of(record))
      text += row.event != nullptr ? event_text(*row.event) : fmt::format("{:>14}  {}\n", "...", row.omission);
    for (const std::string& remark : record.remarks) text += wrapped(remark, "   => ");
  }
  for (const Chart& chart : lesson.charts) text += Plot(chart, lesson, transcript).text();
  return transcript.error.empty() ? text + paragraphs_text(closing(*this)) : text;
}

std::string Presentation::page(const std::vector<ladder::PageLink>& links) const {
  ladder::LadderPage page{
      .title = heading_of(*this), .before = opening(*this), .after = closing(*this), .hosts = transcript.host_names};
  page.links = links;
  page.charts = json_text(charts_json());
  // The plot needs to know which QPs are each other's peers.
  analysis::Analyser analyser;
  for (std::size_t number = 0; const StepRecord& record : transcript.steps) {
    for (const Event& event : record.events)
      if (event.is_frame()) analyser.add(captured(event), inspect::Dissection(captured(event)));
    if (!record.is_set_up) page.rungs.emplace_back(fmt::format("{}. {}", ++number, record.text), true);
    for (const Row& row : rows_of(record))
      if (page.rungs.size() < max_page_rungs) page.rungs.push_back(rung_for(row));
    if (!record.remarks.empty()) page.rungs.emplace_back("").remarks = record.remarks;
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
