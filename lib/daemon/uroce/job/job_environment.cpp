#include "job_environment.hpp"

#include <fmt/format.h>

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
  const std::array names{"liburoce-redirect.so", "libibverbs.so.1", "librdmacm.so.1"};
  for (const char* name : names)
    if (!std::filesystem::exists(folder / name))
      throw std::runtime_error(fmt::format("{} is missing; build it with scripts/run, or install uroce again",
                                           printable((folder / name).native())));
  if (folder.native().find_first_of(" :;$") != std::string::npos) {  // the loader has no quoting
    std::filesystem::create_directory_symlink(folder, job.path() / "lib");
    folder = job.path() / "lib";
  }
  put_in_front(variables, "LD_LIBRARY_PATH", folder);
  // Ours go after the user's preloads, because a sanitizer's runtime must come first.
  const char* earlier = std::getenv("LD_PRELOAD");
  std::string& preload = variables["LD_PRELOAD"] = earlier != nullptr ? earlier : "";
  for (const char* name : names) preload += (preload.empty() ? "" : ":") + (folder / name).native();
  put_in_front(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace uroce::job
