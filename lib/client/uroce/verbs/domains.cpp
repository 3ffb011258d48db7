// Protection, thread and parent domains.
#include "call.hpp"

namespace uroce::verbs {
namespace {

Pd& add_domain(ibv_context* context, const ProtectionDomain& domain) {
  auto& pool = session_of(context).objects().pds;
  pool.require_room(max_objects);
  const ibv_pd shown{context, pool.fresh_handle()};
  return pool.add(shown.handle, std::make_unique<Pd>(shown, domain));
}

/// It promises that one thread at a time uses its queues. Threads with CQs of their own share no lock here anyway.
ibv_td* alloc_td(ibv_context* context, ibv_td_init_attr* asked) {
  return create_on(context, [&](Session& session) -> ibv_td* {
    require(asked->comp_mask == 0, "a bit of comp_mask is unknown");
    auto& pool = session.objects().tds;
    pool.require_room(max_objects);
    const std::uint32_t handle = pool.fresh_handle();
    return &pool.add(handle, std::make_unique<Td>(ibv_td{context}, handle));
  });
}

int dealloc_td(ibv_td* td) {
  return locked(session_of(td->context), [&](Session& session) {
    const Td& ending = session.objects().tds.to_destroy(td);
    ending.users.require_none("a parent domain still uses the thread domain");
    session.objects().tds.remove(ending.handle);
  });
}

/// Its allocators are never called: they are for the rings that a NIC reads, and there are none.
ibv_pd* alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* asked) {
  return create_on(context, [&](Session& session) -> ibv_pd* {
    require(
        (asked->comp_mask & ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)) == 0,
        "a bit of comp_mask is unknown");
    const Pd& inner = session.objects().pds.live(asked->pd);
    require(inner.context == context && !inner.is_parent(), "it needs a protection domain of the same context");
    std::vector holds{inner.users.hold()};
    if (asked->td != nullptr) {
      holds.push_back(session.objects().tds.live(asked->td).users.hold());
      require(asked->td->context == context, "the thread domain is of another context");
    }
    Pd& parent = add_domain(context, inner.domain);
    parent.holds = std::move(holds);
    return &parent;
  });
}

}  // namespace

ibv_pd* new_domain(ibv_context* context) {
  return &add_domain(context, ProtectionDomain(session_of(context).device()));
}

void add_domain_calls(Context& context) {
  context.alloc_td = alloc_td;
  context.dealloc_td = dealloc_td;
  context.alloc_parent_domain = alloc_parent_domain;
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create_on(context, [&](Session&) { return new_domain(context); });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  return locked(session_of(pd->context), [&](Session& session) {
    session.objects().pds.to_destroy(pd).users.require_none(
        "the domain still has regions, windows, queues, address handles or parent domains");
    session.objects().pds.remove(pd->handle);
  });
}

}  // extern "C"
}  // namespace uroce::verbs
