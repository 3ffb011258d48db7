// Device memory. The device is in the process, so this is ordinary memory, with a ConnectX's size and rules.
#include "call.hpp"

namespace uroce::verbs {
namespace {

/// Runs `copy` on a range of the memory, while the device does not touch it.
int copy_in_words(ibv_dm* dm, std::uint64_t offset, std::size_t length, auto&& copy, const char* call) {
  const auto work = [&](Session& session) {
    const MutableBytes bytes = session.objects().dms.live(dm).bytes;
    require(offset <= bytes.size() && length <= bytes.size() - offset, "the range is not all in the memory", EFAULT);
    require(offset % 4 == 0 && length % 4 == 0, "the offset and the length must be multiples of 4");
    copy(bytes.subspan(offset, length));
  };
  return locked(session_of(dm->context), work, call);
}

int copy_to_dm(ibv_dm* dm, std::uint64_t offset, const void* from, std::size_t length) {
  const auto copy = [&](MutableBytes to) { std::copy_n(static_cast<const std::uint8_t*>(from), length, to.begin()); };
  return copy_in_words(dm, offset, length, copy, "ibv_memcpy_to_dm");
}

int copy_from_dm(void* to, ibv_dm* dm, std::uint64_t offset, std::size_t length) {
  const auto copy = [&](Bytes from) { std::ranges::copy(from, static_cast<std::uint8_t*>(to)); };
  return copy_in_words(dm, offset, length, copy, "ibv_memcpy_from_dm");
}

ibv_dm* alloc_dm(ibv_context* context, ibv_alloc_dm_attr* asked) {
  return create_on(context, [&](Session& session) -> ibv_dm* {
    require(asked->comp_mask == 0, "a bit of comp_mask is unknown");
    check_range("length", asked->length, 1, max_device_memory);
    auto& pool = session.objects().dms;
    std::size_t total = asked->length;
    pool.for_each([&](const Dm& other) { total += other.bytes.size(); });
    require(total <= max_device_memory, "max_dm_size is used up; free some device memory", ENOMEM);
    const ibv_dm shown{context, copy_to_dm, copy_from_dm, IBV_DM_MASK_HANDLE, pool.fresh_handle()};
    return &pool.add(shown.handle, std::make_unique<Dm>(shown, std::vector<std::uint8_t>(asked->length)));
  });
}

int free_dm(ibv_dm* dm) {
  return locked(session_of(dm->context), [&](Session& session) {
    session.objects().dms.to_destroy(dm).users.require_none("a region still uses the device memory");
    session.objects().dms.remove(dm->handle);
  });
}

ibv_mr* reg_dm_mr(ibv_pd* pd, ibv_dm* dm, std::uint64_t offset, std::size_t length, unsigned access) {
  return create(session_of(pd->context), [&](Session& session) -> ibv_mr* {
    Dm& memory = session.objects().dms.live(dm);
    require(dm->context == pd->context, "the device memory is of another context");
    require((access & IBV_ACCESS_ZERO_BASED) != 0, "a region of device memory needs IBV_ACCESS_ZERO_BASED");
    require((access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND)) == 0, "device memory has no windows and no paging");
    require(offset <= memory.bytes.size() && length <= memory.bytes.size() - offset,
            "the range is not all in the memory");
    Mr& mr = add_region(session, pd, {.bytes = MutableBytes(memory.bytes).subspan(offset, length)}, 0, access);
    mr.length = length;
    mr.dm_hold = memory.users.hold();
    return &mr;
  });
}

}  // namespace

void add_device_memory_calls(Context& context) {
  context.alloc_dm = alloc_dm;
  context.free_dm = free_dm;
  context.reg_dm_mr = reg_dm_mr;
}

}  // namespace uroce::verbs
