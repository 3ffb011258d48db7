#include "capture_names.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/base/output_file.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

namespace uroce::scenario {
namespace {

/// "selective, fabric.loss=1%" becomes "selective-fabric.loss=1".
std::string file_name_part(std::string_view run_name) {
  constexpr std::size_t longest = 100;
  std::string label;
  for (const char letter : to_lower(run_name.substr(0, longest))) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
        std::string_view("._=").find(letter) != std::string_view::npos)
      label += letter;
    else if (!label.ends_with('-'))
      label += '-';
  }
  if (label.ends_with('-')) label.pop_back();
  return label;
}

std::vector<std::string*> captures_of(Run& run) {
  std::vector<std::string*> paths;
  for (fabric::Cable& cable : run.topology.cables)
    if (!cable.capture.empty()) paths.push_back(&cable.capture);
  for (HostDevice& device : run.devices)
    for (PortSettings& port : device.ports)
      if (const auto setting = port.find("capture"); setting != port.end())
        for (std::string& path : setting->second.values) paths.push_back(&path);
  return paths;
}

}  // namespace

std::string capture_path_for(const Run& run, const std::string& path) {
  std::filesystem::path file(path);
  std::error_code absent;
  if (run.label.empty() || path == "-" || !file.has_filename() || is_other(status(file, absent)) ||
      descriptor_named_by(file))
    return path;
  return file.replace_filename(fmt::format("{}-{}{}", file.stem().native(), run.label, file.extension().native()));
}

void separate_captures(std::vector<Run>& runs) {
  if (runs.size() < 2) return;
  std::set<std::string> labels;
  std::map<std::string, std::filesystem::path> files;
  std::map<std::filesystem::path, std::set<const Run*>> users;
  for (Run& run : runs) {
    run.label = file_name_part(run.name);
    while (run.label.empty() || !labels.insert(run.label).second)
      run.label += fmt::format("{}{}", run.label.empty() ? "" : "-", &run - runs.data() + 1);
    for (const std::string* path : captures_of(run)) {
      if (!files.contains(*path)) files[*path] = resolved_path(*path);
      users[files[*path]].insert(&run);
    }
  }
  for (Run& run : runs)
    for (std::string* path : captures_of(run))
      if (users[files[*path]].size() > 1) *path = capture_path_for(run, *path);
}

}  // namespace uroce::scenario
