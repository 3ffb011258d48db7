#pragma once

#include "figures.hpp"

namespace uroce::results {

/// Fills in each flow's payload. A host sees bytes only after they have crossed the network, and sometimes many at
/// once: at the end of a packet, when a stall ends or a gap is filled, or when a message completes. What the links
/// could not have carried in an interval is therefore counted in the intervals before it.
void add_goodput(MergedResults& run);

}  // namespace uroce::results
