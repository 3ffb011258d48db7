#include "cpus.hpp"

#include <sched.h>

#include <algorithm>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::host {

std::vector<unsigned> allowed_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) throw_errno("cannot read this thread's CPUs");
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  return cpus;
}

unsigned cpu_beside(unsigned taken) {
  for (const unsigned cpu : allowed_cpus())
    if (cpu != taken) return cpu;
  return taken;
}

unsigned choose_cpu(std::span<const unsigned> allowed, std::span<const unsigned> local,
                    std::span<const unsigned> taken) {
  return std::ranges::min(allowed, {}, [&](unsigned cpu) {
    return std::pair(std::ranges::count(local, cpu) == 0, std::ranges::count(taken, cpu));
  });
}

}  // namespace uroce::host
