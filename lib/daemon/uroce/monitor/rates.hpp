#pragma once

#include <uroce/monitor/daemon_client.hpp>

namespace uroce::monitor {

/// What each count gained in a second, between two statuses. A QP's packets are counted from its PSNs.
Json rates_between(const Json& earlier, const Json& later);
/// What `uroce top` shows. The lines hold the daemon's own text, so print them through `printable`.
std::vector<std::string> top_lines(const Json& status, const Json& rates);

}  // namespace uroce::monitor
