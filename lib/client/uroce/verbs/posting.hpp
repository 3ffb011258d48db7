#pragma once

#include "objects.hpp"

namespace uroce::verbs {

/// Posts all of the requests, or none. Their `next` is not read. Returns 0 or the error.
int post_together(Qp& qp, std::span<const ibv_send_wr> requests);

}  // namespace uroce::verbs
