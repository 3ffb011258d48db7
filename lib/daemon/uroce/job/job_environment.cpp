#include "job_environment.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include <uroce/attach/preloads.hpp>
#include <uroce/base/companion.hpp>
#include <uroce/base/text.hpp>

namespace uroce::job {
namespace {

void put_in_front(Variables& variables, const char* name, const std::string& value) {
  const char* earlier = std::getenv(name);
  variables[name] = earlier != nullptr && *earlier != '\0' ? value + ':' + earlier : value;
}

}  // namespace

void add_libraries(Variables& variables, const JobFolder& job) {
  std::filesystem::path folder = companion("lib/client/uroce/verbs");
  const std::array names{attach::hooks_library, attach::verbs_library};
  for (const char* name : names)
    if (!std::filesystem::exists(folder / name))
      throw std::runtime_error(fmt::format("{} is missing; build it with scripts/run, or install uroce again",
                                           printable((folder / name).native())));
  if (folder.native().find_first_of(" :;$") != std::string::npos) {  // the loader has no quoting
    std::filesystem::create_directory_symlink(folder, job.path() / "lib");
    folder = job.path() / "lib";
  }
  // Ours go after the user's preloads, because a sanitizer's runtime must come first.
  const char* earlier = std::getenv("LD_PRELOAD");
  std::string& preload = variables["LD_PRELOAD"] = earlier != nullptr ? earlier : "";
  for (const char* name : names) preload += (preload.empty() ? "" : ":") + (folder / name).native();
  put_in_front(variables, "ASAN_OPTIONS", attach::asan_option);
  variables[attach::variable::launcher] = std::to_string(getpid());
}

void note_lost_devices(const std::string& program, const JobFolder& job, const OnNote& on_note) {
  std::set<std::string> lines;
  attach::PathBuffer found;
  if (const char* path = attach::find_in_path(program.c_str(), found))
    if (const char* cause = attach::why_preloads_fail(path)) lines.insert(fmt::format("{} {}", path, cause));
  std::ifstream file(job.path() / attach::lost_devices_file);
  for (std::string line; std::getline(file, line);) lines.insert(line);
  for (const std::string& line : lines) on_note("the device was lost: " + printable(line));
}

}  // namespace uroce::job
