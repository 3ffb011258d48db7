// Threads that share a device and a domain, each streaming 8-byte WRITEs between two QPs with CQs of their own.
//
//   verbs_threads COUNT      prints the messages a second of all threads, after a run of 0.3 s
#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <array>
#include <chrono>
#include <deque>
#include <future>
#include <stdexcept>
#include <vector>

// The macro mixes two enums, which C++20 deprecates.
#undef ibv_reg_mr

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint32_t depth = 128;
constexpr std::uint32_t signal_interval = 16;
constexpr std::chrono::duration<double> length{0.3};

auto needed(auto result, const char* what) {
  if (!result) throw std::runtime_error(fmt::format("cannot {}", what));
  return result;
}

class alignas(128) WriteStream {
 public:
  explicit WriteStream(ibv_pd* pd)
      : region_(needed(ibv_reg_mr(pd, words_.data(), sizeof words_, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                       "register memory")),
        sender_(make_qp(pd)) {
    ibv_qp* const target = make_qp(pd);
    connect(sender_, target->qp_num);
    connect(target, sender_->qp_num);
  }

  /// Returns the WRITEs that completed.
  std::uint64_t run() {
    ibv_sge source{reinterpret_cast<std::uintptr_t>(words_.data()), sizeof words_[0], region_->lkey};
    ibv_send_wr request{};
    request.opcode = IBV_WR_RDMA_WRITE;
    request.sg_list = &source;
    request.num_sge = 1;
    request.wr.rdma = {reinterpret_cast<std::uintptr_t>(&words_[1]), region_->rkey};
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    for (const auto end = Clock::now() + length; Clock::now() < end;) {
      for (ibv_send_wr* refused = nullptr; posted - completed < depth;) {
        request.send_flags = ++posted % signal_interval == 0 ? IBV_SEND_SIGNALED : 0;
        needed(ibv_post_send(sender_, &request, &refused) == 0, "post");
      }
      for (ibv_wc completion; ibv_poll_cq(sender_->send_cq, 1, &completion) == 1; completed += signal_interval)
        needed(completion.status == IBV_WC_SUCCESS, "complete a WRITE");
    }
    needed(words_[1] == words_[0], "see the data arrive");
    return completed;
  }

 private:
  static ibv_qp* make_qp(ibv_pd* pd) {
    ibv_cq* const cq = needed(ibv_create_cq(pd->context, depth, nullptr, nullptr, 0), "make a CQ");
    ibv_qp_init_attr asked{nullptr, cq, cq, nullptr, {depth, 1, 1, 1, 0}, IBV_QPT_RC, 0};
    return needed(ibv_create_qp(pd, &asked), "make a QP");
  }

  static void connect(ibv_qp* qp, std::uint32_t peer) {
    ibv_qp_attr wanted{};
    wanted.port_num = wanted.ah_attr.port_num = wanted.ah_attr.is_global = 1;
    wanted.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    wanted.path_mtu = IBV_MTU_1024;
    wanted.dest_qp_num = peer;
    wanted.timeout = 14;
    wanted.retry_cnt = 7;
    needed(ibv_query_gid(qp->context, 1, 0, &wanted.ah_attr.grh.dgid) == 0, "read a GID");
    const auto move_to = [&](ibv_qp_state state, int fields) {
      wanted.qp_state = state;
      needed(ibv_modify_qp(qp, &wanted, IBV_QP_STATE | fields) == 0, "connect a QP");
    };
    move_to(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                             IBV_QP_MIN_RNR_TIMER);
    move_to(IBV_QPS_RTS,
            IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  }

  std::array<std::uint64_t, 2> words_{1, 0};
  ibv_mr* region_;
  ibv_qp* sender_;
};

}  // namespace

int main(int argc, char** argv) try {
  const int count = std::stoi(needed(argc == 2 ? argv[1] : nullptr, "run without a COUNT"));
  ibv_device* const device = needed(*needed(ibv_get_device_list(nullptr), "list the devices"), "find a device");
  ibv_pd* const pd = needed(ibv_alloc_pd(needed(ibv_open_device(device), "open the device")), "make a domain");
  std::deque<WriteStream> streams;
  for (int index = 0; index < count; ++index) streams.emplace_back(pd);
  std::vector<std::future<std::uint64_t>> threads;
  threads.reserve(streams.size());
  for (WriteStream& stream : streams) threads.push_back(std::async(std::launch::async, &WriteStream::run, &stream));
  std::uint64_t messages = 0;
  for (auto& thread : threads) messages += thread.get();
  fmt::print("{:.0f}\n", static_cast<double>(messages) / length.count());
} catch (const std::exception& failure) {
  std::fprintf(stderr, "verbs_threads: %s\n", failure.what());
  return 1;
}
