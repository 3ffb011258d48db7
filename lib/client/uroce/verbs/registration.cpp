// Regions and windows.
#include <uroce/dmabuf/dma_buf.hpp>

#include "call.hpp"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace uroce::verbs {
namespace {

constexpr unsigned region_rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
/// No process has memory outside these.
constexpr std::uintptr_t lowest_address = 4096;
constexpr std::uintptr_t address_space_end = std::uintptr_t{1} << 57;

bool is_on_demand(unsigned access) { return (access & IBV_ACCESS_ON_DEMAND) != 0; }
/// Such a region covers the whole address space.
bool is_implicit(const void* start, std::size_t length, unsigned access) {
  return is_on_demand(access) && start == nullptr && length == SIZE_MAX;
}

/// A driver would pin the pages. This faults them in, which refuses the same ranges.
RegionMemory prepare_memory(void* start, std::size_t length, unsigned access) {
  require(!is_on_demand(access) || can_populate_pages(), "on-demand paging needs Linux 5.14", EOPNOTSUPP);
  if (is_implicit(start, length, access))  // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {.bytes = {reinterpret_cast<std::uint8_t*>(lowest_address), address_space_end - lowest_address}};
  require(length <= address_space_end, "the range is longer than the address space");
  require(reinterpret_cast<std::uintptr_t>(start) <= address_space_end - length, "the range is not all mapped", EFAULT);
  const MutableBytes bytes(static_cast<std::uint8_t*>(start), length);
  if (is_on_demand(access)) return {.bytes = bytes};
  require(populate_pages(pages_of(bytes), (access & IBV_ACCESS_LOCAL_WRITE) != 0) || !can_populate_pages(),
          "the range is not all mapped, or not writable", EFAULT);
  return {bytes, RegisteredPages::all().add(bytes)};
}

/// The checks and their order are Linux's. Programs pass descriptor -1, and take EBADF to mean that dma-bufs work.
RegionMemory import_dma_buf(int descriptor, std::uint64_t offset, std::size_t length, std::uint64_t iova,
                            unsigned access) {
  require((iova - offset) % sysconf(_SC_PAGESIZE) == 0, "iova and offset must have the same offset in a page");
  require((access & ~((region_rights & ~IBV_ACCESS_MW_BIND) | IBV_ACCESS_RELAXED_ORDERING)) == 0,
          "a dma-buf takes only the flags for local and remote writes, reads, atomics and relaxed ordering");
  const auto buffer = std::make_shared<DmaBuf>(descriptor);
  const MutableBytes whole = buffer->bytes();
  require(length != 0 && offset <= whole.size() && length <= whole.size() - offset,
          "the range is empty, or not all in the dma-buf");
  return {.bytes = whole.subspan(offset, length), .dma_buf = buffer};
}

Access rights_in(unsigned access) {
  require((access & ~(region_rights | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB |
                      IBV_ACCESS_OPTIONAL_RANGE)) == 0,
          "an access flag is unknown");
  return static_cast<Access>(access & region_rights);
}

RegionOptions options_for(std::uint64_t iova, unsigned access) {
  return {.address = (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova,
          .page_in = is_on_demand(access) ? OnDemandPages::page_in : nullptr};
}

std::uint64_t checked_iova(const void* start, std::size_t length, std::uint64_t iova, unsigned access) {
  if (!is_implicit(start, length, access)) return iova;
  require(iova == 0 && (access & IBV_ACCESS_ZERO_BASED) == 0, "an implicit region has the process's own addresses");
  return lowest_address;
}

void prefetch(const Pd& pd, const ibv_sge& range, ibv_advise_mr_advice advice, bool waits) {
  const bool writes = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  const memory::KeyTable& keys = pd.domain.device().engine().environment().keys;
  const memory::KeyEntry* region = keys.find_remote(range.lkey, {pd.domain.id()});
  require(region != nullptr, "the domain has no region with this lkey", ENOENT);
  require(!region->window && region->page_in != nullptr, "the region was not registered with IBV_ACCESS_ON_DEMAND");
  require(!writes || allows(region->access, Access::local_write), "the region is not writable", EPERM);
  bool is_there = region->covers(range.addr, range.length);
  if (is_there && advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
    is_there = region->page_in(region->bytes.subspan(range.addr - region->address, range.length), writes);
  require(is_there || !waits, "the range is not all in the region, or not all mapped", EFAULT);
}

int advise_mr(ibv_pd* pd, ibv_advise_mr_advice advice, std::uint32_t flags, ibv_sge* ranges, std::uint32_t count) {
  return locked(session_of(pd->context), [&](Session& session) {
    const Pd& domain = session.objects().pds.live(pd);
    require(advice <= IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, "the advice is unknown", EOPNOTSUPP);
    require((flags & ~IBV_ADVISE_MR_FLAG_FLUSH) == 0 && count != 0, "a flag is unknown, or there is no range");
    for (const ibv_sge& range : std::span(ranges, count)) prefetch(domain, range, advice, flags != 0);
  });
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  return create(session_of(pd->context), [&](Session& session) -> ibv_mw* {
    require(type == IBV_MW_TYPE_1 || type == IBV_MW_TYPE_2, "a window's type is 1 or 2");
    const Pd& domain = session.objects().pds.live(pd);
    auto& pool = session.objects().mws;
    pool.require_room(max_keyed_objects);
    // Binding a window changes the keys, which all shards read.
    session.join_all_shards();
    MemoryWindow window(domain.domain, static_cast<WindowType>(type));
    const ibv_mw shown{pd->context, pd, window.rkey(), pool.fresh_handle(), type};
    return &pool.add(shown.handle, std::make_unique<Mw>(shown, std::move(window), domain.users.hold()));
  });
}

int dealloc_mw(ibv_mw* mw) {
  return locked(session_of(mw->context),
                [&](Session& session) { session.objects().mws.remove(session.objects().mws.to_destroy(mw).handle); });
}

}  // namespace

Mr& add_region(Session& session, ibv_pd* pd, RegionMemory memory, std::uint64_t iova, unsigned access) {
  const Pd& domain = session.objects().pds.live(pd);
  auto& pool = session.objects().mrs;
  pool.require_room(max_keyed_objects);
  session.devices().page_watch().start();
  if (is_on_demand(access)) memory.pages = OnDemandPages::all().watch(memory.bytes);
  RegionOptions options = options_for(iova, access);
  options.device_memory = memory.dma_buf;
  MemoryRegion region(domain.domain, memory.bytes, rights_in(access), options);
  const ibv_mr shown{pd->context, pd, nullptr, 0, pool.fresh_handle(), region.lkey(), region.rkey()};
  return pool.add(shown.handle,
                  std::make_unique<Mr>(shown, std::move(region), access, domain.users.hold(), std::move(memory.pages)));
}

void add_memory_calls(Context& context) {
  context.context.ops.alloc_mw = alloc_mw;
  context.context.ops.dealloc_mw = dealloc_mw;
  context.advise_mr = advise_mr;
}

extern "C" {

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  RegionMemory memory;
  // Outside the lock, because it takes long for a large range.
  if (guarded([&] { memory = prepare_memory(addr, length, access); }) != 0) return nullptr;
  return create(session_of(pd->context), [&](Session& session) -> ibv_mr* {
    Mr& mr = add_region(session, pd, std::move(memory), checked_iova(addr, length, iova, access), access);
    mr.addr = addr;
    mr.length = length;
    return &mr;
  });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr), access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
  RegionMemory memory;
  // Outside the lock, because it may wait for the exporter's device.
  if (guarded([&] { memory = import_dma_buf(fd, offset, length, iova, access); }) != 0) return nullptr;
  return create(session_of(pd->context), [&](Session& session) -> ibv_mr* {
    Mr& mr = add_region(session, pd, std::move(memory), iova, access);
    mr.addr = reinterpret_cast<void*>(offset);  // NOLINT(performance-no-int-to-ptr)
    mr.length = length;
    mr.is_dma_buf = true;
    return &mr;
  });
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, std::size_t length, int access) {
  const int error = locked(session_of(mr->context), [&](Session& session) {
    Mr& changed = session.objects().mrs.live(mr);
    require(!changed.dm_hold && !changed.is_dma_buf, "a region of device memory or of a dma-buf cannot be changed");
    const bool moves = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
    require((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) == 0, "a flag is unknown");
    require(!moves || (addr != nullptr && length != 0), "the new range is empty");
    require(access == 0 || (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0, "new rights need IBV_REREG_MR_CHANGE_ACCESS");
    require(!changed.region.has_bound_windows(), "the region has bound windows", EBUSY);
    if ((flags & IBV_REREG_MR_CHANGE_PD) == 0) pd = mr->pd;
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) == 0) access = changed.access;
    const Pd& domain = session.objects().pds.live(pd);
    require(pd->context == mr->context, "the domain is of another context");
    if (!moves) std::tie(addr, length) = std::pair(mr->addr, mr->length);
    RegionMemory memory = prepare_memory(addr, length, access);
    if (is_on_demand(access)) memory.pages = OnDemandPages::all().watch(memory.bytes);
    const std::uint64_t iova = moves ? reinterpret_cast<std::uintptr_t>(addr) : changed.region.address();
    changed.region.reregister(domain.domain, memory.bytes, rights_in(access), options_for(iova, access));
    changed.pages = std::move(memory.pages);
    changed.access = access;
    changed.pd_hold = domain.users.hold();
    mr->pd = pd;
    mr->addr = addr;
    mr->length = length;
  });
  return error == 0 ? 0 : IBV_REREG_MR_ERR_INPUT;
}

int ibv_dereg_mr(ibv_mr* mr) {
  return locked(session_of(mr->context), [&](Session& session) {
    require(!session.objects().mrs.to_destroy(mr).region.has_bound_windows(), "the region has bound windows", EBUSY);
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
