#pragma once

#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

/// Runs each host as a process on a shared-memory link. Two hosts without a `[fabric]` are joined directly, and any
/// others by their fabric, in real time. This process must have no other thread.
Results run_locally(const Session& session);

}  // namespace uroce::testbed
