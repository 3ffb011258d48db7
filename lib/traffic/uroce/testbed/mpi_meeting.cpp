#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include <uroce/base/companion.hpp>

#include "meeting.hpp"

namespace uroce::testbed {

bool is_launched() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"})
    if (const char* ranks = std::getenv(variable)) return std::string_view(ranks) != "1";
  return false;
}

std::unique_ptr<Peers> meet_through_mpi() {
  const std::filesystem::path file = companion("lib/traffic/uroce/mpi/uroce-mpi.so");
  if (!exists(file))
    throw std::invalid_argument(
        fmt::format("this uroce was built without MPI ({} is missing); install libopenmpi-dev and build with "
                    "-Dmpi=enabled, or start each host with --host",
                    file.string()));
  // MPI's own plug-ins look for its symbols.
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* join = module != nullptr ? dlsym(module, "uroce_join_mpi") : nullptr;
  if (join == nullptr) throw std::runtime_error(fmt::format("cannot load MPI: {}", dlerror()));
  return std::unique_ptr<Peers>(reinterpret_cast<Peers* (*)()>(join)());
}

}  // namespace uroce::testbed
