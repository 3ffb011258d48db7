#include "posting.hpp"

#include "call.hpp"

namespace uroce::verbs {
namespace {

static_assert(sizeof(Sge) == sizeof(ibv_sge) && offsetof(Sge, length) == offsetof(ibv_sge, length) &&
              offsetof(Sge, lkey) == offsetof(ibv_sge, lkey));

std::span<const Sge> sges_of(const auto& request) {
  return {reinterpret_cast<const Sge*>(request.sg_list), static_cast<unsigned>(request.num_sge)};
}

Bytes bytes_at(const Sge& sge) {
  return {reinterpret_cast<const std::uint8_t*>(sge.address), sge.length};  // NOLINT(performance-no-int-to-ptr)
}

/// False for a closed context too, which is that of a destroyed object.
bool is_of_device(const Qp& qp, ibv_context* context) {
  return !own(context).is_closed && context->device == qp.qp_base.context->device;
}

/// A verbs request in the transport's terms, with room for what that points to.
class Translation {
 public:
  PostResult read(const Qp& qp, const ibv_send_wr& wr) {
    // By `ibv_wr_opcode`.
    static constexpr std::array opcodes{
        Opcode::write,       Opcode::write_with_immediate, Opcode::send,      Opcode::send_with_immediate,
        Opcode::read,        Opcode::compare_swap,         Opcode::fetch_add, Opcode::local_invalidate,
        Opcode::bind_window, Opcode::send_with_invalidate};
    const auto code = static_cast<unsigned>(wr.opcode);
    if (code >= opcodes.size() && code != IBV_WR_ATOMIC_WRITE) return PostResult::unsupported;
    if (sges_of(wr).size() > limits::max_sges) return PostResult::too_many_sges;
    request_ = {.id = wr.wr_id,
                .opcode = code < opcodes.size() ? opcodes[code] : Opcode::atomic_write,
                .remote = {wr.wr.rdma.remote_addr, wr.wr.rdma.rkey},
                .signaled = qp.signals_all || (wr.send_flags & IBV_SEND_SIGNALED) != 0,
                .fenced = (wr.send_flags & IBV_SEND_FENCE) != 0,
                .solicited = (wr.send_flags & IBV_SEND_SOLICITED) != 0,
                .immediate = be32toh(wr.imm_data),
                .invalidate = wr.invalidate_rkey};
    if (qp.qp_base.qp_type == IBV_QPT_UD && request_.opcode <= Opcode::send_with_immediate) {
      if (wr.wr.ud.ah == nullptr || !is_of_device(qp, wr.wr.ud.ah->context)) return PostResult::bad_target;
      request_.target = {&own(wr.wr.ud.ah).address, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey};
    }
    request_.remote_srq = wr.qp_type.xrc.remote_srqn;
    if (request_.opcode > Opcode::read) return read_special(qp, wr);
    if ((wr.send_flags & IBV_SEND_INLINE) != 0 && request_.opcode != Opcode::read) return gather(sges_of(wr));
    request_.local = sges_of(wr);
    return PostResult::ok;
  }

  const SendRequest& request() const { return request_; }

 private:
  PostResult read_special(const Qp& qp, const ibv_send_wr& wr) {
    if (request_.opcode <= Opcode::fetch_add) {
      request_.local = sges_of(wr);
      request_.remote = {wr.wr.atomic.remote_addr, wr.wr.atomic.rkey};
      request_.compare = wr.wr.atomic.compare_add;
      request_.operand = request_.opcode == Opcode::fetch_add ? wr.wr.atomic.compare_add : wr.wr.atomic.swap;
    } else if (request_.opcode == Opcode::atomic_write) {
      if (wr.num_sge != 1 || wr.sg_list->length != sizeof request_.operand) return PostResult::bad_atomic_size;
      request_.operand = load<std::uint64_t>(bytes_at(sges_of(wr).front()).data());
    } else if (request_.opcode == Opcode::bind_window) {
      const ibv_mw_bind_info& range = wr.bind_mw.bind_info;
      if (wr.bind_mw.mw == nullptr || (range.mr == nullptr && range.length != 0)) return PostResult::bad_target;
      if (!is_of_device(qp, wr.bind_mw.mw->context) || (range.mr != nullptr && !is_of_device(qp, range.mr->context)))
        return PostResult::bad_target;
      binding_ = {.window_key = wr.bind_mw.mw->rkey,
                  .new_key = wr.bind_mw.rkey,
                  .region_key = range.mr != nullptr ? range.mr->lkey : 0,
                  .access = static_cast<Access>(range.mw_access_flags & 0xFF),
                  .address = range.addr,
                  .length = range.length};
      request_.binding = &binding_;
    }
    return PostResult::ok;
  }

  PostResult gather(std::span<const Sge> sges) {
    std::size_t size = 0;
    for (const Sge& sge : sges) {
      if (sge.length > inline_bytes_.size() - size) return PostResult::inline_too_long;
      std::ranges::copy(bytes_at(sge), inline_bytes_.begin() + size);
      size += sge.length;
    }
    request_.inline_data = Bytes(inline_bytes_).first(size);
    return PostResult::ok;
  }

  SendRequest request_;
  WindowBinding binding_;
  std::array<std::uint8_t, limits::max_inline_bytes> inline_bytes_;
};

enum class Posting : std::uint8_t { send, batch, receive };

/// As rdma-core's provider for the ConnectX chooses it.
int errno_for(PostResult result, Posting posting) {
  if (result == PostResult::wrong_state) return posting == Posting::send ? ENOMEM : EINVAL;
  if (result == PostResult::too_many_sges || result == PostResult::inline_too_long)
    return posting == Posting::receive ? EINVAL : ENOMEM;
  return result == PostResult::queue_full ? ENOMEM : EINVAL;
}

/// No exception, because some programs post until a queue is full.
int error_for(PostResult result, Posting posting, int earlier, const char* call) {
  if (earlier != 0 || result == PostResult::ok) return earlier;
  return fail_with(errno_for(result, posting), describe(result), call);
}

PostResult post_in_slot(Qp& qp, const SendRequest& request) {
  return qp.send_slots.take_for([&] {
    if (qp.strict != nullptr) [[unlikely]]
      return qp.strict->hold(qp, request);
    return qp.pair.try_post_send(request);
  });
}

/// Runs `post`, which returns the last request that it posted or null, and sends what it can.
int post_and_transmit(Qp& qp, auto&& post, const char* call) {
  const auto work = [&](Session& session) {
    const ibv_send_wr* const last = post();
    const ShardIndex shard = qp.shard.load(std::memory_order_relaxed);
    session.progress().transmit(shard);
    Cq& cq = own(qp.qp_base.send_cq);
    cq.reply_wait.end();
    if (last != nullptr && last->opcode == IBV_WR_RDMA_WRITE && qp.send_slots.used == 1 && cq.channel == nullptr &&
        (qp.signals_all || (last->send_flags & IBV_SEND_SIGNALED) != 0) && shard == cq.placement.shard)
      cq.reply_wait.on_write(qp.pair.device().counters().rx_write_requests, session.progress().now(shard));
  };
  return on_shard(session_of(qp.qp_base.context), qp.shard, work, call);
}

template <typename Request>
[[gnu::noinline]] int post_to_xrc_target(Request* wr, Request** bad_wr) {
  if (bad_wr != nullptr) *bad_wr = wr;
  return fail_with(ENOMEM, "an XRC_RECV QP has no queues", "posting");
}

[[gnu::flatten]] int post_send(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  if (qp->qp_type == IBV_QPT_XRC_RECV) [[unlikely]]
    return post_to_xrc_target(wr, bad_wr);
  PostResult result = PostResult::ok;
  const auto post = [&] {
    const ibv_send_wr* last = nullptr;
    for (Translation translation; wr != nullptr; last = std::exchange(wr, wr->next)) {
      result = translation.read(own(qp), *wr);
      // A window of type 1 is bound with ibv_bind_mw.
      if (result == PostResult::ok && wr->opcode == IBV_WR_BIND_MW && wr->bind_mw.mw->type != IBV_MW_TYPE_2)
        result = PostResult::bad_target;
      if (result == PostResult::ok) result = post_in_slot(own(qp), translation.request());
      if (result != PostResult::ok) break;
    }
    return last;
  };
  const int error = post_and_transmit(own(qp), post, "ibv_post_send");
  if (wr != nullptr && bad_wr != nullptr) *bad_wr = wr;
  return error_for(result, Posting::send, error, "ibv_post_send");
}

int post_receives(ibv_context* context, const std::atomic<ShardIndex>& shard, ibv_recv_wr* wr, ibv_recv_wr** bad_wr,
                  auto&& post, const char* call) {
  PostResult result = PostResult::ok;
  const int error = on_shard(session_of(context), shard, [&](Session& session) {
    while (wr != nullptr && (result = post(ReceiveRequest{wr->wr_id, sges_of(*wr)})) == PostResult::ok) wr = wr->next;
    session.deliver(shard);
  });
  if (wr != nullptr && bad_wr != nullptr) *bad_wr = wr;
  return error_for(result, Posting::receive, error, call);
}

[[gnu::flatten]] int post_recv(ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  if (qp->qp_type == IBV_QPT_XRC_RECV) [[unlikely]]
    return post_to_xrc_target(wr, bad_wr);
  const auto post = [&](const ReceiveRequest& request) {
    return own(qp).receive_slots.take_for([&] { return own(qp).pair.try_post_receive(request); });
  };
  return post_receives(qp->context, own(qp).shard, wr, bad_wr, post, "ibv_post_recv");
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  const auto post = [&](const ReceiveRequest& request) {
    return own(srq).slots.take_for([&] { return own(srq).queue.try_post(request); });
  };
  return post_receives(srq->context, own(srq).placement.shard, wr, bad_wr, post, "ibv_post_srq_recv");
}

int bind_mw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* asked) {
  if (qp->qp_type == IBV_QPT_XRC_RECV) return post_to_xrc_target<ibv_send_wr>(nullptr, nullptr);
  ibv_send_wr wr{};
  wr.wr_id = asked->wr_id;
  wr.opcode = IBV_WR_BIND_MW;
  wr.send_flags = asked->send_flags;
  wr.bind_mw = {mw, ibv_inc_rkey(mw->rkey), asked->bind_info};
  const int error = post_together(own(qp), {&wr, 1});
  if (error == 0) mw->rkey = wr.bind_mw.rkey;
  return error;
}

}  // namespace

[[gnu::flatten]] int post_together(Qp& qp, std::span<const ibv_send_wr> requests) {
  PostResult result = PostResult::ok;
  const auto post = [&]() -> const ibv_send_wr* {
    Translation translation;
    // One request alone is posted whole or not at all anyway.
    for (const ibv_send_wr& wr : requests.first(requests.size() > 1 ? requests.size() : 0)) {
      result = translation.read(qp, wr);
      if (result == PostResult::ok) result = qp.pair.check_send(translation.request());
      if (result != PostResult::ok) return nullptr;
    }
    if (requests.size() > std::max(1U, qp.send_slots.room())) result = PostResult::queue_full;
    for (std::size_t i = 0; i < requests.size() && result == PostResult::ok; ++i) {
      result = translation.read(qp, requests[i]);
      if (result == PostResult::ok) result = post_in_slot(qp, translation.request());
    }
    return result == PostResult::ok && !requests.empty() ? &requests.back() : nullptr;
  };
  const int error = post_and_transmit(qp, post, "posting");
  return error_for(result, Posting::batch, error, "posting");
}

void add_post_calls(Context& context) {
  ibv_context_ops& ops = context.context.ops;
  ops.post_send = post_send;
  ops.post_recv = post_recv;
  ops.post_srq_recv = post_srq_recv;
  ops.bind_mw = bind_mw;
}

}  // namespace uroce::verbs
