#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

// The sizes that a program is granted. They are rounded up as a ConnectX's are, because programs count on the slack.
// Each call throws for a size beyond the device's limits.
namespace uroce::verbs {

/// `operations` are IBV_QP_EX_WITH_*.
ibv_qp_cap granted_capacity(const ibv_qp_init_attr_ex& asked, std::uint64_t operations);
ibv_srq_attr granted_capacity(const ibv_srq_attr& asked);
std::uint32_t granted_cq_depth(std::uint32_t entries);

}  // namespace uroce::verbs
