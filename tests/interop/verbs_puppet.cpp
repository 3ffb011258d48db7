// A puppet on rdma-core, which leaves its QP's states to librdmacm as most programs do.
#include <netdb.h>
#include <poll.h>

#include <chrono>
#include <iostream>
#include <thread>

#include <uroce/ibverbs/handles.hpp>

#include "puppet.hpp"

namespace uroce::test {
namespace {

using ibverbs::check;
using ibverbs::own;
using ibverbs::Owned;

struct Acknowledge {
  void operator()(rdma_cm_event* event) const { rdma_ack_cm_event(event); }
};
using Event = std::unique_ptr<rdma_cm_event, Acknowledge>;
using Address = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Address address_of(const std::string& host, std::uint64_t port = 0) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    throw std::invalid_argument(host + " is no address");
  return {found, freeaddrinfo};
}

class VerbsPuppet : public Puppet {
  /// IB_ACCESS_FLUSH_GLOBAL, which the kernel knows and Debian 12's rdma-core passes on.
  static constexpr int flush_access = 1 << 8;
  static constexpr int remote_access =
      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC | flush_access;

  struct Session {
    ~Session() {
      if (group) rdma_leave_multicast(id.get(), group->ai_addr);
      if (id && id->qp != nullptr) rdma_destroy_qp(id.get());
      if (window != nullptr) ibv_dealloc_mw(window);
    }

    ibv_qp_type type = IBV_QPT_RC;
    std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(region_bytes);
    Owned<rdma_event_channel> channel = own(rdma_create_event_channel(), "create a channel");
    Owned<rdma_cm_id> listener;
    Owned<rdma_cm_id> id;
    Owned<ibv_cq> cq;
    Owned<ibv_mr> region;
    ibv_mw* window = nullptr;
    Address group{nullptr, freeaddrinfo};
    Owned<ibv_ah> peer;
    std::uint32_t peer_qp = 0;
    std::uint32_t peer_qkey = 0;
  };

  std::string open(const Order& order) override {
    static const std::map<std::string, ibv_qp_type> types{{"rc", IBV_QPT_RC}, {"uc", IBV_QPT_UC}, {"ud", IBV_QPT_UD}};
    own_ = std::make_unique<Session>();
    own_->type = types.at(order.text("type"));
    randomise(own_->memory);
    return "";
  }

  std::string listen(const Order& order) override {
    own_->listener = create_id(order, RAI_PASSIVE);
    check(rdma_listen(own_->listener.get(), 1), "listen");
    return "";
  }

  std::string request(const Order& /*order*/) override {
    const Event event = next_event();
    own_->id.reset(event->id);
    return "data=" + data_of(*event);
  }

  std::string accept(const Order& order) override {
    create_qp();
    const std::vector<std::uint8_t> data = order.bytes("data");
    rdma_conn_param parameters = parameters_with(data);
    check(rdma_accept(own_->id.get(), &parameters), "accept");
    return "";
  }

  std::string reject(const Order& order) override {
    const std::vector<std::uint8_t> data = order.bytes("data");
    check(rdma_reject(own_->id.get(), data.data(), data.size()), "reject");
    return "";
  }

  std::string connect(const Order& order) override {
    own_->id = create_id(order, 0);
    create_qp();
    const std::vector<std::uint8_t> data = order.bytes("data");
    rdma_conn_param parameters = parameters_with(data);
    check(rdma_connect(own_->id.get(), &parameters), "connect");
    return "";
  }

  std::string outcome(const Order& /*order*/) override {
    static const std::map<rdma_cm_event_type, std::string> states{{RDMA_CM_EVENT_ESTABLISHED, "established"},
                                                                  {RDMA_CM_EVENT_REJECTED, "rejected"},
                                                                  {RDMA_CM_EVENT_UNREACHABLE, "rejected"},
                                                                  {RDMA_CM_EVENT_DISCONNECTED, "closed"}};
    const Event event = next_event();
    if (!states.contains(event->event)) throw std::runtime_error(rdma_event_str(event->event));
    if (event->event == RDMA_CM_EVENT_DISCONNECTED) rdma_disconnect(own_->id.get());
    if (event->event == RDMA_CM_EVENT_ESTABLISHED && own_->type == IBV_QPT_UD) aim_at(event->param.ud);
    if (event->event == RDMA_CM_EVENT_ESTABLISHED && own_->type == IBV_QPT_RC) {
      ibv_qp_attr attributes{};
      attributes.qp_access_flags = remote_access;
      check(ibv_modify_qp(own_->id->qp, &attributes, IBV_QP_ACCESS_FLAGS), "allow FLUSH");
    }
    return fmt::format("state={} reason={} data={}", states.at(event->event), event->status, data_of(*event));
  }

  std::string close(const Order& /*order*/) override {
    check(rdma_disconnect(own_->id.get()), "disconnect");
    return "";
  }

  std::string join(const Order& order) override {
    own_->id = create_id(order, RAI_PASSIVE);
    create_qp();
    own_->group = address_of(order.text("group"));
    check(rdma_join_multicast(own_->id.get(), own_->group->ai_addr, nullptr), "join");
    aim_at(next_event()->param.ud);
    return "";
  }

  std::string region(const Order& /*order*/) override {
    return fmt::format("address={} rkey={} qp={} data={}", slice(Order("")).addr, own_->region->rkey,
                       own_->id->qp->qp_num, hex(own_->memory));
  }

  std::string receive(const Order& order) override {
    ibv_sge element = slice(order);
    ibv_recv_wr work{.wr_id = 0, .next = nullptr, .sg_list = &element, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    check(ibv_post_recv(own_->id->qp, &work, &refused), "post a receive");
    return "";
  }

  std::string post(const Order& order) override {
    const std::string op = order.text("op");
    const std::uint64_t remote_addr = order.number("address");
    const std::uint64_t operand = order.number("operand");
    const std::uint32_t rkey = order.number("rkey");
    const std::uint32_t immediate = htobe32(order.number("immediate"));
    ibv_qp_ex* qp = start_request();
    if (op == "send") ibv_wr_send(qp);
    if (op == "send_immediate") ibv_wr_send_imm(qp, immediate);
    if (op == "send_invalidate") ibv_wr_send_inv(qp, order.number("invalidate"));
    if (op == "write") ibv_wr_rdma_write(qp, rkey, remote_addr);
    if (op == "write_immediate") ibv_wr_rdma_write_imm(qp, rkey, remote_addr, immediate);
    if (op == "read") ibv_wr_rdma_read(qp, rkey, remote_addr);
    if (op == "compare_swap") ibv_wr_atomic_cmp_swp(qp, rkey, remote_addr, order.number("compare"), operand);
    if (op == "fetch_add") ibv_wr_atomic_fetch_add(qp, rkey, remote_addr, operand);
    if (op == "atomic_write") ibv_wr_atomic_write(qp, rkey, remote_addr, &operand);
    if (own_->peer) ibv_wr_set_ud_addr(qp, own_->peer.get(), own_->peer_qp, own_->peer_qkey);
    if (const ibv_sge element = slice(order); element.length != 0) ibv_wr_set_sge_list(qp, 1, &element);
    check(ibv_wr_complete(qp), "post a request");
    return "";
  }

  std::string bind(const Order& order) override {
    own_->window = ibv_alloc_mw(own_->id->pd, static_cast<ibv_mw_type>(order.number("type")));
    if (own_->window == nullptr) throw_errno("create a window");
    ibv_mw_bind binding{.wr_id = 0,
                        .send_flags = IBV_SEND_SIGNALED,
                        .bind_info = {own_->region.get(), slice(order).addr, slice(order).length,
                                      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ}};
    const std::uint32_t key = ibv_inc_rkey(own_->window->rkey);
    if (own_->window->type == IBV_MW_TYPE_1) {
      check(ibv_bind_mw(own_->id->qp, own_->window, &binding), "bind");
    } else {
      ibv_qp_ex* qp = start_request();
      ibv_wr_bind_mw(qp, own_->window, key, &binding.bind_info);
      check(ibv_wr_complete(qp), "bind");
    }
    return fmt::format("rkey={}", key);
  }

  std::string wait(const Order& /*order*/) override {
    ibv_wc done{};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(patience_seconds);
    while (ibv_poll_cq(own_->cq.get(), 1, &done) == 0) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("nothing completes");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    // Soft-RoCE marks an invalidation with the kernel's flag, which is not IBV_WC_WITH_INV. The key is there all the
    // same.
    const bool has_immediate = (done.wc_flags & IBV_WC_WITH_IMM) != 0;
    return fmt::format("status={} length={} source_qp={} immediate={} invalidated={}", static_cast<int>(done.status),
                       done.byte_len, done.src_qp, has_immediate ? be32toh(done.imm_data) : 0,
                       has_immediate ? 0 : done.invalidated_rkey);
  }

  /// Bound, or with its route resolved. Only this call of librdmacm's makes an ID for UC.
  Owned<rdma_cm_id> create_id(const Order& order, int flags) const {
    static const std::map<ibv_qp_type, rdma_port_space> spaces{
        {IBV_QPT_RC, RDMA_PS_TCP}, {IBV_QPT_UC, RDMA_PS_IB}, {IBV_QPT_UD, RDMA_PS_UDP}};
    const Address address = address_of(order.text("address"), order.number("port"));
    rdma_addrinfo wanted{};
    wanted.ai_flags = flags;
    wanted.ai_qp_type = own_->type;
    wanted.ai_port_space = spaces.at(own_->type);
    (flags == RAI_PASSIVE ? wanted.ai_src_addr : wanted.ai_dst_addr) = address->ai_addr;
    (flags == RAI_PASSIVE ? wanted.ai_src_len : wanted.ai_dst_len) = address->ai_addrlen;
    rdma_cm_id* created = nullptr;
    check(rdma_create_ep(&created, &wanted, nullptr, nullptr), "create an ID");
    Owned<rdma_cm_id> id(created);
    check(rdma_migrate_id(created, own_->channel.get()), "give the ID a channel");
    return id;
  }

  void create_qp() {
    own_->cq = own(ibv_create_cq(own_->id->verbs, 64, nullptr, nullptr, 0), "create a CQ");
    ibv_qp_init_attr_ex setup{};
    setup.send_cq = setup.recv_cq = own_->cq.get();
    setup.cap = {.max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 1, .max_recv_sge = 1, .max_inline_data = 0};
    setup.qp_type = own_->type;
    setup.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    setup.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
    if (own_->type != IBV_QPT_UD)
      setup.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    if (own_->type == IBV_QPT_RC)
      setup.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE |
                              IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV;
    check(rdma_create_qp_ex(own_->id.get(), &setup), "create a QP");
    own_->region = own(ibv_reg_mr(own_->id->pd, own_->memory.data(), region_bytes,
                                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | remote_access),
                       "register");
  }

  Event next_event() const {
    pollfd channel{own_->channel->fd, POLLIN, 0};
    if (poll(&channel, 1, patience_seconds * 1000) != 1) throw std::runtime_error("the connection manager is silent");
    rdma_cm_event* event = nullptr;
    check(rdma_get_cm_event(own_->channel.get(), &event), "take an event");
    return Event(event);
  }

  void aim_at(rdma_ud_param peer) {
    own_->peer = own(ibv_create_ah(own_->id->pd, &peer.ah_attr), "create an address handle");
    own_->peer_qp = peer.qp_num;
    own_->peer_qkey = peer.qkey;
  }

  ibv_qp_ex* start_request() const {
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(own_->id->qp);
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    return qp;
  }

  ibv_sge slice(const Order& order) const {
    return {reinterpret_cast<std::uintptr_t>(&own_->memory.at(order.number("offset"))),
            static_cast<std::uint32_t>(order.number("length")), own_->region->lkey};
  }

  static rdma_conn_param parameters_with(const std::vector<std::uint8_t>& data) {
    rdma_conn_param parameters{};
    parameters.private_data = data.data();
    parameters.private_data_len = data.size();
    parameters.responder_resources = parameters.initiator_depth = 4;
    parameters.retry_count = parameters.rnr_retry_count = 7;
    return parameters;
  }

  static std::string data_of(const rdma_cm_event& event) {
    return hex({static_cast<const std::uint8_t*>(event.param.conn.private_data), event.param.conn.private_data_len});
  }

  std::unique_ptr<Session> own_;
};

}  // namespace
}  // namespace uroce::test

int main() {
  uroce::test::VerbsPuppet puppet;
  for (std::string line; std::getline(std::cin, line);) puppet.obey(line);
}
