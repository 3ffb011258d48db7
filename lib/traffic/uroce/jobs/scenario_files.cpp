#include "traffic_files.hpp"

#include <fmt/format.h>

#include <uroce/fabric/captures.hpp>
#include <uroce/results/report.hpp>
#include <uroce/results/shown.hpp>
#include <uroce/scenario/capture_names.hpp>

#include "output.hpp"

namespace uroce::cli {
namespace {

void add_size_files(const scenario::Scenario& scenario, const scenario::Run& run, FileSet& files) {
  for (const results::Json& tables : results::Json::parse(run.settings))
    for (const results::Json& table : tables)
      if (table.contains("size_file"))
        files.add_input(std::filesystem::path(scenario.file).parent_path() / results::shown(table["size_file"]),
                        "a size_file of the scenario");
}

/// Returns its path, which is empty if the host captures nothing.
std::string check_host_capture(const scenario::Run& run, std::uint32_t host, const Arguments& arguments,
                               FileSet& files) {
  const auto& settings = run.ports[host].settings;
  const bool is_given = arguments.has("--capture");
  if (!is_given && !settings.contains("capture")) return "";
  const std::string origin = is_given ? "--capture" : settings.at("capture").origin;
  std::string path =
      is_given ? scenario::capture_path_for(run, arguments.text("--capture")) : settings.at("capture").values.back();
  if (path != arguments.text("--capture")) files.add_output(path, origin);
  try {
    const OutputFile writable(parse_capture_path(path), OutputFile::Replace::at_first_write);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", origin, error.what()));
  }
  return path;
}

std::string check_link_captures(const scenario::Run& run, FileSet& files) {
  fabric::check_captures(run.topology, files);
  const auto first =
      std::ranges::find_if(run.topology.cables, [](const auto& cable) { return !cable.capture.empty(); });
  return first != run.topology.cables.end() ? first->capture : "";
}

}  // namespace

void check_files(const scenario::Scenario& scenario, const Arguments& arguments, std::optional<std::uint32_t> own) {
  FileSet files = arguments.files();
  std::string renamed;
  for (const scenario::Run& run : scenario.runs) {
    add_size_files(scenario, run, files);
    const std::string capture = own ? check_host_capture(run, *own, arguments, files) : check_link_captures(run, files);
    if (renamed.empty() && !run.label.empty() && capture.find('-' + run.label) != std::string::npos) renamed = capture;
  }
  if (!renamed.empty()) print_note("each run has a capture of its own, such as " + printable(renamed));
}

}  // namespace uroce::cli
