#pragma once

#include "objects.hpp"

// XRC's receiving side. A domain's targets, its SRQs and their CQs all share the first shard's lock.
namespace uroce::verbs {

// These need the session's lock.
ibv_qp* create_xrc_target(Session& session, ibv_context* context, const ibv_qp_init_attr_ex& asked);
/// The QP goes with its last handle.
void close_xrc_target(Session& session, XrcTarget& handle);
/// For a target that is about to be reset or destroyed, so that a receive that it has taken completes.
void give_up_receive(Qp& target);
/// One that no other SRQ on the port has.
std::uint32_t free_srq_number(Session& session);

/// The QP that the program means, which for XRC_RECV is behind a handle. Throws as `Pool::live` does.
Qp& live_qp(Session& session, const ibv_qp* qp);

}  // namespace uroce::verbs
