// A poll that finds nothing may give up the CPU.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <utility>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

/// Stands for the thread that gets the CPU at the next yield.
thread_local std::function<void()>* while_yielding = nullptr;

TEST_F(Verbs, APollReturnsWhatCompletedWhileItYielded) {
  ibv_qp* qp = looped_qp(usual_qp());
  ASSERT_EQ(post_receive(qp), 0);
  std::function<void()> flush = [&] {
    EXPECT_EQ(move(qp, IBV_QPS_ERR), 0);
    usleep(100);
  };
  while_yielding = &flush;
  int count = 0;
  for (ibv_wc wc{}; while_yielding != nullptr;) count = ibv_poll_cq(cq, 1, &wc);
  EXPECT_EQ(count, 1);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept {
  if (const auto* work = std::exchange(while_yielding, nullptr)) (*work)();
  return static_cast<int>(syscall(SYS_sched_yield));
}

}  // namespace uroce::verbs_test
