#pragma once

#include <infiniband/verbs.h>

namespace uroce::verbs {

/// A function that is newer than exports.txt is found in the program's own libibverbs, which then calls the context's
/// driver. This makes that call fail, as it does with any driver that lacks the feature.
void refuse_unknown_calls(verbs_context& context);

}  // namespace uroce::verbs
