#pragma once

#include <vector>

namespace uroce::host {

/// The CPUs on which this thread may run, in order.
std::vector<unsigned> allowed_cpus();
/// The first allowed CPU other than `taken`, or `taken` if it is the only one.
unsigned cpu_beside(unsigned taken);

}  // namespace uroce::host
