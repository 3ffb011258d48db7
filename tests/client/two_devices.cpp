// One program on two devices. test_devices.py runs it on a daemon whose ports are 192.0.2.1 and 198.51.100.1.
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

/// Of a WRITE of the device's first word, between two new QPs.
ibv_wc_status write_to(OpenDevice& device, const void* target, std::uint32_t rkey) {
  ibv_qp* qp = device.make_qp(device.usual_qp());
  ibv_qp* peer = device.make_qp(device.usual_qp());
  device.join(qp, peer);
  ibv_send_wr wr = device.request(IBV_WR_RDMA_WRITE);
  wr.wr.rdma = {reinterpret_cast<std::uintptr_t>(target), rkey};
  EXPECT_EQ(OpenDevice::post(qp, wr), 0);
  const ibv_wc_status status = next_completion(device.cq).status;
  for (ibv_qp* each : {qp, peer}) ibv_destroy_qp(each);
  return status;
}

char* map_page() {
  return static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

class TwoDevices : public testing::Test {
 protected:
  void TearDown() override {
    for (const OpenDevice* device : {&first, &second}) EXPECT_EQ(ibv_close_device(device->context), 0);
  }

  // Out of order, because a program may attach in any.
  OpenDevice second{1};
  OpenDevice first{0};
};

TEST_F(TwoDevices, ShareMemoryUntilItIsUnmapped) {
  char* page = map_page();
  const std::uint32_t first_key = ibv_reg_mr(first.pd, page, 4096, every_right)->rkey;
  const std::uint32_t second_key = ibv_reg_mr(second.pd, page, 4096, every_right)->rkey;
  EXPECT_EQ(write_to(first, page, first_key), IBV_WC_SUCCESS);
  EXPECT_EQ(write_to(second, page + 8, second_key), IBV_WC_SUCCESS);
  EXPECT_STREQ(page, "payload");
  EXPECT_STREQ(page + 8, "payload");
  EXPECT_EQ(write_to(second, page, first_key), IBV_WC_REM_ACCESS_ERR);

  munmap(page, 4096);
  EXPECT_EQ(write_to(first, page, first_key), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write_to(second, page, second_key), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(TwoDevices, RefuseEachOthersObjects) {
  EXPECT_EQ(refusal(second.make_qp(first.usual_qp())), EINVAL);
  ibv_comp_channel* channel = ibv_create_comp_channel(first.context);
  EXPECT_EQ(refusal(ibv_create_cq(second.context, 1, nullptr, channel, 0)), EINVAL);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
  EXPECT_NE(ibv_rereg_mr(second.mr, IBV_REREG_MR_CHANGE_PD, first.pd, nullptr, 0, 0), 0);

  ibv_mw_bind binding{0, 0, {second.mr, second.address(0), 8, IBV_ACCESS_REMOTE_WRITE}};
  EXPECT_EQ(ibv_bind_mw(first.looped_qp(first.usual_qp()), ibv_alloc_mw(second.pd, IBV_MW_TYPE_1), &binding), EINVAL);

  ibv_qp* datagrams = second.make_qp(second.usual_qp(IBV_QPT_UD));
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
        {IBV_QPS_RTR, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    ibv_qp_attr attributes = second.attributes_for(state);
    ASSERT_EQ(ibv_modify_qp(datagrams, &attributes, IBV_QP_STATE | mask), 0);
  }
  for (const OpenDevice* owner : {&first, &second}) {
    ibv_ah_attr vector = owner->attributes_for(IBV_QPS_RTR).ah_attr;
    ibv_send_wr wr = second.request(IBV_WR_SEND);
    wr.wr.ud = {ibv_create_ah(owner->pd, &vector), datagrams->qp_num, 0};
    EXPECT_EQ(OpenDevice::post(datagrams, wr), owner == &first ? EINVAL : 0);
  }
}

TEST_F(TwoDevices, AThreadOnEachMayUnmapWhileTheOtherWorks) {
  const auto work = [](OpenDevice& device) {
    for (int round = 0; round < 100; ++round) {
      char* page = map_page();
      ibv_mr* region = ibv_reg_mr(device.pd, page, 4096, every_right);
      EXPECT_EQ(write_to(device, page, region->rkey), IBV_WC_SUCCESS);
      munmap(page, 4096);
      EXPECT_EQ(write_to(device, page, region->rkey), IBV_WC_REM_ACCESS_ERR);
      ibv_dereg_mr(region);
    }
  };
  const std::jthread other(work, std::ref(second));
  work(first);
}

TEST_F(TwoDevices, AForkedChildOpensThemAnew) {
  const pid_t child = fork();
  if (child == 0) {
    for (const OpenDevice* inherited : {&first, &second}) EXPECT_EQ(refusal(ibv_alloc_pd(inherited->context)), EACCES);
    OpenDevice own(1);
    EXPECT_EQ(write_to(own, &own.memory[64], own.mr->rkey), IBV_WC_SUCCESS);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  for (OpenDevice* device : {&first, &second})
    EXPECT_EQ(write_to(*device, &device->memory[64], device->mr->rkey), IBV_WC_SUCCESS);
}

class TwoDevicesCm : public testing::Test {
 protected:
  void TearDown() override {
    for (rdma_cm_id* id : ids) rdma_destroy_id(id);
  }

  rdma_cm_id* new_id(bool reuses_address = false) {
    EXPECT_EQ(rdma_create_id(nullptr, &ids.emplace_back(), nullptr, RDMA_PS_TCP), 0);
    int value = reuses_address ? 1 : 0;
    EXPECT_EQ(rdma_set_option(ids.back(), RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &value, sizeof value), 0);
    return ids.back();
  }
  void destroy(rdma_cm_id* id) {
    std::erase(ids, id);
    rdma_destroy_id(id);
  }

  /// 0, or the error.
  static int bind_to(rdma_cm_id* id, const char* address, std::uint16_t port = 0) {
    sockaddr_in named{AF_INET, htons(port), {inet_addr(address)}, {}};
    return rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&named)) == 0 ? 0 : errno;
  }

  /// The name of the device, or of the error.
  std::string device_towards(const char* destination, const char* source = nullptr) {
    rdma_cm_id* id = new_id();
    if (source != nullptr) {
      EXPECT_EQ(bind_to(id, source), 0);
    }
    sockaddr_in named{AF_INET, htons(1), {inet_addr(destination)}, {}};
    if (rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&named), 1000) != 0) return strerrorname_np(errno);
    return id->verbs->device->name;
  }

  std::vector<rdma_cm_id*> ids;
};

TEST_F(TwoDevicesCm, AnAddressBindsToItsDevice) {
  int count = 0;
  ibv_context** contexts = rdma_get_devices(&count);
  ASSERT_EQ(count, 2);
  EXPECT_EQ(contexts[2], nullptr);
  for (const auto& [address, context] : {std::pair{"192.0.2.1", contexts[0]},
                                         {"198.51.100.1", contexts[1]},
                                         {"127.0.0.1", contexts[0]},
                                         {"0.0.0.0", nullptr}}) {
    EXPECT_EQ(bind_to(new_id(), address), 0);
    EXPECT_EQ(ids.back()->verbs, context) << address;
  }
  rdma_free_devices(contexts);
}

TEST_F(TwoDevicesCm, ChoosesTheDeviceBySourceAndRoute) {
  EXPECT_EQ(device_towards("192.0.2.2"), "uroce0");
  EXPECT_EQ(device_towards("198.51.100.2"), "uroce1");
  EXPECT_EQ(device_towards("198.51.100.2", "0.0.0.0"), "uroce1");
  EXPECT_EQ(device_towards("198.51.100.1"), "uroce1");
  EXPECT_EQ(device_towards("127.0.0.1"), "uroce0");
  // Only the second port has a gateway.
  EXPECT_EQ(device_towards("192.0.2.200"), "uroce1");
  EXPECT_EQ(device_towards("192.0.2.2", "198.51.100.1"), "uroce1");
  EXPECT_EQ(device_towards("198.51.100.2", "192.0.2.1"), "ENETUNREACH");
  EXPECT_EQ(device_towards("127.0.0.1", "198.51.100.1"), "ENETUNREACH");
}

TEST_F(TwoDevicesCm, AWildcardHasItsPortOnBothOrOnNeither) {
  rdma_cm_id* on_second = new_id();
  ASSERT_EQ(bind_to(on_second, "198.51.100.1", 7001), 0);
  EXPECT_EQ(bind_to(new_id(), "0.0.0.0", 7001), EADDRNOTAVAIL);
  EXPECT_EQ(bind_to(new_id(), "192.0.2.1", 7001), 0);

  ASSERT_EQ(bind_to(new_id(), "0.0.0.0"), 0);
  const std::uint16_t chosen = ntohs(rdma_get_src_port(ids.back()));
  for (const char* address : {"192.0.2.1", "198.51.100.1"})
    EXPECT_EQ(bind_to(new_id(), address, chosen), EADDRNOTAVAIL);
}

TEST_F(TwoDevicesCm, AWildcardListensOnBothOrOnNeither) {
  rdma_cm_id* wildcard = new_id(true);
  rdma_cm_id* on_second = new_id(true);
  ASSERT_EQ(bind_to(wildcard, "0.0.0.0", 7002), 0);
  ASSERT_EQ(bind_to(on_second, "198.51.100.1", 7002), 0);
  EXPECT_EQ(rdma_listen(wildcard, 1), -1);
  rdma_cm_id* on_first = new_id(true);
  EXPECT_EQ(bind_to(on_first, "192.0.2.1", 7002), 0);  // a listener would not share it
  destroy(on_first);
  destroy(on_second);
  EXPECT_EQ(rdma_listen(wildcard, 1), 0);
}

}  // namespace
}  // namespace uroce::verbs_test
