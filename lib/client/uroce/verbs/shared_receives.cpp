#include "call.hpp"
#include "capacities.hpp"

namespace uroce::verbs {
extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return create(session_of(pd->context), [&](Session& session) -> ibv_srq* {
    const Pd& domain = session.objects().pds.live(pd);
    session.objects().srqs.require_room(max_objects);
    const ibv_srq_attr granted = srq_init_attr->attr = granted_capacity(srq_init_attr->attr);
    SharedReceiveQueue queue(domain.domain, granted.max_wr, granted.max_sge);
    ibv_srq shown{};
    shown.context = pd->context;
    shown.srq_context = srq_init_attr->srq_context;
    shown.pd = pd;
    shown.handle = queue.id();
    return &session.objects().srqs.add(
        shown.handle, std::make_unique<Srq>(shown, std::move(queue), granted.max_sge, domain.users.hold()));
  });
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  return locked(session_of(srq->context), [&](Session& session) {
    SharedReceiveQueue& queue = session.objects().srqs.live(srq).queue;
    require((srq_attr_mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) == 0, "a bit of the mask is unknown");
    const std::uint32_t depth = (srq_attr_mask & IBV_SRQ_MAX_WR) != 0 ? srq_attr->max_wr : queue.depth();
    const std::uint32_t limit = (srq_attr_mask & IBV_SRQ_LIMIT) != 0 ? srq_attr->srq_limit : queue.limit();
    check_range("max_wr", depth, std::max(own(srq).slots.used, 1U), max_work_requests);
    check_range("srq_limit", limit, 0, depth);
    if (depth != queue.depth()) queue.resize(depth);
    own(srq).slots.depth = depth;
    queue.set_limit(limit);
  });
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  return locked(session_of(srq->context), [&](Session& session) {
    const Srq& shared = session.objects().srqs.live(srq);
    *srq_attr = {shared.queue.depth(), shared.max_sges, shared.queue.limit()};
  });
}

int ibv_destroy_srq(ibv_srq* srq) {
  return locked(session_of(srq->context), [&](Session& session) {
    session.objects().srqs.to_destroy(srq).users.require_none("a QP still uses the SRQ");
    session.retire(srq->context, srq, own(srq).async_events);
    session.objects().srqs.remove(srq->handle);
  });
}

}  // extern "C"
}  // namespace uroce::verbs
