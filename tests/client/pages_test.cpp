// Memory that goes away while it is registered.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <atomic>
#include <span>
#include <thread>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

class Pages : public Verbs {
 protected:
  /// A peer's name for memory, which outlives the pointer.
  struct Target {
    std::uintptr_t address;
    std::uint32_t key;

    Target operator+(std::size_t offset) const { return {address + offset, key}; }
    char* pointer() const { return reinterpret_cast<char*>(address); }  // NOLINT(performance-no-int-to-ptr)
  };

  static char* map(std::size_t size, void* at = nullptr, int flags = MAP_PRIVATE) {
    return static_cast<char*>(mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0));
  }
  Target offer(void* start, std::size_t size) {
    return {reinterpret_cast<std::uintptr_t>(start), ibv_reg_mr(pd, start, size, every_right)->rkey};
  }

  /// It reuses one QP, so that it allocates nothing that would keep a heap from shrinking.
  ibv_wc_status outcome_of(const ibv_send_wr& wr) {
    EXPECT_EQ(post(qp, wr), 0);
    const ibv_wc_status status = next_completion(cq).status;
    if (status == IBV_WC_SUCCESS) return status;
    move(qp, IBV_QPS_RESET);
    join(qp, qp);
    return status;
  }
  bool reaches(Target target, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
    ibv_send_wr wr = request(opcode);
    wr.wr.rdma = {target.address, target.key};
    return outcome_of(wr) == IBV_WC_SUCCESS;
  }

  void expect_gone(Target target) {
    EXPECT_FALSE(reaches(target));
    EXPECT_FALSE(reaches(target, IBV_WR_RDMA_READ));
    char* start = target.pointer() - target.address % page;
    const bool was_hole = map(page, start, MAP_PRIVATE | MAP_FIXED_NOREPLACE) == start;
    EXPECT_FALSE(reaches(target));
    if (was_hole) munmap(start, page);
  }

  const std::size_t page = getpagesize();
  ibv_qp* qp = looped_qp(usual_qp());
};

TEST_F(Pages, ThatAreUnmappedAreOutOfReachAndTheRestAreNot) {
  const Target target = offer(map(3 * page), 3 * page);
  ASSERT_EQ(munmap(target.pointer() + 1, page), -1);
  EXPECT_TRUE(reaches(target + 8));
  ASSERT_EQ(munmap(target.pointer() + page, page), 0);
  expect_gone(target + page);
  EXPECT_FALSE(reaches(target + (page - 4)));
  EXPECT_TRUE(reaches(target));
  ASSERT_EQ(syscall(SYS_munmap, target.pointer() + 2 * page, page), 0);
  expect_gone(target + 2 * page);
}

TEST_F(Pages, ThatAreReplacedNeedANewKey) {
  const Target old = offer(map(page), page);
  ASSERT_EQ(map(page, old.pointer(), MAP_PRIVATE | MAP_FIXED), old.pointer());
  EXPECT_FALSE(reaches(old));
  EXPECT_STREQ(old.pointer(), "");
  EXPECT_TRUE(reaches(offer(old.pointer(), page)));
  EXPECT_STREQ(old.pointer(), "payload");
}

TEST_F(Pages, ThatAreGoneFailLocalRequestsAndWindowsToo) {
  char* start = map(page);
  ibv_mr* region = ibv_reg_mr(pd, start, page, every_right);
  const Target target{reinterpret_cast<std::uintptr_t>(start), region->lkey};
  ibv_mw* window = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
  ibv_mw_bind binding{0, 0, {region, target.address, 8, IBV_ACCESS_REMOTE_WRITE}};
  ASSERT_EQ(ibv_bind_mw(qp, window, &binding), 0);
  next_completion(cq);
  EXPECT_TRUE(reaches({target.address, window->rkey}));
  munmap(start, page);
  EXPECT_FALSE(reaches({target.address, window->rkey}));
  first_word = {target.address, 8, target.key};
  for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ})
    EXPECT_EQ(outcome_of(request(opcode)), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Pages, ThatMremapMovesCutsOrCoversAreGone) {
  const Target moved = offer(map(2 * page), 2 * page);
  const Target covered = offer(map(page), page);
  ASSERT_EQ(mremap(moved.pointer(), 2 * page, page, 0), moved.pointer());
  EXPECT_TRUE(reaches(moved));
  expect_gone(moved + page);
  ASSERT_EQ(mremap(moved.pointer(), page, page, MREMAP_MAYMOVE | MREMAP_FIXED, covered.pointer()), covered.pointer());
  expect_gone(moved);
  expect_gone(covered);
}

TEST_F(Pages, ThatAreDetachedAreGone) {
  const int segment = shmget(IPC_PRIVATE, 2 * page, 0600);
  const Target target = offer(shmat(segment, nullptr, 0), 2 * page);
  shmctl(segment, IPC_RMID, nullptr);
  const Target covered = offer(map(2 * page), 2 * page);
  ASSERT_EQ(shmat(segment, covered.pointer(), SHM_REMAP), covered.pointer());
  expect_gone(covered + page);
  EXPECT_TRUE(reaches(target + page));
  ASSERT_EQ(shmdt(target.pointer()), 0);
  expect_gone(target + page);
}

TEST_F(Pages, ThatAreDiscardedAreGoneUnlessTheyAreShared) {
  for (const int sharing : {MAP_PRIVATE, MAP_SHARED}) {
    const Target target = offer(map(page, nullptr, sharing), page);
    ASSERT_EQ(madvise(target.pointer(), page, MADV_DONTNEED), 0);
    EXPECT_EQ(reaches(target), sharing == MAP_SHARED);
  }
}

TEST_F(Pages, ThatAreProtectedComeBack) {
  const Target target = offer(map(page), page);
  for (const int rights : {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE}) {
    ASSERT_EQ(mprotect(target.pointer(), page, rights), 0);
    EXPECT_EQ(reaches(target), (rights & PROT_WRITE) != 0);
    EXPECT_EQ(reaches(target, IBV_WR_RDMA_READ), rights != PROT_NONE);
  }
}

TEST_F(Pages, MayGoWhileAPeerWrites) {
  for (int round = 0; round < 50; ++round) {
    const Target target = offer(map(page), page);
    std::atomic<bool> is_writing = false;
    std::jthread peer([&] {
      while (reaches(target)) is_writing = true;
    });
    while (!is_writing) std::this_thread::yield();
    map(page, target.pointer(), MAP_PRIVATE | MAP_FIXED);
    peer.join();
    ASSERT_STREQ(target.pointer(), "");
  }
}

// A sanitizer brings its own heap. GCC and Clang each have their own way to tell.
#if !defined(__has_feature)
#define __has_feature(name) 0
#endif
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !__has_feature(address_sanitizer)

TEST_F(Pages, AboveALoweredBreakAreGone) {
  ibv_mr* region = ibv_reg_mr(pd, memory.data(), 8, every_right);
  char* start = static_cast<char*>(sbrk(3 * page));
  ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, start, 3 * page, 0), 0);
  const Target target{reinterpret_cast<std::uintptr_t>(start), region->rkey};
  ASSERT_EQ(sbrk(0), start + 3 * page);
  sbrk(-page);
  ASSERT_EQ(brk(start), 0);
  expect_gone(target + page);
  expect_gone(target + (3 * page - 8));
}

TEST_F(Pages, OfALargeBlockGoWithFreeOrRealloc) {
  constexpr std::size_t size = 40 << 20;
  const Target target = offer(std::malloc(size), size);
  ASSERT_EQ(std::realloc(target.pointer(), size / 2), target.pointer());
  EXPECT_TRUE(reaches(target));
  expect_gone(target + (size - 8));
  std::free(target.pointer());
  expect_gone(target);
}

TEST_F(Pages, OfAFreedBlockStayWhileTheHeapKeepsThem) {
  const Target target = offer(std::malloc(256), 256);
  std::free(target.pointer());
  void* again = std::malloc(256);
  ASSERT_EQ(again, target.pointer());
  EXPECT_TRUE(reaches(target));
  std::free(again);
}

TEST_F(Pages, GoWhenAHeapIsTrimmed) {
  const auto trim = [&] {
    constexpr std::size_t size = 24 << 20;
    ibv_mr* region = ibv_reg_mr(pd, memory.data(), 8, every_right);
    // So that neither the blocks nor what registering allocates land where they would keep the heap from shrinking.
    ibv_dereg_mr(ibv_reg_mr(pd, memory.data(), 8, 0));
    std::array<void*, 32> fillers{};
    for (void*& filler : std::span(fillers).first(gettid() == getpid() ? fillers.size() : 0))
      filler = std::malloc(size);
    void* block = std::malloc(size);
    const Target target{reinterpret_cast<std::uintptr_t>(block), region->rkey};
    // The block after it is what keeps the heap from shrinking, and is not registered.
    void* volatile last = std::malloc(size);
    EXPECT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, block, size, 0), 0);
    std::free(block);
    EXPECT_TRUE(reaches(target + (size - 64)));
    std::free(last);
    expect_gone(target + (size - 64));
    for (void* filler : fillers) std::free(filler);
  };
  mallopt(M_MMAP_THRESHOLD, 30 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 10);
  trim();
  std::jthread(trim).join();
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

TEST_F(Pages, OfAnEndedThreadsStackAreGone) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 20);  // more than glibc keeps for reuse
  Target target{};
  auto offer_stack = [&] {
    std::array<char, 8> local{};
    target = offer(local.data(), local.size());
  };
  const auto run = [](void* work) -> void* {
    (*static_cast<decltype(offer_stack)*>(work))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &offer_stack), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  expect_gone(target);
}

#endif

TEST_F(Pages, AnOnDemandRegionFollowsWhateverIsMappedThere) {
  char* start = map(200 * page);
  munmap(start + 70 * page, page);
  const Target region{reinterpret_cast<std::uintptr_t>(start),
                      ibv_reg_mr(pd, start, 200 * page, every_right | IBV_ACCESS_ON_DEMAND)->rkey};
  const Target hole = region + 70 * page;
  EXPECT_TRUE(reaches(region + 69 * page));
  EXPECT_FALSE(reaches(region + (70 * page - 4)));
  for (int round = 0; round < 2; ++round) {
    EXPECT_FALSE(reaches(hole));
    ASSERT_EQ(map(page, hole.pointer(), MAP_PRIVATE | MAP_FIXED_NOREPLACE), hole.pointer());
    EXPECT_TRUE(reaches(hole));
    EXPECT_STREQ(hole.pointer(), "payload");
    mprotect(hole.pointer(), page, PROT_READ);
    EXPECT_TRUE(reaches(hole, IBV_WR_RDMA_READ));
    EXPECT_FALSE(reaches(hole));
    munmap(hole.pointer(), page);
    EXPECT_FALSE(reaches(hole, IBV_WR_RDMA_READ));
  }
  EXPECT_FALSE(reaches(region + 200 * page));
  munmap(start, 200 * page);
}

TEST_F(Pages, AnImplicitRegionReachesAllThatIsMappedAndNoMore) {
  const std::uint32_t key = ibv_reg_mr(pd, nullptr, SIZE_MAX, every_right | IBV_ACCESS_ON_DEMAND)->rkey;
  first_word.lkey = key;
  std::array<char, 8> on_stack{};
  EXPECT_TRUE(reaches({reinterpret_cast<std::uintptr_t>(on_stack.data()), key}));
  EXPECT_STREQ(on_stack.data(), "payload");
  const Target mapped{reinterpret_cast<std::uintptr_t>(map(page)), key};
  EXPECT_TRUE(reaches(mapped));
  munmap(mapped.pointer(), page);
  EXPECT_FALSE(reaches(mapped));
  for (const std::uintptr_t address : {std::uintptr_t{0}, std::uintptr_t{4096}, std::uintptr_t{1} << 50,
                                       UINTPTR_MAX - 7, reinterpret_cast<std::uintptr_t>("read-only text")})
    EXPECT_FALSE(reaches({address, key})) << address;
}

TEST_F(Pages, APeerMayWriteToOnDemandPagesWhileTheyComeAndGo) {
  const std::uint32_t key = ibv_reg_mr(pd, nullptr, SIZE_MAX, every_right | IBV_ACCESS_ON_DEMAND)->rkey;
  char* start = map(page);
  const Target target{reinterpret_cast<std::uintptr_t>(start), key};
  {
    const std::jthread changer([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        mprotect(start, page, PROT_NONE);
        std::jthread([] { const std::vector<char> trimmed_when_freed(1 << 20); }).join();
        map(page, start, MAP_PRIVATE | MAP_FIXED);
        std::this_thread::yield();
      }
    });
    for (std::array<int, 2> outcomes{}; std::min(outcomes[0], outcomes[1]) < 8; std::this_thread::yield())
      ++outcomes[reaches(target) ? 1 : 0];
  }
  EXPECT_TRUE(reaches(target));
  EXPECT_STREQ(start, "payload");
  munmap(start, page);
}

TEST_F(Pages, AdviceFaultsInOnlyOnDemandPages) {
  char* start = map(2 * page);
  const auto is_resident = [&] {
    unsigned char state = 0;
    return mincore(start, page, &state) == 0 && (state & 1) != 0;
  };
  const auto advise = [&](std::uint32_t key, std::uint32_t length, ibv_advise_mr_advice advice) {
    ibv_sge range{reinterpret_cast<std::uintptr_t>(start), length, key};
    return ibv_advise_mr(pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
  };
  const std::uint32_t key = ibv_reg_mr(pd, start, page, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND)->lkey;
  EXPECT_EQ(advise(key, 8, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT), 0);
  EXPECT_FALSE(is_resident());
  EXPECT_EQ(advise(key, 8, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE), 0);
  EXPECT_TRUE(is_resident());
  EXPECT_EQ(advise(key, page + 1, IBV_ADVISE_MR_ADVICE_PREFETCH), EFAULT);
  EXPECT_EQ(advise(key + 1, 8, IBV_ADVISE_MR_ADVICE_PREFETCH), ENOENT);
  EXPECT_EQ(advise(mr->lkey, 8, IBV_ADVISE_MR_ADVICE_PREFETCH), EINVAL);
  EXPECT_EQ(advise(ibv_reg_mr(pd, start, page, IBV_ACCESS_ON_DEMAND)->lkey, 8, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE),
            EPERM);
  munmap(start, 2 * page);
}

}  // namespace
}  // namespace uroce::verbs_test
