// Making and destroying QPs, and their multicast groups.
#include "call.hpp"
#include "capacities.hpp"
#include "query.hpp"
#include "xrc.hpp"

namespace uroce::verbs {
namespace {

constexpr std::uint64_t datagram_operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr std::uint64_t unreliable_operations = datagram_operations | IBV_QP_EX_WITH_RDMA_WRITE |
                                                IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_LOCAL_INV |
                                                IBV_QP_EX_WITH_BIND_MW;
constexpr std::uint64_t reliable_operations = unreliable_operations | IBV_QP_EX_WITH_RDMA_READ |
                                              IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                                              IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_ATOMIC_WRITE;

std::pair<QpType, std::uint64_t> type_and_operations(ibv_qp_type type) {
  if (type == IBV_QPT_RC) return {QpType::rc, reliable_operations};
  if (type == IBV_QPT_UC) return {QpType::uc, unreliable_operations};
  if (type == IBV_QPT_XRC_SEND) return {QpType::xrc_initiator, reliable_operations & ~IBV_QP_EX_WITH_ATOMIC_WRITE};
  require(type == IBV_QPT_UD, "only RC, UC, UD and XRC are supported", EOPNOTSUPP);
  return {QpType::ud, datagram_operations};
}

void check_extensions(const ibv_qp_init_attr_ex& asked) {
  constexpr std::uint32_t known =
      IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  require((asked.comp_mask & ~known) == 0, "TSO and receive hashing are not supported", EOPNOTSUPP);
  require((asked.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0 || asked.create_flags == 0,
          "no create_flags are supported", EOPNOTSUPP);
}

/// For all but an XRC_RECV QP, which has no queues.
ibv_qp* create_with_queues(Session& session, ibv_context* context, ibv_qp_init_attr_ex asked, ibv_qp_cap& cap) {
  const auto [type, operations] = type_and_operations(asked.qp_type);
  const bool has_batches = (asked.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  require(!has_batches || (asked.send_ops_flags & ~operations) == 0,
          "send_ops_flags names an operation that this type of QP does not have", EOPNOTSUPP);
  require((asked.comp_mask & IBV_QP_INIT_ATTR_PD) != 0 && asked.pd != nullptr, "a QP needs a domain");
  const bool receives = type != QpType::xrc_initiator;
  if (!receives) std::tie(asked.recv_cq, asked.srq) = std::pair(nullptr, nullptr);
  require(asked.send_cq != nullptr && (asked.recv_cq != nullptr || !receives),
          "a QP needs a CQ for sends and one for receives");
  Objects& objects = session.objects();
  const Pd& pd = objects.pds.live(asked.pd);
  Cq& send_cq = objects.cqs.live(asked.send_cq);
  Cq& receive_cq = receives ? objects.cqs.live(asked.recv_cq) : send_cq;
  Srq* srq = asked.srq != nullptr ? &objects.srqs.live(asked.srq) : nullptr;
  require(pd.context == context && send_cq.context == context && receive_cq.context == context &&
              (srq == nullptr || srq->context == context),
          "a QP's domain, CQs and SRQ must all be of one context");
  require(srq == nullptr || !srq->is_xrc(), "an XRC SRQ is attached to no QP, because requests name it");
  cap = granted_capacity(asked, has_batches ? asked.send_ops_flags : operations);

  const std::uint32_t number = place_qp(session, send_cq, receive_cq, srq);
  Device& device = session.attachment().shard(attach::shard_of(number)).device();
  auto qp = std::make_unique<Qp>(QueuePair(
      pd.domain.on(device), send_cq.queue,
      {.type = type,
       .capacity = {cap.max_send_wr, cap.max_recv_wr, cap.max_send_sge, cap.max_recv_sge, cap.max_inline_data},
       .receive_cq = &receive_cq.queue,
       .srq = srq != nullptr ? &srq->queue : nullptr,
       .number = number}));
  qp->pair.modify({.state = QpState::reset});
  qp->shown.cap = cap;
  qp->send_slots.depth = cap.max_send_wr;
  qp->receive_slots.depth = cap.max_recv_wr;
  qp->signals_all = asked.sq_sig_all != 0;
  qp->holds = {pd.users.hold(), send_cq.users.hold(), receive_cq.users.hold()};
  if (srq != nullptr) qp->holds.push_back(srq->users.hold());
  qp->strict = session.strict();
  if (has_batches) {
    qp->batch = std::make_unique<SendBatch>(asked.send_ops_flags);
    add_batch_calls(*qp);
  }

  ibv_qp& shown = qp->qp_base;
  shown.context = context;
  shown.qp_context = asked.qp_context;
  shown.pd = asked.pd;
  shown.send_cq = asked.send_cq;
  shown.recv_cq = asked.recv_cq;
  shown.srq = asked.srq;
  shown.handle = shown.qp_num = number;
  shown.qp_type = asked.qp_type;
  return &objects.qps.add(number, std::move(qp)).qp_base;
}

/// A program may have been built with a struct that ends before the fields that its `comp_mask` leaves out.
ibv_qp_init_attr_ex fields_given(const ibv_qp_init_attr_ex& asked) {
  ibv_qp_init_attr_ex given{};
  std::memcpy(&given, &asked, offsetof(ibv_qp_init_attr_ex, create_flags));
  if ((asked.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) given.send_ops_flags = asked.send_ops_flags;
  return given;
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* asked) {
  return create_on(context, [&](Session& session) -> ibv_qp* {
    check_extensions(*asked);
    session.objects().qps.require_room(session.max_qps());
    const unsigned shards_before = session.attachment().shards();
    ibv_qp_cap cap{};
    ibv_qp* qp = asked->qp_type == IBV_QPT_XRC_RECV ? create_xrc_target(session, context, *asked)
                                                    : create_with_queues(session, context, fields_given(*asked), cap);
    asked->cap = cap;
    const bool is_on_new_shard = session.attachment().shards() != shards_before;
    if (is_on_new_shard) session.progress().look_again();
    // Until the daemon has the shard's rings, it cannot pass on what other hosts send to the QP.
    if (is_on_new_shard && session.port().addresses.has_wired()) session.wait_for_daemon();
    return qp;
  });
}

}  // namespace

void add_qp_calls(Context& context) { context.create_qp_ex = create_qp_ex; }

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex asked{};
  std::memcpy(&asked, qp_init_attr, offsetof(ibv_qp_init_attr_ex, comp_mask));
  asked.comp_mask = IBV_QP_INIT_ATTR_PD;
  asked.pd = pd;
  ibv_qp* qp = create_qp_ex(pd->context, &asked);
  qp_init_attr->cap = asked.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  return !own(qp->context).is_closed && qp->qp_type != IBV_QPT_XRC_RECV && own(qp).batch ? &own(qp) : nullptr;
}

int ibv_destroy_qp(ibv_qp* qp) {
  return attempt(session_of(qp->context), [&](Session& session) {
    if (qp->qp_type == IBV_QPT_XRC_RECV) {
      XrcTarget& handle = session.objects().xrc_targets.to_destroy(qp);
      session.retire(qp->context, qp, handle.async_events);
      close_xrc_target(session, handle);
      return;
    }
    require(session.objects().qps.to_destroy(qp).groups.empty(), "the QP is still attached to a multicast group",
            EBUSY);
    session.retire(qp->context, qp, own(qp).async_events);
    discard_work(own(qp), own(qp).pair.holds_receive());
    session.objects().qps_freed_at[qp->qp_num] = Attachment::clock();
    session.objects().qps.remove(qp->handle);
  });
}

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t /*lid*/) {
  return attempt(session_of(qp->context), [&](Session& session) {
    std::size_t& memberships = session.objects().memberships;
    require(memberships < max_memberships, "max_total_mcast_qp_attach is reached", ENOMEM);
    session.objects().qps.live(qp).pair.attach(address_of(*gid));
    if (own(qp).groups.insert(address_of(*gid)).second) ++memberships;
    session.wait_for_daemon();
  });
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t /*lid*/) {
  return locked(session_of(qp->context), [&](Session& session) {
    session.objects().qps.live(qp).pair.detach(address_of(*gid));
    session.objects().memberships -= own(qp).groups.erase(address_of(*gid));
  });
}

/// The device has no options to negotiate.
int ibv_query_ece(ibv_qp* qp, ibv_ece* ece) {
  return locked(session_of(qp->context), [&](Session& session) {
    live_qp(session, qp);
    *ece = {vendor_id, 0, 0};
  });
}

/// It answers with the options that it accepts.
int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) {
  return locked(session_of(qp->context), [&](Session& session) {
    live_qp(session, qp);
    require(ece->vendor_id != 0, "the peer sent no options", EOPNOTSUPP);
    require(ece->vendor_id == vendor_id && ece->comp_mask == 0, "the options are another vendor's");
    ece->options = 0;
  });
}

/// A message's last byte is placed last, but the bytes before it in no promised order.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, std::uint32_t /*flags*/) { return 0; }

}  // extern "C"
}  // namespace uroce::verbs
