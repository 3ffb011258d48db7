#include "comparison.hpp"

#include <fmt/format.h>

#include <map>

#include <uroce/base/text.hpp>
#include <uroce/results/figures.hpp>

namespace uroce::views {
namespace {

constexpr std::size_t most_changes_listed = 10'000;
constexpr std::size_t most_notes_listed = 100;

/// The gravest first.
enum class Drift : std::uint8_t { unknown, worse, within, better };
constexpr std::array drift_names{"unknown", "worse", "within", "better"};

struct Change {
  bool fails() const { return drift <= Drift::worse; }

  const SavedRun* run;
  const Subject* subject;
  std::size_t metric;
  double before;
  std::optional<double> after;
  Drift drift;
};

Drift drift_of(double before, std::optional<double> after, const Metric& metric, Tolerance tolerance) {
  if (!after) return Drift::unknown;
  const double loss = metric.more_is_better ? before - *after : *after - before;
  // The last factor keeps rounding from failing a figure that is exactly at its limit.
  const double allowed = (tolerance.is_percentage ? before / 100 : 1) * tolerance.amount * (1 + 1e-9);
  if (loss > allowed) return Drift::worse;
  return -loss > allowed ? Drift::better : Drift::within;
}

/// Each is made once, and those past the limit are only counted.
class Notes {
 public:
  void add(const std::string& note) {
    if (std::ranges::count(listed_, note) != 0) return;
    if (listed_.size() < most_notes_listed)
      listed_.push_back(note);
    else
      ++left_out_;
  }

  Json list() const {
    Json list = listed_;
    if (left_out_ != 0) list.push_back(fmt::format("and {} more", left_out_));
    return list;
  }

 private:
  std::vector<std::string> listed_;
  std::size_t left_out_ = 0;
};

class Comparer {
 public:
  explicit Comparer(const Tolerances& tolerances) : tolerances_(tolerances) {}

  void compare_reports(const SavedReport& baseline, const SavedReport& latest) {
    for (const SavedReport* report : {&baseline, &latest}) {
      if (report->partial) problems_.add(report->file + " is partial: its run was cut short");
      if (!report->error.empty()) problems_.add(fmt::format("{} is of a failed run: {}", report->file, report->error));
    }
    note_differences("", baseline.circumstances, latest.circumstances);
    std::map<std::string_view, const SavedRun*> unmatched;
    for (const SavedRun& run : latest.runs) unmatched[run.name] = &run;
    for (const SavedRun& run : baseline.runs) {
      if (const auto match = unmatched.extract(run.name))
        compare_runs(run, *match.mapped());
      else
        problems_.add(fmt::format("the run \"{}\" is missing", run.name));
    }
    for (const auto& [name, run] : unmatched) differences_.add(fmt::format("the run \"{}\" is new", name));
    if (compared_ == 0) problems_.add("no figure could be compared");
  }

  void write_to(Json& result) {
    const auto failures = std::ranges::count_if(changes_, &Change::fails);
    result["ok"] = failures == 0 && problems_.list().empty();
    result["compared_figures"] = compared_;
    result["changed_figures"] = changes_.size();
    result["failed_figures"] = failures;
    result["problems"] = problems_.list();
    result["differences"] = differences_.list();
    std::ranges::sort(changes_, {}, [](const Change& change) {
      return std::tuple(!change.fails(), change.subject->scope == "flow", change.run, change.subject, change.metric);
    });
    Json& listed = result["changes"] = Json::array();
    for (std::size_t index = 0; index < std::min(changes_.size(), most_changes_listed); ++index)
      listed.push_back(entry_for(changes_[index]));
  }

 private:
  void compare_runs(const SavedRun& baseline, const SavedRun& latest) {
    note_differences("", baseline.circumstances, latest.circumstances);
    const auto label = [&](const Subject& subject) {
      return fmt::format("the {} \"{}\"{}", subject.scope, subject.name,
                         baseline.name.empty() ? "" : " of \"" + baseline.name + '"');
    };
    std::multimap<std::pair<std::string_view, std::string_view>, const Subject*> unmatched;
    for (const Subject& subject : latest.subjects) unmatched.insert({{subject.scope, subject.name}, &subject});
    for (const Subject& subject : baseline.subjects) {
      if (const auto match = unmatched.extract({subject.scope, subject.name}))
        compare_figures(baseline, subject, *match.mapped());
      else
        problems_.add(label(subject) + " is missing");
    }
    for (const auto& [key, subject] : unmatched) differences_.add(label(*subject) + " is new");
  }

  void compare_figures(const SavedRun& run, const Subject& baseline, const Subject& latest) {
    for (std::size_t metric = 0; metric < metrics.size(); ++metric) {
      const std::optional<double>& before = baseline.figures[metric];
      const std::optional<double>& after = latest.figures[metric];
      const std::optional<Tolerance>& tolerance = tolerances_[metric];
      if (!before || !tolerance) continue;
      ++compared_;
      if (before != after)
        changes_.push_back(
            {&run, &baseline, metric, *before, after, drift_of(*before, after, metrics[metric], *tolerance)});
    }
  }

  void note_differences(const std::string& path, const nlohmann::json& before, const nlohmann::json& after) {
    if (before == after) return;
    if (!before.is_structured() || before.type() != after.type()) {
      const auto text = [](const nlohmann::json& value) { return value.is_null() ? "not given" : value.dump(); };
      differences_.add(fmt::format("{} was {:.200}, and is {:.200}", path, text(before), text(after)));
      return;
    }
    std::map<std::string, std::array<nlohmann::json, 2>> members;
    for (const auto& item : before.items()) members[item.key()][0] = item.value();
    for (const auto& item : after.items()) members[item.key()][1] = item.value();
    for (const auto& [key, values] : members)
      note_differences(fmt::format("{:.200}{}{}", path, path.empty() ? "" : ".", key), values[0], values[1]);
  }

  Json entry_for(const Change& change) const {
    const Tolerance tolerance = tolerances_[change.metric].value_or(Tolerance{});
    Json entry;
    entry["run"] = change.run->name;
    entry["scope"] = change.subject->scope;
    entry["name"] = change.subject->name;
    entry["metric"] = metrics[change.metric].key;
    entry["old"] = change.before;
    entry["new"] = results::or_null(change.after);
    entry["change_percent"] =
        change.after && change.before != 0 ? Json(100 * (*change.after / change.before - 1)) : Json();
    entry["tolerance"] = fmt::format("{}{}", tolerance.amount, tolerance.is_percentage ? "%" : "");
    entry["verdict"] = drift_names[static_cast<std::size_t>(change.drift)];
    entry["passed"] = !change.fails();
    return entry;
  }

  const Tolerances& tolerances_;
  std::size_t compared_ = 0;
  std::vector<Change> changes_;
  Notes problems_;
  Notes differences_;
};

}  // namespace

Json compare(const SavedReport& baseline, const SavedReport& latest, const Tolerances& tolerances) {
  if (baseline.kind != latest.kind)
    throw std::invalid_argument(
        printable(fmt::format("{} is from `uroce {}`, and {} from `uroce {}`; give two of a kind", baseline.file,
                              baseline.kind, latest.file, latest.kind)));
  Json result{{"ok", false}, {"kind", baseline.kind}, {"old", baseline.file}, {"new", latest.file}};
  Comparer comparer(tolerances);
  comparer.compare_reports(baseline, latest);
  comparer.write_to(result);
  return result;
}

}  // namespace uroce::views
