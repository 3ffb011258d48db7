#include <fmt/format.h>
#include <kainjow/mustache.hpp>

#include <uroce/base/text.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/pages/page.hpp>

#include "result.hpp"

namespace uroce::conformance {
namespace {

using Verdict = Result::Verdict;

constexpr std::size_t most_frames_printed = 16;

std::string_view verdict_name(Verdict verdict) {
  return std::array<std::string_view, 3>{"pass", "fail", "skip"}.at(static_cast<std::size_t>(verdict));
}

std::size_t count_of(std::span<const Result> results, Verdict verdict) {
  return std::ranges::count(results, verdict, &Result::verdict);
}

std::string failure_text(const Result& result) {
  constexpr std::string_view margin = "      ";
  std::string text = wrapped(result.check->rule, "      Rule:     ");
  const std::size_t first = result.frames.size() - std::min(result.frames.size(), most_frames_printed);
  if (first != 0) text += fmt::format("{}... {} before these\n", margin, counted(first, "frame"));
  for (const Result::Exchange& exchange : std::span(result.frames).subspan(first))
    text += fmt::format("{}{} {}\n", margin, exchange.is_sent ? "Sent:    " : "Received:", exchange.summary);
  text += fmt::format("{}Expected: {}  (psn=0 is PSN {})\n", margin, result.expected, result.base.value());
  text += wrapped(result.came, "      Came:     ");
  return result.capture.empty() ? text : fmt::format("{}{}Capture:  {}\n", text, margin, printable(result.capture));
}

Json result_json(const Result& result) {
  const bool has_failed = result.verdict == Verdict::fail;
  Json object{{"name", result.check->name},
              {"verdict", verdict_name(result.verdict)},
              {"role", result.check->is_of_requester() ? "requester" : "responder"},
              {"rule", result.check->rule},
              {"origin", result.check->origin},
              {"note", null_unless(!result.note.empty(), result.note)},
              {"expected", null_unless(has_failed, result.expected)},
              {"came", null_unless(has_failed, result.came)},
              {"first_psn", null_unless(!result.frames.empty(), result.base.value())},
              {"capture", null_unless(!result.capture.empty(), result.capture)},
              {"story", Json::array()},
              {"frames", Json::array()}};
  for (const Step& step : result.check->steps) object["story"].push_back(step.text);
  for (const Result::Exchange& exchange : result.frames)
    object["frames"].push_back({{"sent", exchange.is_sent},
                                {"time_us", to_seconds(exchange.frame.time - result.frames.front().frame.time) * 1e6},
                                {"summary", exchange.summary}});
  return object;
}

}  // namespace

bool has_failure(std::span<const Result> results) { return count_of(results, Verdict::fail) != 0; }

std::string result_text(const Result& result) {
  if (result.verdict == Verdict::fail) return fmt::format("FAIL  {}\n{}", result.check->name, failure_text(result));
  return fmt::format("{}  {}{}{}\n", verdict_name(result.verdict), result.check->name, result.note.empty() ? "" : ": ",
                     result.note);
}

std::string totals_text(std::span<const Result> results) {
  return fmt::format("{} passed, {} failed, {} skipped", count_of(results, Verdict::pass),
                     count_of(results, Verdict::fail), count_of(results, Verdict::skip));
}

Json results_json(std::span<const Result> results, const std::string& device, const std::string& error) {
  Json object{{"ok", error.empty() && !has_failure(results)},
              {"error", null_unless(!error.empty(), error)},
              {"device", device},
              {"passed", count_of(results, Verdict::pass)},
              {"failed", count_of(results, Verdict::fail)},
              {"skipped", count_of(results, Verdict::skip)},
              {"checks", Json::array()}};
  for (const Result& result : results) object["checks"].push_back(result_json(result));
  return object;
}

std::string results_junit(std::span<const Result> results, const std::string& error) {
  namespace mustache = kainjow::mustache;
  mustache::list cases;
  for (const Result& result : results)
    cases.emplace_back(mustache::object{{"name", result.check->name},
                                        {"role", result.check->is_of_requester() ? "requester" : "responder"},
                                        {"failed", result.verdict == Verdict::fail},
                                        {"skipped", result.verdict == Verdict::skip},
                                        {"came", result.came},
                                        {"note", result.note},
                                        {"details", failure_text(result)}});
  return mustache::mustache(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="uroce conform" tests="{{tests}}" failures="{{failures}}" skipped="{{skips}}" errors="{{errors}}">
{{#cases}}
  <testcase classname="{{role}}" name="{{name}}">{{#failed}}<failure message="{{came}}">{{details}}</failure>{{/failed}})"
                            R"({{#skipped}}<skipped message="{{note}}"/>{{/skipped}}</testcase>
{{/cases}}
{{#ended_early}}
  <testcase classname="run" name="complete"><error message="{{error}}"/></testcase>
{{/ended_early}}
</testsuite>
)")
      .render(mustache::object{{"tests", std::to_string(results.size() + (error.empty() ? 0 : 1))},
                               {"failures", std::to_string(count_of(results, Verdict::fail))},
                               {"skips", std::to_string(count_of(results, Verdict::skip))},
                               {"errors", error.empty() ? "0" : "1"},
                               {"ended_early", !error.empty()},
                               {"error", printable(error)},
                               {"cases", cases}});
}

std::string results_page(std::span<const Result> results, const std::string& device, const std::string& error) {
  return pages::render({.title = "Conformance of " + device,
                        .data = json_text(results_json(results, device, error)),
                        .scripts = {"conform.js"},
                        .styles = {"ladder.css"}});
}

void write_capture(Result& result, const std::filesystem::path& folder) {
  if (result.frames.empty()) return;
  result.capture = folder / (result.check->name + ".pcap");
  CaptureWriter writer(result.capture, {}, OutputFile::Replace::when_whole);
  for (const Result::Exchange& exchange : result.frames) writer.write(exchange.frame.bytes, exchange.frame.time);
  writer.commit();
}

}  // namespace uroce::conformance
