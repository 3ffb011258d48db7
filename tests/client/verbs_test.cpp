#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>
#include <utility>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

TEST_F(Verbs, RefusesToDestroyWhatIsInUse) {
  ibv_srq_init_attr shared{nullptr, {4, 1, 0}};
  ibv_qp_init_attr asked = usual_qp();
  asked.srq = ibv_create_srq(pd, &shared);
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  asked.recv_cq = ibv_create_cq(context, 1, nullptr, channel, 0);
  ibv_qp* qp = looped_qp(asked);
  ibv_mw* window = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
  ibv_mw_bind binding{0, 0, {mr, address(0), 8, IBV_ACCESS_REMOTE_READ}};
  ASSERT_EQ(ibv_bind_mw(qp, window, &binding), 0);
  ASSERT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);

  EXPECT_EQ(ibv_dereg_mr(mr), EBUSY);
  EXPECT_EQ(ibv_destroy_srq(asked.srq), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(asked.recv_cq), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), EBUSY);
  EXPECT_EQ(ibv_dealloc_mw(window), 0);
  EXPECT_EQ(ibv_dereg_mr(mr), 0);
  EXPECT_EQ(ibv_destroy_qp(qp), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
  EXPECT_EQ(ibv_destroy_srq(asked.srq), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
  EXPECT_EQ(ibv_destroy_cq(asked.recv_cq), 0);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

TEST_F(Verbs, ReportsNoMoreOutstandingReadsThanAConnectxHas) {
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(context, &device), 0);
  EXPECT_EQ(device.max_qp_rd_atom, 16);
  EXPECT_EQ(device.max_qp_init_rd_atom, 16);
}

TEST_F(Verbs, EnforcesTheLimitsThatItReports) {
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(context, &device), 0);
  for (const auto& [field, most] : {std::pair(&ibv_qp_cap::max_send_wr, device.max_qp_wr),
                                    {&ibv_qp_cap::max_recv_wr, device.max_qp_wr},
                                    {&ibv_qp_cap::max_send_sge, device.max_sge},
                                    {&ibv_qp_cap::max_recv_sge, device.max_sge},
                                    {&ibv_qp_cap::max_inline_data, 1024}}) {
    ibv_qp_init_attr asked = usual_qp();
    asked.cap.*field = most;
    EXPECT_EQ(ibv_destroy_qp(make_qp(asked)), 0);
    ++(asked.cap.*field);
    EXPECT_EQ(refusal(make_qp(asked)), EINVAL);
  }
  EXPECT_EQ(refusal(ibv_create_cq(context, device.max_cqe + 1, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_create_cq(context, 0, nullptr, nullptr, 0)), EINVAL);
  int domains = 1;
  while (ibv_alloc_pd(context) != nullptr) ++domains;
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_TRUE(domains == device.max_pd || domains == device.max_pd - 1) << domains;  // rdma_cm may have its own
  int qps = 0;
  while (make_qp(usual_qp()) != nullptr) ++qps;
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(qps, device.max_qp);
}

TEST_F(Verbs, SaysWhatIsUnsupported) { EXPECT_EQ(refusal(make_qp(usual_qp(IBV_QPT_RAW_PACKET))), EOPNOTSUPP); }

TEST_F(Verbs, RegistersNoOtherDescriptorAsADmaBuf) {
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0)), EBADF);
  const int file = memfd_create("plain", MFD_CLOEXEC);
  ASSERT_EQ(ftruncate(file, 4096), 0);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 8, 0, file, 0)), EINVAL);
  close(file);
}

TEST_F(Verbs, RegistersOnlyMemoryThatIsThere) {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, page, 4096, IBV_ACCESS_LOCAL_WRITE)), EFAULT);
  EXPECT_EQ(ibv_dereg_mr(ibv_reg_mr(pd, page, 4096, IBV_ACCESS_REMOTE_READ)), 0);
  munmap(page, 4096);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, page, 4096, 0)), EFAULT);
}

TEST_F(Verbs, EachTransitionNeedsItsAttributesAndNoOthers) {
  ibv_qp* qp = make_qp(usual_qp());
  EXPECT_EQ(move(qp, IBV_QPS_RTR), EINVAL);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attr = attributes_for(state, qp->qp_num);
    for (int bit = 2; bit != 1 << 30; bit <<= 1)
      EXPECT_TRUE((mask_for(state) & bit) == 0 || ibv_modify_qp(qp, &attr, mask_for(state) & ~bit) == EINVAL)
          << state << " without " << bit;
    for (const int bit : {int{IBV_QP_QKEY}, int{IBV_QP_EN_SQD_ASYNC_NOTIFY}, 1 << 22})
      EXPECT_EQ(ibv_modify_qp(qp, &attr, mask_for(state) | bit), EINVAL) << state << " with " << bit;
    ASSERT_EQ(move(qp, state, qp->qp_num), 0);
  }
  ibv_qp_attr attr{};
  ibv_qp_init_attr made{};
  ASSERT_EQ(ibv_query_qp(qp, &attr, 0, &made), 0);
  EXPECT_EQ(std::tuple(attr.qp_state, attr.timeout, attr.path_mtu, attr.dest_qp_num),
            std::tuple(IBV_QPS_RTS, 14, IBV_MTU_1024, qp->qp_num));
}

TEST_F(Verbs, RefusesAnAddressThatRoceCannotUse) {
  const auto refusal_after = [&](void (*change)(ibv_ah_attr&)) {
    ibv_ah_attr vector = attributes_for(IBV_QPS_RTR).ah_attr;
    change(vector);
    return refusal(ibv_create_ah(pd, &vector));
  };
  EXPECT_EQ(refusal_after([](ibv_ah_attr&) {}), 0);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& vector) { vector.is_global = 0; }), EINVAL);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& vector) { vector.port_num = 2; }), EINVAL);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& vector) { vector.grh.sgid_index = 63; }), EINVAL);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& vector) {
              vector.grh.dgid = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 198, 51, 100, 77}};
            }),
            ENETUNREACH);
}

TEST_F(Verbs, PostsUpToTheBadRequest) {
  ibv_qp* qp = looped_qp(usual_qp());
  std::array chain{request(IBV_WR_RDMA_WRITE), request(IBV_WR_RDMA_WRITE), request(IBV_WR_RDMA_WRITE)};
  chain[0].next = &chain[1];
  chain[1].next = &chain[2];
  chain[1].num_sge = -1;
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(qp, chain.data(), &bad), ENOMEM);
  EXPECT_EQ(bad, &chain[1]);
  EXPECT_EQ(next_completion(cq).opcode, IBV_WC_RDMA_WRITE);
  EXPECT_STREQ(&memory[64], "payload");

  ibv_send_wr too_long = request(IBV_WR_SEND);
  too_long.send_flags = IBV_SEND_INLINE;
  first_word.length = 61;
  EXPECT_EQ(post(qp, too_long), ENOMEM);
  EXPECT_EQ(post(qp, request(IBV_WR_TSO)), EINVAL);
  // With no receive posted, none of these finishes.
  for (int count = 0; count < 4; ++count) EXPECT_EQ(post(qp, request(IBV_WR_SEND)), 0);
  EXPECT_EQ(post(qp, request(IBV_WR_SEND)), ENOMEM);
}

TEST_F(Verbs, AKeyWorksOnlyInItsDomain) {
  ibv_qp* qp = looped_qp(usual_qp());
  ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
  wr.wr.rdma.rkey = ibv_reg_mr(ibv_alloc_pd(context), memory.data(), memory.size(), every_right)->rkey;
  ASSERT_EQ(post(qp, wr), 0);
  EXPECT_NE(next_completion(cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(next_async_event(), IBV_EVENT_QP_ACCESS_ERR);
  EXPECT_EQ(memory[64], 0);
}

TEST_F(Verbs, ABatchIsPostedWholeOrNotAtAll) {
  ibv_qp_init_attr_ex asked{};
  asked.send_cq = asked.recv_cq = cq;
  asked.cap = usual_qp().cap;
  asked.qp_type = IBV_QPT_RC;
  asked.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  asked.pd = pd;
  asked.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(ibv_create_qp_ex(context, &asked));
  join(&qp->qp_base, &qp->qp_base);
  const auto write_letters = [&](char letter, int count) {
    ibv_wr_start(qp);
    for (int index = 0; index < count; ++index, ++letter) {
      qp->wr_flags = index + 1 == count ? IBV_SEND_SIGNALED : 0;
      ibv_wr_rdma_write(qp, mr->rkey, address(letter));
      ibv_wr_set_inline_data(qp, &letter, 1);
    }
    return ibv_wr_complete(qp);
  };
  EXPECT_EQ(write_letters('A', 5), ENOMEM);
  EXPECT_EQ(write_letters('a', 4), 0);
  EXPECT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
  EXPECT_STREQ(&memory['A'], "");
  EXPECT_STREQ(&memory['a'], "abcd");
}

TEST_F(Verbs, AChannelIsReadableWhileItHasAnEvent) {
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_qp_init_attr asked = usual_qp();
  asked.recv_cq = ibv_create_cq(context, 4, this, channel, 0);
  ibv_qp* qp = looped_qp(asked);
  fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  ibv_cq* notified = nullptr;
  void* cq_context = nullptr;
  ASSERT_EQ(ibv_req_notify_cq(asked.recv_cq, 0), 0);
  ASSERT_EQ(post(qp, request(IBV_WR_SEND)), 0);
  EXPECT_EQ(ibv_get_cq_event(channel, &notified, &cq_context), -1);
  EXPECT_EQ(errno, EAGAIN);

  // Only the library's thread can now repeat the SEND that found no receive.
  ASSERT_EQ(post_receive(qp), 0);
  pollfd readable{channel->fd, POLLIN, 0};
  ASSERT_EQ(poll(&readable, 1, -1), 1);
  ASSERT_EQ(ibv_get_cq_event(channel, &notified, &cq_context), 0);
  EXPECT_EQ(std::pair(notified, cq_context), std::pair(asked.recv_cq, static_cast<void*>(this)));
  EXPECT_EQ(poll(&readable, 1, 0), 0);

  ASSERT_EQ(ibv_destroy_qp(qp), 0);
  std::atomic<bool> acknowledged = false;
  const std::jthread later([&] {
    acknowledged = true;
    ibv_ack_cq_events(notified, 1);
  });
  EXPECT_EQ(ibv_destroy_cq(notified), 0);
  EXPECT_TRUE(acknowledged);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

TEST_F(Verbs, ClosingTheDeviceTakesItsCqsOffTheirChannel) {
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_qp_init_attr asked = usual_qp();
  asked.send_cq = ibv_create_cq(context, 4, nullptr, channel, 0);
  ASSERT_EQ(ibv_req_notify_cq(asked.send_cq, 0), 0);
  ASSERT_EQ(post(looped_qp(asked), request(IBV_WR_RDMA_WRITE)), 0);
  pollfd readable{channel->fd, POLLIN, 0};
  ASSERT_EQ(poll(&readable, 1, -1), 1);
  ASSERT_EQ(ibv_close_device(std::exchange(context, open_device())), 0);
  EXPECT_EQ(poll(&readable, 1, 0), 0);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

TEST_F(Verbs, ReportsAsynchronousEvents) {
  ibv_srq_init_attr shared{nullptr, {4, 1, 0}};
  ibv_qp_init_attr asked = usual_qp();
  asked.srq = ibv_create_srq(pd, &shared);
  ibv_qp* qp = looped_qp(asked);
  shared.attr.srq_limit = 1;
  ASSERT_EQ(ibv_modify_srq(asked.srq, &shared.attr, IBV_SRQ_LIMIT), 0);
  ASSERT_EQ(post_receive(qp), 0);
  ASSERT_EQ(post(qp, request(IBV_WR_SEND)), 0);
  EXPECT_EQ(next_async_event(), IBV_EVENT_SRQ_LIMIT_REACHED);

  ibv_qp_attr drain = attributes_for(IBV_QPS_SQD);
  drain.en_sqd_async_notify = 1;
  ASSERT_EQ(ibv_modify_qp(qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
  EXPECT_EQ(next_async_event(), IBV_EVENT_SQ_DRAINED);

  // An event that nobody has read goes with its QP, as do its completions.
  ASSERT_EQ(move(qp, IBV_QPS_ERR), 0);
  pollfd readable{context->async_fd, POLLIN, 0};
  EXPECT_EQ(poll(&readable, 1, 0), 1);
  ASSERT_EQ(ibv_destroy_qp(qp), 0);
  EXPECT_EQ(poll(&readable, 1, 0), 0);
  ibv_wc wc{};
  EXPECT_EQ(ibv_poll_cq(cq, 1, &wc), 0);
}

TEST_F(Verbs, ThreadsShareADevice) {
  constexpr std::uint64_t threads = 4;
  constexpr std::uint64_t rounds = 300;
  std::vector<std::jthread> adders;
  adders.reserve(threads);
  for (std::size_t index = 0; index < threads; ++index)
    adders.emplace_back([&, index] {
      ibv_qp_init_attr asked = usual_qp();
      asked.send_cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
      ibv_qp* qp = looped_qp(asked);
      ibv_sge original{address(128 + 8 * index), 8, mr->lkey};
      ibv_send_wr wr = request(IBV_WR_ATOMIC_FETCH_AND_ADD);
      wr.sg_list = &original;
      wr.wr.atomic = {address(64), 1, 0, mr->rkey};
      for (std::size_t round = 0; round < rounds; ++round)
        ASSERT_TRUE(post(qp, wr) == 0 && next_completion(asked.send_cq).status == IBV_WC_SUCCESS);
    });
  adders.clear();
  std::uint64_t sum = 0;
  std::memcpy(&sum, &memory[64], sizeof sum);
  EXPECT_EQ(sum, threads * rounds);
}

TEST_F(Verbs, AForkedChildOpensItsOwnDevice) {
  ibv_qp* qp = looped_qp(usual_qp());
  const pid_t child = fork();
  if (child == 0)
    _exit(post(qp, request(IBV_WR_RDMA_WRITE)) == EACCES && ibv_alloc_pd(open_device()) != nullptr ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  ASSERT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
  EXPECT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
}

TEST_F(Verbs, AProgramWithNoSpareDescriptorHearsNewPeers) {
  struct Peer {
    pid_t process;
    int socket;
  };
  const auto swap_numbers = [](int socket, std::uint32_t number) {
    EXPECT_TRUE(write(socket, &number, sizeof number) > 0 && read(socket, &number, sizeof number) > 0);
    return number;
  };
  const auto connect_to = [&](ibv_qp* qp, std::uint32_t number) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) EXPECT_EQ(move(qp, state, number), 0);
  };
  const auto write_when_told = [&](int socket) {
    const ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
    pd = ibv_alloc_pd(context = open_device());
    cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
    first_word.lkey = ibv_reg_mr(pd, memory.data(), 8, 0)->lkey;
    ibv_qp* qp = make_qp(usual_qp());
    const std::uint32_t number = swap_numbers(socket, qp->qp_num);
    swap_numbers(socket, 0);
    connect_to(qp, number);
    return post(qp, wr) == 0 && next_completion(cq).status == IBV_WC_SUCCESS;
  };
  std::array<Peer, 3> peers{};
  for (Peer& peer : peers) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    peer = {fork(), ends[0]};
    if (peer.process == 0) _exit(write_when_told(ends[1]) ? 0 : 1);
    close(ends[1]);
    ibv_qp* qp = make_qp(usual_qp());
    connect_to(qp, swap_numbers(peer.socket, qp->qp_num));
  }

  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit low{256, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  std::vector<int> hoard;
  for (const Peer& peer : peers) {
    for (int copy = 0; (copy = dup(peer.socket)) >= 0;) hoard.push_back(copy);
    swap_numbers(peer.socket, 0);
    int status = -1;
    waitpid(peer.process, &status, 0);
    EXPECT_EQ(status, 0);
    hoard.push_back(peer.socket);
  }
  for (const int descriptor : hoard) close(descriptor);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_STREQ(&memory[64], "payload");
}

}  // namespace
}  // namespace uroce::verbs_test
