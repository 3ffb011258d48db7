#include "call.hpp"
#include "capacities.hpp"
#include "xrc.hpp"

namespace uroce::verbs {
namespace {

Srq& add_srq(Session& session, const ibv_srq_init_attr_ex& granted, SharedReceiveQueue queue) {
  ibv_srq shown{};
  shown.context = granted.pd->context;
  shown.srq_context = granted.srq_context;
  shown.pd = granted.pd;
  shown.handle = queue.id();
  return session.objects().srqs.add(
      shown.handle, std::make_unique<Srq>(shown, std::move(queue), granted.attr.max_sge, own(granted.pd).users.hold()));
}

Srq& add_xrc_srq(Session& session, const ibv_srq_init_attr_ex& granted) {
  constexpr std::uint32_t needed = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  require((granted.comp_mask & needed) == needed, "an XRC SRQ needs an XRC domain and a CQ");
  const Xrcd& xrcd = session.objects().xrcds.live(granted.xrcd);
  Cq& cq = session.objects().cqs.live(granted.cq);
  require(xrcd.context == granted.pd->context && cq.context == granted.pd->context,
          "an SRQ's domains and CQ must all be of one context");
  const std::uint32_t number = free_srq_number(session);
  Srq& srq = add_srq(session, granted,
                     SharedReceiveQueue(own(granted.pd).domain, {xrcd.shared->domain, cq.queue, number},
                                        granted.attr.max_wr, granted.attr.max_sge));
  srq.xrc_holds = {xrcd.users.hold(), cq.users.hold()};
  session.objects().xrc_srqs[number] = &srq;
  place_xrc_srq(session, srq, cq);
  return srq;
}

ibv_srq* create_srq_ex(ibv_context* context, ibv_srq_init_attr_ex* asked) {
  return create_on(context, [&](Session& session) -> ibv_srq* {
    const ibv_srq_type type = (asked->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 ? asked->srq_type : IBV_SRQT_BASIC;
    require(type <= IBV_SRQT_XRC && asked->comp_mask < IBV_SRQ_INIT_ATTR_TM, "tag matching is not supported",
            EOPNOTSUPP);
    require((asked->comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0, "an SRQ needs a protection domain");
    const Pd& pd = session.objects().pds.live(asked->pd);
    require(pd.context == context, "the protection domain is of another context");
    session.objects().srqs.require_room(max_objects);
    asked->attr = granted_capacity(asked->attr);
    if (type == IBV_SRQT_XRC) return &add_xrc_srq(session, *asked);
    return &add_srq(session, *asked, SharedReceiveQueue(pd.domain, asked->attr.max_wr, asked->attr.max_sge));
  });
}

}  // namespace

void add_srq_calls(Context& context) { context.create_srq_ex = create_srq_ex; }

extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  ibv_srq_init_attr_ex asked{};
  asked.srq_context = srq_init_attr->srq_context;
  asked.attr = srq_init_attr->attr;
  asked.comp_mask = IBV_SRQ_INIT_ATTR_PD;
  asked.pd = pd;
  ibv_srq* srq = create_srq_ex(pd->context, &asked);
  srq_init_attr->attr = asked.attr;
  return srq;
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
    if (own(srq).is_xrc()) session.objects().xrc_srqs.erase(own(srq).queue.number());
    session.objects().srqs.remove(srq->handle);
  });
}

}  // extern "C"
}  // namespace uroce::verbs
