#pragma once

#include <span>
#include <vector>

namespace uroce::host {

/// The CPUs on which this thread may run, in order.
std::vector<unsigned> allowed_cpus();
/// The first allowed CPU other than `taken`, or `taken` if it is the only one.
unsigned cpu_beside(unsigned taken);
/// The first of `allowed` that is `local`, if any is, and among those is `taken` least often.
unsigned choose_cpu(std::span<const unsigned> allowed, std::span<const unsigned> local,
                    std::span<const unsigned> taken);

}  // namespace uroce::host
