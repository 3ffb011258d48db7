#pragma once

#include <uroce/api/exchanges.hpp>

namespace uroce::api {

/// Why `notice` closes the exchange, and the way out. Empty if one end simply closed it.
std::string describe_failure(const Exchange& exchange, const control::Notice& notice);

}  // namespace uroce::api
