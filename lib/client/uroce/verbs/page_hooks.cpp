// Preloaded hooks on the calls that unmap, replace, discard or protect pages.
#include "page_hooks.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <array>
#include <bit>
#include <cstdarg>

// Each of these makes a `call`, which is the C library's function or the bare system call, and reports what it did.
namespace uroce::verbs::hooks {

UROCE_HOOK(int, munmap, void* start, std::size_t size);
UROCE_HOOK(void*, mmap, void* start, std::size_t size, int rights, int flags, int file, off_t offset);
UROCE_HOOK(void*, mmap64, void* start, std::size_t size, int rights, int flags, int file, off_t offset);
UROCE_HOOK(void*, mremap, void* start, std::size_t size, std::size_t new_size, int flags, ...);
UROCE_HOOK(int, mprotect, void* start, std::size_t size, int rights);
UROCE_HOOK(int, madvise, void* start, std::size_t size, int advice);
UROCE_HOOK(void*, shmat, int segment, const void* start, int flags);
UROCE_HOOK(int, shmdt, const void* start);
UROCE_HOOK(int, brk, void* end);
UROCE_HOOK(void*, sbrk, std::intptr_t increment);
UROCE_HOOK(long, syscall, long number, ...);
UROCE_HOOK(int, dlclose, void* library);
UROCE_HOOK(int, pthread_join, pthread_t thread, void** result);

namespace {

using memory::PageState;

PageRange pages_at(std::uintptr_t start, std::size_t size) { return {start, page_up(start + size)}; }

bool succeeded(long result) { return result != -1; }
bool succeeded(const void* result) { return result != MAP_FAILED; }

auto changing(PageRange range, PageState state, auto&& call) {
  const PageChange change(range);
  const auto result = call();
  if (succeeded(result)) change.report(range, state);
  return result;
}

auto mapping(PageRange range, long flags, auto&& call) {
  const bool replaces = (flags & MAP_FIXED) != 0 && (flags & MAP_FIXED_NOREPLACE) == 0;
  return replaces ? changing(range, PageState::unmapped, call) : call();
}

auto remapping(PageRange old, std::size_t new_size, long flags, std::uintptr_t target, auto&& call) {
  const PageRange replaced = (flags & MREMAP_FIXED) != 0 ? pages_at(target, new_size) : PageRange{};
  const PageChange change(old, replaced);
  const auto result = call();
  if (!succeeded(result)) return result;
  const bool stayed = std::bit_cast<std::uintptr_t>(result) == old.start;
  change.report({stayed ? page_up(old.start + new_size) : old.start, old.end});
  change.report(replaced);
  return result;
}

auto protecting(PageRange range, long rights, auto&& call) {
  if ((rights & PROT_WRITE) != 0) return changing(range, PageState::writable, call);
  return changing(range, (rights & PROT_READ) != 0 ? PageState::read_only : PageState::inaccessible, call);
}

auto advising(PageRange range, long advice, auto&& call) {
  if (advice == MADV_REMOVE) return changing(range, PageState::unmapped, call);
  if (advice != MADV_DONTNEED) return call();
  const PageChange change(range);
  const auto result = call();
  // Shared memory keeps its pages. MADV_FREE takes only private memory, and changes nothing in what was just emptied.
  if (change && succeeded(result) &&
      UROCE_ORIGINAL(syscall)(SYS_madvise, range.start, range.end - range.start, MADV_FREE) == 0)
    change.report(range);
  return result;
}

auto attaching(int segment, std::uintptr_t start, long flags, auto&& call) {
  shmid_ds status{};
  if ((flags & SHM_REMAP) == 0 || shmctl(segment, IPC_STAT, &status) != 0) return call();
  return changing(pages_at(page_down(start), status.shm_segsz), PageState::unmapped, call);
}

auto detaching(auto&& call) {
  const PageChange change(active_observer());
  const auto result = call();
  change.find_unmapped_pages();
  return result;
}

std::uintptr_t end_of_heap() { return page_up(UROCE_ORIGINAL(syscall)(SYS_brk, 0)); }

auto moving_break(std::uintptr_t to, auto&& call) {
  if (to == 0 || active_observer() == nullptr) return call();
  const std::uintptr_t before = end_of_heap();
  const PageChange change(PageRange{page_up(to), before});
  const auto result = call();
  if (change) change.report({end_of_heap(), before});
  return result;
}

/// For a call that runs the program's own code, or waits for it, so that the engine must go on meanwhile.
int checking_afterwards(int result) {
  PageChange(active_observer()).find_unmapped_pages();
  return result;
}

long system_call(long number, const std::array<long, 6>& with) {
  const auto call = [&] {
    return UROCE_ORIGINAL(syscall)(number, with[0], with[1], with[2], with[3], with[4], with[5]);
  };
  const auto range = [&] { return pages_at(with[0], with[1]); };
  switch (number) {
    case SYS_munmap:
      return changing(range(), PageState::unmapped, call);
    case SYS_mmap:
      return mapping(range(), with[3], call);
    case SYS_mremap:
      return remapping(range(), with[2], with[3], with[4], call);
    case SYS_mprotect:
      return protecting(range(), with[2], call);
    case SYS_madvise:
      return advising(range(), with[2], call);
    case SYS_shmat:
      return attaching(static_cast<int>(with[0]), with[1], with[2], call);
    case SYS_shmdt:
      return detaching(call);
    case SYS_brk:
      return moving_break(with[0], call);
    default:
      return call();
  }
}

/// Later, dlsym might wait for the loader's lock, or clear an error that the program has yet to read.
[[gnu::constructor]] void find_original_page_calls() {
  find_original(next_munmap, "munmap");
  find_original(next_mmap, "mmap");
  find_original(next_mmap64, "mmap64");
  find_original(next_mremap, "mremap");
  find_original(next_mprotect, "mprotect");
  find_original(next_madvise, "madvise");
  find_original(next_shmat, "shmat");
  find_original(next_shmdt, "shmdt");
  find_original(next_brk, "brk");
  find_original(next_sbrk, "sbrk");
  find_original(next_syscall, "syscall");
  find_original(next_dlclose, "dlclose");
  find_original(next_pthread_join, "pthread_join");
}

}  // namespace

extern "C" {

void uroce_observe_pages(PageObserver* observer) { page_observer = observer; }

int hooked_munmap(void* start, std::size_t size) {
  return changing(pages_at(address_of(start), size), PageState::unmapped,
                  [&] { return UROCE_ORIGINAL(munmap)(start, size); });
}

void* hooked_mmap(void* start, std::size_t size, int rights, int flags, int file, off_t offset) {
  return mapping(pages_at(address_of(start), size), flags,
                 [&] { return UROCE_ORIGINAL(mmap)(start, size, rights, flags, file, offset); });
}

void* hooked_mmap64(void* start, std::size_t size, int rights, int flags, int file, off_t offset) {
  return mapping(pages_at(address_of(start), size), flags,
                 [&] { return UROCE_ORIGINAL(mmap64)(start, size, rights, flags, file, offset); });
}

void* hooked_mremap(void* start, std::size_t size, std::size_t new_size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* const target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return remapping(pages_at(address_of(start), size), new_size, flags, address_of(target),
                   [&] { return UROCE_ORIGINAL(mremap)(start, size, new_size, flags, target); });
}

int hooked_mprotect(void* start, std::size_t size, int rights) {
  return protecting(pages_at(address_of(start), size), rights,
                    [&] { return UROCE_ORIGINAL(mprotect)(start, size, rights); });
}

int hooked_madvise(void* start, std::size_t size, int advice) {
  return advising(pages_at(address_of(start), size), advice,
                  [&] { return UROCE_ORIGINAL(madvise)(start, size, advice); });
}

void* hooked_shmat(int segment, const void* start, int flags) {
  return attaching(segment, address_of(start), flags, [&] { return UROCE_ORIGINAL(shmat)(segment, start, flags); });
}

int hooked_shmdt(const void* start) {
  return detaching([&] { return UROCE_ORIGINAL(shmdt)(start); });
}

int hooked_brk(void* end) {
  return moving_break(address_of(end), [&] { return UROCE_ORIGINAL(brk)(end); });
}

void* hooked_sbrk(std::intptr_t increment) {
  const auto call = [&] { return UROCE_ORIGINAL(sbrk)(increment); };
  return increment < 0 ? moving_break(address_of(UROCE_ORIGINAL(sbrk)(0)) + increment, call) : call();
}

long hooked_syscall(long number, ...) {
  std::array<long, 6> arguments{};
  va_list rest;
  va_start(rest, number);
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  return system_call(number, arguments);
}

// The C library unmaps a closed library's data, and old threads' stacks, where no hook sees it.
int hooked_dlclose(void* library) { return checking_afterwards(UROCE_ORIGINAL(dlclose)(library)); }
int hooked_pthread_join(pthread_t thread, void** result) {
  return checking_afterwards(UROCE_ORIGINAL(pthread_join)(thread, result));
}

}  // extern "C"
}  // namespace uroce::verbs::hooks
