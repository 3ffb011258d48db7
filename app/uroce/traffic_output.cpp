#include "traffic_output.hpp"

#include <uroce/results/shown.hpp>
#include <uroce/views/views.hpp>

#include "output.hpp"

namespace uroce::cli {
namespace {

std::vector<std::filesystem::path> size_files_of(const scenario::Scenario& scenario) {
  std::vector<std::filesystem::path> files;
  for (const scenario::Run& run : scenario.runs)
    for (const results::Json& tables : results::Json::parse(run.settings))
      for (const results::Json& table : tables)
        if (table.contains("size_file"))
          files.push_back(std::filesystem::path(scenario.file).parent_path() / results::shown(table["size_file"]));
  return files;
}

}  // namespace

std::vector<Option> with_output_options(std::vector<Option> options) {
  options.push_back({"--html", "FILE", "Also write the report as a page with charts"});
  options.push_back({"--csv", "FILE", "Also write a row for each run, table and flow"});
  return options;
}

TrafficOutput::TrafficOutput(const Arguments& arguments, const scenario::Scenario& scenario)
    : json_(arguments.json()), page_(arguments, "--html"), csv_(arguments, "--csv") {
  csv_.refuse_if_it_is(page_.path(), "also the file of --html");
  for (const ReportFile* file : {&page_, &csv_}) {
    if (file->path().empty()) continue;
    file->refuse_if_it_is(scenario.file, "the scenario");
    for (const std::filesystem::path& sizes : size_files_of(scenario))
      file->refuse_if_it_is(sizes, "a size_file of the scenario");
  }
}

int TrafficOutput::deliver(const results::Json& report) const {
  const bool has_started =
      std::ranges::any_of(results::runs_in(report), [](const results::Json* run) { return run->at("elapsed_us") > 0; });
  bool ok = report.at("ok");
  // The files come first, so that a closed pipe does not cost them.
  for (const auto& [file, view] : {std::pair(&page_, &views::traffic_page), std::pair(&csv_, &views::traffic_csv)}) {
    if (!has_started && file->exists())
      print_note(file->path().native() + " is left as it was, because no traffic was sent");
    else if (!file->write(std::bind_front(view, std::cref(report))))
      ok = false;
  }
  if (json_)
    print_line(results::json_text(report));
  else
    for (const std::string& line : results::report_lines(report)) print_line(line);
  return ok ? 0 : 1;
}

}  // namespace uroce::cli
