// QPs with CQs of their own run on engines of their own, and a program must not be able to tell.
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <map>
#include <set>
#include <thread>

#include <uroce/verbs/reply_wait.hpp>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

class Shards : public Verbs {
 protected:
  void TearDown() override {
    Verbs::TearDown();
    EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
  }

  ibv_qp_init_attr with_own_cq(ibv_comp_channel* events = nullptr) const {
    ibv_qp_init_attr asked = usual_qp();
    asked.send_cq = asked.recv_cq = ibv_create_cq(context, 64, nullptr, events, 0);
    return asked;
  }

  bool writes(ibv_qp* qp, std::size_t offset) {
    ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
    wr.wr.rdma.remote_addr = address(offset);
    return post(qp, wr) == 0 && next_completion(qp->send_cq).status == IBV_WC_SUCCESS;
  }

  /// The library lets threads run apart once it has seen them take turns.
  void take_turns(ibv_qp* one, ibv_qp* other) {
    for (int turn = 0; turn < 20; ++turn) {
      std::jthread([&] { EXPECT_TRUE(writes(one, 64)); }).join();
      EXPECT_TRUE(writes(other, 72));
    }
  }

  ibv_comp_channel* channel = ibv_create_comp_channel(context);
};

std::atomic<bool> is_inside_post = false;
std::atomic<bool> may_go_on = false;

/// Runs in a process of its own, because windows and shared CQs of earlier tests join shards for good.
TEST_F(Shards, AThreadThatIsStuckInAPostStopsNoOther) {
  const auto run = [this] {
    pd = ibv_alloc_pd(context = open_device());
    mr = ibv_reg_mr(pd, memory.data(), memory.size(), every_right);
    first_word.lkey = mr->lkey;
    ibv_qp* stuck = looped_qp(with_own_cq());
    ibv_qp* running = looped_qp(with_own_cq());
    take_turns(stuck, running);

    static void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::signal(SIGSEGV, [](int) {
      is_inside_post = true;
      while (!may_go_on) sched_yield();
      mprotect(page, 1, PROT_READ);  // NOLINT(bugprone-signal-handler): it is a plain system call
    });
    const std::jthread poster([&] {
      ibv_sge unreadable{reinterpret_cast<std::uintptr_t>(page), 8, 0};
      ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
      wr.sg_list = &unreadable;
      wr.send_flags = IBV_SEND_INLINE;
      post(stuck, wr);
    });
    while (!is_inside_post) sched_yield();
    bool ok = true;
    for (int count = 0; count < 100; ++count) ok = ok && writes(running, 72);
    may_go_on = true;
    return ok && next_completion(stuck->send_cq).status == IBV_WC_SUCCESS;
  };
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(run() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Shards, AQpMayJoinTheCqsOfTwoThreads) {
  ibv_qp* one = looped_qp(with_own_cq());
  ibv_qp* other = looped_qp(with_own_cq(channel));
  take_turns(one, other);
  ibv_qp_init_attr asked = usual_qp();
  asked.send_cq = one->send_cq;
  asked.recv_cq = other->recv_cq;
  ibv_qp* both = looped_qp(asked);
  ASSERT_EQ(ibv_req_notify_cq(asked.recv_cq, 0), 0);
  ASSERT_EQ(post_receive(both), 0);
  ASSERT_EQ(post(both, request(IBV_WR_SEND)), 0);

  ibv_cq* notified = nullptr;
  void* unused = nullptr;
  ASSERT_EQ(ibv_get_cq_event(channel, &notified, &unused), 0);
  ibv_ack_cq_events(notified, 1);
  EXPECT_EQ(next_completion(notified).opcode, IBV_WC_RECV);
  EXPECT_EQ(next_completion(asked.send_cq).opcode, IBV_WC_SEND);
}

TEST_F(Shards, ACqThatWasArmedBeforeItHadAQpStillWakesItsThread) {
  ibv_qp* sender = make_qp(with_own_cq());
  const ibv_qp_init_attr asked = with_own_cq(channel);
  ASSERT_EQ(ibv_req_notify_cq(asked.recv_cq, 0), 0);
  ibv_qp* receiver = make_qp(asked);
  join(sender, receiver);
  ASSERT_EQ(post_receive(receiver), 0);
  ASSERT_EQ(post(sender, request(IBV_WR_SEND)), 0);
  pollfd readable{channel->fd, POLLIN, 0};
  EXPECT_EQ(poll(&readable, 1, 10'000), 1);
  EXPECT_STREQ(&memory[64], "payload");
}

TEST_F(Shards, ACqTakesMoreQpsThanItsShardHasNumbers) {
  ibv_qp* first = looped_qp(with_own_cq());
  const ibv_qp_init_attr asked = with_own_cq();
  std::set<std::uint32_t> numbers{first->qp_num};
  for (int count = 0; count < 600; ++count) {
    ibv_qp* qp = looped_qp(asked);
    ASSERT_TRUE(numbers.insert(qp->qp_num).second);
    ASSERT_TRUE(writes(qp, 64));
  }
}

TEST_F(Shards, ShortLivedQpsDoNotReuseANumberThatMayBeInTimeWait) {
  using Clock = std::chrono::steady_clock;
  make_qp(with_own_cq());
  std::map<std::uint32_t, Clock::time_point> freed_at;
  for (int count = 0; count < 1200; ++count) {
    const ibv_qp_init_attr asked = with_own_cq();
    ibv_qp* qp = make_qp(asked);
    ASSERT_TRUE(!freed_at.contains(qp->qp_num) || Clock::now() - freed_at[qp->qp_num] > std::chrono::seconds(1));
    freed_at[qp->qp_num] = Clock::now();
    ASSERT_TRUE(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(asked.send_cq) == 0);
  }
}

TEST_F(Shards, KeysComeAndGoWhileThreadsUseOthers) {
  const std::array qps{looped_qp(with_own_cq()), looped_qp(with_own_cq())};
  take_turns(qps[0], qps[1]);
  std::vector<std::jthread> writers;
  writers.reserve(qps.size());
  for (std::size_t index = 0; index < qps.size(); ++index)
    writers.emplace_back([&, index](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(writes(qps.at(index), 64 + 8 * index));
    });
  // Enough to make the key table grow.
  std::vector<ibv_mr*> regions(300);
  for (ibv_mr*& region : regions) region = ibv_reg_mr(pd, memory.data(), 8, 0);
  for (ibv_mr* region : regions) EXPECT_EQ(ibv_dereg_mr(region), 0);
}

class ReplyWaits : public testing::Test {
 protected:
  /// One round of a WRITE and its reply, and whether the completion was kept back.
  bool round(bool reply_needs_completion) {
    wait.on_write(placed, now);
    const bool waited = wait.is_waiting() && wait.goes_on(placed, now);
    EXPECT_FALSE(reply_needs_completion && waited && wait.goes_on(placed, now += std::chrono::milliseconds(1)));
    ++placed;
    EXPECT_FALSE(wait.is_waiting() && wait.goes_on(placed, now));
    return waited;
  }

  verbs::ReplyWait wait;
  std::uint64_t placed = 0;
  Time now = std::chrono::seconds(1);
};

TEST_F(ReplyWaits, NeverStartWithoutReplies) {
  for (int count = 0; count < 100; ++count) {
    wait.on_write(placed, now);
    EXPECT_FALSE(wait.is_waiting());
  }
}

TEST_F(ReplyWaits, OutlastAnOccasionalLateReply) {
  int waits = 0;
  for (int count = 1; count <= 1000; ++count) waits += round(count % 100 == 0) ? 1 : 0;
  EXPECT_EQ(waits, 998);
}

TEST_F(ReplyWaits, BecomeRareWhenTheyAreInVain) {
  int waits = 0;
  for (int count = 0; count < 100'000; ++count) waits += round(true) ? 1 : 0;
  EXPECT_LE(waits, 30);
}

}  // namespace
}  // namespace uroce::verbs_test
