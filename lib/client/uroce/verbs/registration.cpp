// Protection domains, regions and windows.
#include <sys/mman.h>

#include "call.hpp"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace uroce::verbs {
namespace {

constexpr unsigned region_rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;

/// A driver would pin the pages. This faults them in, which refuses the same ranges.
MutableBytes checked_range(void* start, std::size_t length, unsigned access) {
  require((access & IBV_ACCESS_ON_DEMAND) == 0, "on-demand paging is not supported", EOPNOTSUPP);
  require((access & ~(region_rights | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)) == 0,
          "an access flag is unknown");
  auto* first = static_cast<std::uint8_t*>(start);
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(start) % getpagesize();
  require(length <= PTRDIFF_MAX, "the range is longer than the address space");
  const int advice = (access & IBV_ACCESS_LOCAL_WRITE) != 0 ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  // Linux before 5.14 refuses the advice itself, and then nothing is checked.
  const bool is_usable =
      length == 0 || madvise(first - into_page, into_page + length, advice) == 0 || madvise(nullptr, 0, advice) != 0;
  require(is_usable, "the range is not all mapped, or not writable", EFAULT);
  return {first, length};
}

Access rights_in(unsigned access) { return static_cast<Access>(access & region_rights); }

RegionOptions addressed_from(std::uint64_t iova, unsigned access) {
  return {.address = (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova};
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  return create(session_of(pd->context), [&](Session& session) -> ibv_mw* {
    require(type == IBV_MW_TYPE_1 || type == IBV_MW_TYPE_2, "a window's type is 1 or 2");
    Pool<Mw>& pool = session.objects().mws;
    pool.require_room(max_keyed_objects);
    // Binding a window changes the keys, which all shards read.
    for (ShardIndex shard = 1; shard < attach::shard_count; ++shard) session.join(0, shard);
    MemoryWindow window(own(pd).domain, static_cast<WindowType>(type));
    const ibv_mw shown{pd->context, pd, window.rkey(), pool.fresh_handle(), type};
    return &pool.add(shown.handle, std::make_unique<Mw>(shown, std::move(window), own(pd).users.hold()));
  });
}

int dealloc_mw(ibv_mw* mw) {
  return locked(session_of(mw->context), [&](Session& session) { session.objects().mws.remove(mw->handle); });
}

}  // namespace

ibv_pd* new_domain(ibv_context* context) {
  Session& session = session_of(context);
  Pool<Pd>& pool = session.objects().pds;
  pool.require_room(max_objects);
  const ibv_pd shown{context, pool.fresh_handle()};
  return &pool.add(shown.handle, std::make_unique<Pd>(shown, ProtectionDomain(session.device())));
}

void add_memory_calls(Context& context) {
  context.context.ops.alloc_mw = alloc_mw;
  context.context.ops.dealloc_mw = dealloc_mw;
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create(session_of(context), [&](Session&) { return new_domain(context); });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  return locked(session_of(pd->context), [&](Session& session) {
    own(pd).users.require_none("the domain still has regions, windows, QPs, SRQs or address handles");
    session.objects().pds.remove(pd->handle);
  });
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  MutableBytes bytes;
  RegisteredPages::Hold pages;
  // Outside the lock, because it takes long for a large range.
  const auto prepare = [&] {
    bytes = checked_range(addr, length, access);
    pages = RegisteredPages::all().add(bytes);
  };
  if (guarded(prepare) != 0) return nullptr;
  return create(session_of(pd->context), [&](Session& session) -> ibv_mr* {
    Pool<Mr>& pool = session.objects().mrs;
    pool.require_room(max_keyed_objects);
    session.page_watch().start();
    MemoryRegion region(own(pd).domain, bytes, rights_in(access), addressed_from(iova, access));
    const ibv_mr shown{pd->context, pd, addr, length, pool.fresh_handle(), region.lkey(), region.rkey()};
    return &pool.add(shown.handle, std::make_unique<Mr>(shown, std::move(region), access, own(pd).users.hold(), pages));
  });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr), access);
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, std::size_t length, int access) {
  const int error = locked(session_of(mr->context), [&](Session&) {
    Mr& changed = own(mr);
    const bool moves = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
    require((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) == 0, "a flag is unknown");
    require(!moves || (addr != nullptr && length != 0), "the new range is empty");
    require(access == 0 || (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0, "new rights need IBV_REREG_MR_CHANGE_ACCESS");
    require(!changed.region.has_bound_windows(), "the region has bound windows", EBUSY);
    if ((flags & IBV_REREG_MR_CHANGE_PD) == 0) pd = mr->pd;
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) == 0) access = changed.access;
    require(pd != nullptr && pd->context == mr->context, "the domain is of another context");
    const MutableBytes bytes = checked_range(moves ? addr : mr->addr, moves ? length : mr->length, access);
    const std::uint64_t iova = moves ? reinterpret_cast<std::uintptr_t>(addr) : changed.region.address();
    RegisteredPages::Hold pages = RegisteredPages::all().add(bytes);
    changed.region.reregister(own(pd).domain, bytes, rights_in(access), addressed_from(iova, access));
    changed.pages = std::move(pages);
    changed.access = access;
    changed.pd_hold = own(pd).users.hold();
    mr->pd = pd;
    mr->addr = bytes.data();
    mr->length = bytes.size();
  });
  return error == 0 ? 0 : IBV_REREG_MR_ERR_INPUT;
}

int ibv_dereg_mr(ibv_mr* mr) {
  return locked(session_of(mr->context), [&](Session& session) {
    require(!own(mr).region.has_bound_windows(), "the region has bound windows", EBUSY);
    session.objects().mrs.remove(mr->handle);
  });
}

// No page is pinned, so a fork needs no care.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
int ibv_dontfork_range(void* /*base*/, std::size_t /*size*/) { return 0; }
int ibv_dofork_range(void* /*base*/, std::size_t /*size*/) { return 0; }

}  // extern "C"
}  // namespace uroce::verbs
