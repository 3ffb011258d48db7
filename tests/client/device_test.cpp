// Sizes, handles and the optional objects, as on a ConnectX.
#include <ctime>
#include <map>
#include <utility>

#include <uroce/attach/port_rate.hpp>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

using Device = Verbs;

TEST(PortRates, AreTheirLanesTimesTheirSpeed) {
  const std::map<int, std::uint32_t> lane_megabits{{1, 2'500}, {4, 10'000}, {32, 25'000}, {64, 50'000}, {128, 100'000}};
  for (const auto& [asked, shown] : {std::pair{0U, 100'000U},
                                     {1'000, 2'500},
                                     {10'000, 10'000},
                                     {25'000, 25'000},
                                     {40'000, 40'000},
                                     {50'000, 50'000},
                                     {200'000, 200'000},
                                     {400'000, 400'000},
                                     {800'000, 400'000}}) {
    const auto rate = attach::PortRate::of(asked);
    EXPECT_EQ(rate.megabits_per_second, shown);
    EXPECT_EQ(rate.lanes * lane_megabits.at(rate.speed_code), shown);
  }
}

TEST_F(Device, RoundsSizesUp) {
  const auto granted = [&](ibv_qp_type type, ibv_qp_cap cap) {
    ibv_qp_init_attr asked = usual_qp(type);
    asked.cap = cap;
    EXPECT_NE(ibv_create_qp(pd, &asked), nullptr);
    cap = asked.cap;
    return std::array{cap.max_send_wr, cap.max_recv_wr, cap.max_send_sge, cap.max_recv_sge, cap.max_inline_data};
  };
  EXPECT_EQ(granted(IBV_QPT_RC, {1, 1, 1, 1, 0}), (std::array{1U, 4U, 1U, 1U, 60U}));
  EXPECT_EQ(granted(IBV_QPT_RC, {100, 100, 1, 3, 64}), (std::array{102U, 128U, 1U, 4U, 124U}));
  EXPECT_EQ(granted(IBV_QPT_UD, {100, 0, 1, 1, 0}), (std::array{128U, 0U, 1U, 1U, 60U}));
  ibv_srq_init_attr shared{nullptr, {100, 2, 0}};
  ASSERT_NE(ibv_create_srq(pd, &shared), nullptr);
  EXPECT_EQ(std::pair(shared.attr.max_wr, shared.attr.max_sge), std::pair(127U, 3U));
}

TEST_F(Device, TakesInlineDataUpToWhatItGranted) {
  ibv_qp_init_attr asked = usual_qp();
  asked.cap.max_inline_data = 0;
  ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
  wr.send_flags = IBV_SEND_INLINE;
  first_word = {address(0), 60, 0};
  ASSERT_EQ(post(looped_qp(asked), wr), 0);
  EXPECT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
  EXPECT_STREQ(&memory[64], "payload");
}

TEST_F(Device, TooManyElementsAreNoRoomForASendAndInvalidForAReceive) {
  ibv_qp* qp = looped_qp(usual_qp());
  std::array elements{first_word, first_word, first_word};
  ibv_send_wr send = request(IBV_WR_SEND);
  send.sg_list = elements.data();
  send.num_sge = 3;
  EXPECT_EQ(post(qp, send), ENOMEM);
  ibv_recv_wr receive{0, nullptr, elements.data(), 3};
  ibv_recv_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_recv(qp, &receive, &bad), EINVAL);
}

TEST_F(Device, AQpThatIsNotReadyRefusesRequests) {
  ibv_qp* qp = make_qp(usual_qp());
  EXPECT_EQ(post_receive(qp), EINVAL);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    EXPECT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), ENOMEM);
    ASSERT_EQ(move(qp, state, qp->qp_num), 0);
    EXPECT_EQ(post_receive(qp), 0);
  }
  EXPECT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
}

TEST_F(Device, ATimestampIsWhenTheRequestCompletedAndNotWhenItWasPolled) {
  const auto device_clock = [&] {
    ibv_values_ex values{IBV_VALUES_MASK_RAW_CLOCK, {}};
    EXPECT_EQ(ibv_query_rt_values_ex(context, &values), 0);
    return static_cast<std::uint64_t>(values.raw_clock.tv_nsec);
  };
  ibv_cq_init_attr_ex stamping{};
  stamping.cqe = 4;
  stamping.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
  ibv_cq_ex* stamped = ibv_create_cq_ex(context, &stamping);
  ibv_qp_init_attr asked = usual_qp();
  asked.recv_cq = ibv_cq_ex_to_cq(stamped);
  ibv_qp* qp = looped_qp(asked);
  ASSERT_EQ(post_receive(qp), 0);
  const std::uint64_t before = device_clock();
  ASSERT_EQ(post(qp, request(IBV_WR_SEND)), 0);
  next_completion(cq);
  const std::uint64_t after = device_clock();

  ibv_poll_cq_attr none{};
  ASSERT_EQ(ibv_start_poll(stamped, &none), 0);
  EXPECT_GE(ibv_wc_read_completion_ts(stamped), before);
  EXPECT_LE(ibv_wc_read_completion_ts(stamped), after);
  EXPECT_NEAR(ibv_wc_read_completion_wallclock_ns(stamped) / 1e9, time(nullptr), 600);
  ibv_end_poll(stamped);
}

TEST_F(Device, AHandleThatIsNotTheObjectsOwnNamesNothing) {
  const auto with_handle_of = [](auto* object, const auto* other, auto&& call) {
    const std::uint32_t own = std::exchange(object->handle, other->handle);
    const int result = call(object);
    object->handle = own;
    return result;
  };
  ibv_qp* qp = make_qp(usual_qp());
  ibv_pd* other_pd = ibv_alloc_pd(context);
  ibv_cq* other_cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
  EXPECT_EQ(with_handle_of(other_pd, pd, ibv_dealloc_pd), ENOENT);
  EXPECT_EQ(with_handle_of(other_cq, cq, ibv_destroy_cq), ENOENT);
  EXPECT_EQ(with_handle_of(qp, make_qp(usual_qp()), ibv_destroy_qp), ENOENT);
  EXPECT_EQ(with_handle_of(mr, ibv_reg_mr(pd, memory.data(), 8, 0), ibv_dereg_mr), ENOENT);
  EXPECT_EQ(with_handle_of(cq, other_cq, [&](ibv_cq*) { return refusal(make_qp(usual_qp())); }), EINVAL);
  ibv_pd made_up{context, ~0U};
  EXPECT_EQ(refusal(ibv_reg_mr(&made_up, memory.data(), 8, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_alloc_mw(&made_up, IBV_MW_TYPE_1)), EINVAL);

  join(qp, qp);
  ASSERT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
  EXPECT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
}

TEST_F(Device, EveryCallOnADestroyedObjectFails) {
  ibv_qp* qp = looped_qp(usual_qp());
  ibv_ah_attr vector = attributes_for(IBV_QPS_RTR).ah_attr;
  ibv_send_wr datagram = request(IBV_WR_SEND);
  datagram.wr.ud = {ibv_create_ah(pd, &vector), 2, 0};
  ASSERT_EQ(ibv_destroy_ah(datagram.wr.ud.ah), 0);
  EXPECT_EQ(ibv_destroy_ah(datagram.wr.ud.ah), ENOENT);

  ASSERT_EQ(ibv_destroy_qp(qp), 0);
  EXPECT_EQ(post(qp, request(IBV_WR_SEND)), EINVAL);
  EXPECT_EQ(post_receive(qp), EINVAL);
  EXPECT_EQ(move(qp, IBV_QPS_ERR), EINVAL);
  EXPECT_EQ(ibv_destroy_qp(qp), ENOENT);

  ASSERT_EQ(ibv_destroy_cq(cq), 0);
  ibv_wc wc{};
  EXPECT_EQ(ibv_poll_cq(cq, 1, &wc), -EINVAL);
  EXPECT_EQ(ibv_req_notify_cq(cq, 0), EINVAL);
  EXPECT_EQ(refusal(make_qp(usual_qp())), EINVAL);
  EXPECT_EQ(ibv_destroy_cq(cq), ENOENT);

  ibv_context* const closed = std::exchange(context, open_device());
  ASSERT_EQ(ibv_close_device(closed), 0);
  EXPECT_EQ(ibv_dereg_mr(mr), ENOENT);
  EXPECT_EQ(ibv_dealloc_pd(pd), ENOENT);
  EXPECT_EQ(refusal(ibv_alloc_pd(closed)), EINVAL);
  EXPECT_EQ(ibv_close_device(closed), -1);
}

TEST_F(Device, AParentDomainSharesItsProtectionDomainsKeys) {
  ibv_td_init_attr thread{};
  ibv_parent_domain_init_attr asked{};
  asked.pd = pd;
  asked.td = ibv_alloc_td(context, &thread);
  pd = ibv_alloc_parent_domain(context, &asked);
  ibv_qp* qp = looped_qp(usual_qp());
  ASSERT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
  EXPECT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_destroy_qp(qp), 0);
  ASSERT_EQ(ibv_dereg_mr(mr), 0);
  EXPECT_EQ(ibv_dealloc_td(asked.td), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(asked.pd), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
  EXPECT_EQ(ibv_dealloc_td(asked.td), 0);
  EXPECT_EQ(ibv_dealloc_pd(asked.pd), 0);
}

TEST_F(Device, DeviceMemoryIsAddressedFromItsRegionsStart) {
  ibv_alloc_dm_attr asked{64, 0, 0};
  ibv_dm* dm = ibv_alloc_dm(context, &asked);
  EXPECT_EQ(refusal(ibv_reg_dm_mr(pd, dm, 16, 49, IBV_ACCESS_ZERO_BASED)), EINVAL);
  ibv_mr* region = ibv_reg_dm_mr(pd, dm, 16, 48, (every_right & ~IBV_ACCESS_MW_BIND) | IBV_ACCESS_ZERO_BASED);
  ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
  wr.wr.rdma = {8, region->rkey};
  ASSERT_EQ(post(looped_qp(usual_qp()), wr), 0);
  ASSERT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(ibv_memcpy_from_dm(&memory[64], dm, 24, 8), 0);
  EXPECT_STREQ(&memory[64], "payload");
  EXPECT_EQ(ibv_memcpy_to_dm(dm, 60, memory.data(), 8), EFAULT);
  EXPECT_EQ(ibv_free_dm(dm), EBUSY);
  ASSERT_EQ(ibv_dereg_mr(region), 0);
  EXPECT_EQ(ibv_free_dm(dm), 0);
}

TEST_F(Device, ARegionMayBeZeroBasedAndBeRegisteredAgain) {
  ibv_qp* qp = looped_qp(usual_qp());
  ibv_mr* region = ibv_reg_mr(pd, &memory[64], 64, every_right | IBV_ACCESS_ZERO_BASED);
  const auto write_at = [&](std::uint64_t offset) {
    ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
    wr.wr.rdma = {offset, region->rkey};
    EXPECT_EQ(post(qp, wr), 0);
    return next_completion(cq).status;
  };
  EXPECT_EQ(write_at(8), IBV_WC_SUCCESS);
  EXPECT_STREQ(&memory[72], "payload");
  ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, &memory[128], 64, 0), 0);
  EXPECT_EQ(write_at(8), IBV_WC_SUCCESS);
  EXPECT_STREQ(&memory[136], "payload");
  ASSERT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_LOCAL_WRITE), 0);
  EXPECT_NE(write_at(8), IBV_WC_SUCCESS);
}

TEST_F(Device, AcceptsNoConnectionOptions) {
  ibv_qp* qp = make_qp(usual_qp());
  ibv_device_attr device{};
  ibv_ece options{};
  ASSERT_EQ(ibv_query_device(context, &device), 0);
  ASSERT_EQ(ibv_query_ece(qp, &options), 0);
  EXPECT_EQ(std::pair(options.vendor_id, options.options), std::pair(device.vendor_id, 0U));
  options.options = 7;
  EXPECT_EQ(ibv_set_ece(qp, &options), 0);
  EXPECT_EQ(options.options, 0);
  options.vendor_id = 0x15B3;
  EXPECT_EQ(ibv_set_ece(qp, &options), EINVAL);
}

TEST_F(Device, ARateLimitHoldsBackWhatIsOverIt) {
  ibv_qp* qp = looped_qp({nullptr, cq, cq, nullptr, {4096, 1, 1, 1, 0}, IBV_QPT_RC, 0});
  ibv_qp_rate_limit_attr one_kilobit{1, 0, 0, 0};
  ASSERT_EQ(ibv_modify_qp_rate_limit(qp, &one_kilobit), 0);
  for (int count = 0; count < 4096; ++count) ASSERT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
  ibv_qp_attr attr{};
  ibv_qp_init_attr made{};
  ASSERT_EQ(ibv_query_qp(qp, &attr, 0, &made), 0);
  EXPECT_EQ(attr.rate_limit, 1);
  EXPECT_LT(attr.sq_psn, 2048);  // which would take it 20 minutes
}

}  // namespace
}  // namespace uroce::verbs_test
