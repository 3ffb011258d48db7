#pragma once

#include <uroce/base/time.hpp>

// memif connects and disconnects on EAL's interrupt thread, and unmaps its rings there whether or not an lcore is
// reading them. So the two take turns: that thread stays parked in an alarm callback, except while lcore 0 waits for
// it. It is still parked when the process exits, and therefore cannot touch what is being destroyed.
namespace uroce::dpdk::interrupt_gate {

/// Long enough for the thread to leave its alarm loop and look at its sockets.
inline constexpr Duration shortest_turn = std::chrono::microseconds(100);

/// Parks the thread, unless it is parked already.
void close();
/// Lets the thread run for `turn`, and returns once it is parked again. Call it only while no lcore is in a burst.
void open_for(Duration turn);

}  // namespace uroce::dpdk::interrupt_gate
