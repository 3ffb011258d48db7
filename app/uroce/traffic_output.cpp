#include "traffic_output.hpp"

#include <uroce/views/views.hpp>

#include "output.hpp"

namespace uroce::cli {

std::vector<Option> with_output_options(std::vector<Option> options) {
  options.push_back(file_option("--html", FileUse::output_or_stdout(), "Also write the report as a page with charts"));
  options.push_back(file_option("--csv", FileUse::output_or_stdout(), "Also write a row for each run, table and flow"));
  return options;
}

TrafficOutput::TrafficOutput(const Arguments& arguments)
    : json_(arguments.json()), page_(arguments, "--html"), csv_(arguments, "--csv") {}

int TrafficOutput::deliver(const results::Json& report) const {
  const bool has_started =
      std::ranges::any_of(results::runs_in(report), [](const results::Json* run) { return run->at("elapsed_us") > 0; });
  bool ok = report.at("ok");
  // The files come first, so that a closed pipe does not cost them.
  for (const auto& [file, view] : {std::pair(&page_, &views::traffic_page), std::pair(&csv_, &views::traffic_csv)}) {
    if (!has_started && file->has_old_content())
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
