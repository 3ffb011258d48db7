// usage: ping_pong PEER_ADDRESS ask|kill|destroy|idle|stop
// Prints its QP's number, and reads its peer's. One end asks. The other answers all but the last message, and then ends
// in the way that its argument names.
#include <arpa/inet.h>

#include <csignal>
#include <iostream>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

constexpr int rounds = 200;

void require(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "failed: " << what << '\n';
  std::_Exit(1);
}

struct PingPongEnd : OpenDevice {
  explicit PingPongEnd(const std::string& peer_address) {
    std::uint32_t peer = 0;
    std::cout << qp->qp_num << '\n' << std::flush;
    std::cin >> peer;
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      ibv_qp_attr attr = attributes_for(state, peer);
      inet_pton(AF_INET6, ("::ffff:" + peer_address).c_str(), &attr.ah_attr.grh.dgid);
      attr.ah_attr.grh.hop_limit = 64;
      attr.timeout = 0;  // a resent message would fetch the ACK too
      require(ibv_modify_qp(qp, &attr, mask_for(state)) == 0, "connecting");
      if (state == IBV_QPS_INIT) post_receive(qp);
    }
  }

  void send() { require(post(qp, request(IBV_WR_SEND)) == 0, "posting"); }
  void await(ibv_wc_opcode opcode) const {
    const ibv_wc wc = next_completion(cq);
    require(wc.status == IBV_WC_SUCCESS, ibv_wc_status_str(wc.status));
    require(wc.opcode == opcode, "a request completes before its reply");
    if (opcode == IBV_WC_RECV) post_receive(qp);
  }

  ibv_qp* qp = make_qp(usual_qp());
};

void ask(PingPongEnd& end) {
  for (int round = 0; round <= rounds; ++round) {
    end.send();
    end.await(IBV_WC_SEND);
    if (round != rounds) end.await(IBV_WC_RECV);
  }
}

void answer(PingPongEnd& end, std::string_view ending) {
  std::cout << "ready\n" << std::flush;
  for (int round = 0; round < rounds; ++round) {
    end.await(IBV_WC_RECV);
    end.send();
    end.await(IBV_WC_SEND);
  }
  end.await(IBV_WC_RECV);
  if (ending == "destroy") ibv_destroy_qp(end.qp);
  if (ending == "idle") pause();
  raise(ending == "stop" ? SIGSTOP : SIGKILL);
}

}  // namespace
}  // namespace uroce::verbs_test

int main(int /*count*/, char** arguments) {
  using namespace uroce::verbs_test;
  PingPongEnd end(arguments[1]);
  const std::string_view role = arguments[2];
  role == "ask" ? ask(end) : answer(end, role);
  std::_Exit(0);
}
