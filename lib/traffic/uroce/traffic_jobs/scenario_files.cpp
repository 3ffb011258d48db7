#include <fmt/format.h>

#include <uroce/fabric/captures.hpp>
#include <uroce/results/formatting.hpp>

#include "scenario_host.hpp"

namespace uroce::jobs {
namespace {

void add_size_files(const scenario::Scenario& scenario, const scenario::Run& run, FileSet& files) {
  for (const Json& tables : Json::parse(run.settings))
    for (const Json& table : tables)
      if (table.contains("size_file"))
        files.add_input(std::filesystem::path(scenario.file).parent_path() / results::to_text(table["size_file"]),
                        "a size_file of the scenario");
}

/// Returns its path, which is empty if the port captures nothing.
std::string check_port_capture(const scenario::PortSettings& port, const scenario::HostDevice& given, FileSet& files) {
  if (!port.contains("capture")) return "";
  const std::string& origin = port.at("capture").origin;
  const std::string& path = port.at("capture").values.back();
  // `files` has the command line's own paths already.
  const auto names_it = [&](const scenario::PortSettings& own) {
    return own.contains("capture") && own.at("capture").values.back() == path && origin == own.at("capture").origin;
  };
  if (std::ranges::none_of(given.ports, names_it)) files.add_output(path, origin);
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

void ScenarioJob::check_files(std::optional<std::uint32_t> own) const {
  FileSet files = request_.files;
  std::string renamed;
  for (const scenario::Run& run : scenario_.runs) {
    add_size_files(scenario_, run, files);
    for (const std::string& file : run.message_files) files.add_input(file, "a flow's file");
    if (!run.topology.file.empty()) files.add_input(run.topology.file, "the fabric's file");
    std::vector<std::string> captures;
    if (own)
      for (const scenario::PortSettings& port : own_device_of(run, *own, request_).ports)
        captures.push_back(check_port_capture(port, request_.own_device, files));
    else
      captures.push_back(check_link_captures(run, files));
    for (const std::string& capture : captures)
      if (renamed.empty() && !run.label.empty() && capture.find('-' + run.label) != std::string::npos)
        renamed = capture;
  }
  if (!renamed.empty()) request_.on_note("each run has a capture of its own, such as " + printable(renamed));
}

}  // namespace uroce::jobs
