#include "saved_report.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include <uroce/results/formatting.hpp>
#include <uroce/results/parse_bounded.hpp>
#include <uroce/results/report.hpp>

namespace uroce::views {
namespace {

using Saved = nlohmann::json;

constexpr std::size_t largest_report = 512 << 20;
constexpr std::size_t longest_name = 4096;
/// Well above what a scenario may have.
constexpr std::size_t most_subjects = 500'000;

[[noreturn]] void refuse_key(std::string_view key, std::string_view expected) {
  throw std::invalid_argument(fmt::format("it is damaged, or is no report: \"{}\" should be {}", key, expected));
}

const Saved& member(const Saved& object, const char* key, bool (Saved::*has_type)() const, std::string_view expected) {
  const auto found = object.find(key);
  if (found == object.end() || !((*found).*has_type)()) refuse_key(key, expected);
  return *found;
}

const Saved& list_at(const Saved& object, const char* key) { return member(object, key, &Saved::is_array, "a list"); }
bool flag_at(const Saved& object, const char* key) { return member(object, key, &Saved::is_boolean, "true or false"); }

std::string name_at(const Saved& object, const char* key) {
  std::string name = member(object, key, &Saved::is_string, "text");
  if (name.size() > longest_name) refuse_key(key, fmt::format("at most {} bytes long", longest_name));
  return name;
}

Saved members_of(const Saved& object, std::initializer_list<const char*> keys) {
  Saved members = Saved::object();
  for (const char* key : keys)
    if (object.contains(key)) members[key] = object[key];
  return members;
}

class ReportReader {
 public:
  explicit ReportReader(SavedReport& into) : report_(into) {}

  void read_traffic(const Saved& top) {
    report_.kind = "traffic";
    report_.partial = flag_at(top, "partial");
    read_error(top);
    if (list_at(top, "variants").empty()) add_traffic_run(top);
    for (const Saved& run : top["variants"]) add_traffic_run(run);
  }

  void read_bench(const Saved& top) {
    report_.kind = "bench";
    report_.partial = flag_at(top, "interrupted");
    read_error(top);
    report_.circumstances["options"] = top.value("options", Saved::object());
    if (!top.contains("sizes"))
      add_bench_run(top);
    else
      for (const Saved& run : list_at(top, "sizes")) add_bench_run(run);
  }

 private:
  void read_error(const Saved& top) {
    if (top.contains("error") && !top["error"].is_null())
      report_.error = member(top, "error", &Saved::is_string, "text");
  }

  void add_traffic_run(const Saved& run) {
    add_run(name_at(run, "name"), members_of(run, {"seed", "settings"}), run);
    for (const Saved& host : list_at(run, "hosts"))
      if (host.contains("machine") && !host["machine"].is_null())
        report_.circumstances["hosts"][name_at(host, "name")] = host["machine"];
    for (const Saved& group : list_at(run, "groups")) add_subject("table", name_at(group, "name"), group);
    for (const Saved& flow : list_at(run, "flows"))
      add_subject(
          "flow",
          fmt::format("{} {} > {}", name_at(flow, "name"), name_at(flow, "source"), name_at(flow, "destination")),
          flow);
  }

  void add_bench_run(const Saved& run) {
    add_run(format_size(member(run, "size", &Saved::is_number_unsigned, "a number of bytes")),
            members_of(
                run, {"operation", "transport", "path_mtu", "qps", "depth", "bidirectional", "recovery", "latency_is"}),
            run);
    // Older versions of `bench` gave 0 where they timed no message.
    for (std::size_t index = 0; index < metrics.size(); ++index)
      if (std::optional<double>& figure = report_.runs.back().subjects.back().figures[index];
          metrics[index].key.starts_with("latency_us") && figure == 0)
        figure.reset();
  }

  void add_run(std::string name, Saved circumstances, const Saved& totals) {
    if (!run_names_.insert(name).second) refuse_key("name", "different for each run");
    report_.runs.push_back({.name = std::move(name), .circumstances = std::move(circumstances)});
    copies_.clear();
    add_subject("total", "", totals);
  }

  void add_subject(std::string_view scope, std::string name, const Saved& figures) {
    if (++subject_count_ > most_subjects) throw std::invalid_argument("it has more flows than any report");
    if (!figures.contains("goodput_gbps")) refuse_key("goodput_gbps", "in every run, table and flow");
    if (const std::size_t copy = ++copies_[{scope, name}]; copy > 1) name += fmt::format(" #{}", copy);
    Subject& subject = report_.runs.back().subjects.emplace_back(Subject{.scope = scope, .name = std::move(name)});
    for (std::size_t index = 0; index < metrics.size(); ++index) {
      const Saved* figure = results::find_figure(figures, metrics[index].key);
      if (figure == nullptr || figure->is_null()) continue;
      if (!figure->is_boolean() && !(figure->is_number() && *figure >= 0))
        refuse_key(metrics[index].key, "null or a number from 0 up");
      subject.figures[index] = figure->is_boolean() ? static_cast<double>(figure->get<bool>()) : figure->get<double>();
    }
  }

  SavedReport& report_;
  std::set<std::string> run_names_;
  std::map<std::pair<std::string_view, std::string>, std::size_t> copies_;
  std::size_t subject_count_ = 0;
};

void read_report(const Saved& top, SavedReport& report) {
  if (top.contains("format_version") &&
      member(top, "format_version", &Saved::is_number, "a number") > results::format_version)
    throw std::invalid_argument(
        fmt::format("its format_version is {}, and this uroce reads up to {}; use a newer uroce",
                    top["format_version"].dump(), results::format_version));
  report.circumstances = members_of(top, {"medium", "machine", "version"});
  if (top.contains("format_version") && top.contains("flows"))
    ReportReader(report).read_traffic(top);
  else if (top.contains("operation") && top.contains("goodput_gbps"))
    ReportReader(report).read_bench(top);
  else if (top.contains("error") && top["error"].is_string())
    throw std::invalid_argument("it has no figures, only the error of a command that failed: " +
                                top["error"].get<std::string>().substr(0, 300));
  if (report.runs.empty())
    throw std::invalid_argument("it is no report; save what `uroce traffic --json` or `uroce bench --json` prints");
}

/// It may be a pipe, so its size is checked as it is read.
std::string read_report_text(const std::string& path) {
  std::ifstream file(path);
  std::string text;
  for (std::array<char, 65536> piece{}; file; text.append(piece.data(), file.gcount()))
    if (text.size() + file.read(piece.data(), piece.size()).gcount() > largest_report)
      throw std::invalid_argument(fmt::format("it is over {}, and no report is", format_size(largest_report)));
  if (!file.eof()) throw std::invalid_argument(std::strerror(errno));
  return text;
}

Saved parse_report_text(std::string_view text) {
  if (trim(text).empty()) throw std::invalid_argument("it is empty");
  // The parser would take a zero byte for the end of the text.
  if (text.find('\0') != std::string::npos)
    throw std::invalid_argument("it is UTF-16 or compressed, and not UTF-8 text; save it as UTF-8, or unpack it");
  try {
    return results::parse_bounded(text, Saved::input_format_t::json);
  } catch (const Saved::exception& error) {
    const std::string_view message = error.what();
    throw std::invalid_argument(fmt::format("it is not JSON ({}); save what --json prints, and nothing else",
                                            message.substr(message.find(' ') + 1, 200)));
  }
}

auto naming_file(const std::string& file, const auto& read) {
  try {
    return read();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(printable(fmt::format("cannot read {}: {}", file, error.what())));
  }
}

}  // namespace

SavedReport SavedReport::parse(const std::string& file, std::string_view text) {
  SavedReport report{.file = file};
  naming_file(file, [&] { read_report(parse_report_text(text), report); });
  return report;
}

SavedReport SavedReport::read(const std::string& file) {
  return parse(file, naming_file(file, [&] { return read_report_text(file); }));
}

}  // namespace uroce::views
