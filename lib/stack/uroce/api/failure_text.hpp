#pragma once

#include <uroce/api/cm_id.hpp>

namespace uroce::api {

/// Why `notice` closes the connection, and what the user can do about it. Empty if one end simply closed it.
std::string describe_failure(const CmId& cm_id, const control::Notice& notice);

}  // namespace uroce::api
