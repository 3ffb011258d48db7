#include <fmt/format.h>
#include <sys/utsname.h>

#include <ctime>
#include <fstream>
#include <thread>

#include <uroce/base/text.hpp>

#include "run_result.hpp"

namespace uroce::results {

std::string describe_machine() {
  utsname system{};
  uname(&system);
  std::string processor = system.machine;
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);)
    if (line.starts_with("model name")) {
      processor = trim(line.substr(line.find(':') + 1));
      break;
    }
  return fmt::format("{} ({}, {} CPUs, {} {})", system.nodename, processor, std::thread::hardware_concurrency(),
                     system.sysname, system.release);
}

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double thread_cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace uroce::results
