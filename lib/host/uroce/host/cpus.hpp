#pragma once

#include <vector>

namespace uroce::host {

/// The CPUs on which this thread may run, in order.
std::vector<unsigned> allowed_cpus();

}  // namespace uroce::host
