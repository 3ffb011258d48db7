// Completion queues, plain and extended, and their channels.
#include "call.hpp"
#include "capacities.hpp"

namespace uroce::verbs {
namespace {

constexpr std::uint64_t timestamp_flags =
    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

ibv_wc work_completion_of(const Completion& completion) {
  // By `Opcode`. Verbs cannot post a FLUSH.
  static constexpr std::array opcodes{
      IBV_WC_SEND,      IBV_WC_SEND,      IBV_WC_SEND,      IBV_WC_RDMA_WRITE,        IBV_WC_RDMA_WRITE,
      IBV_WC_RDMA_READ, IBV_WC_COMP_SWAP, IBV_WC_FETCH_ADD, IBV_WC_ATOMIC_WRITE,      IBV_WC_RDMA_READ,
      IBV_WC_LOCAL_INV, IBV_WC_BIND_MW,   IBV_WC_RECV,      IBV_WC_RECV_RDMA_WITH_IMM};
  ibv_wc wc{};
  wc.wr_id = completion.id;
  wc.status = static_cast<ibv_wc_status>(completion.status);
  wc.opcode = opcodes[static_cast<std::size_t>(completion.opcode)];
  wc.byte_len = completion.byte_length;
  wc.qp_num = completion.qp;
  if (completion.has_immediate) {
    wc.wc_flags |= IBV_WC_WITH_IMM;
    wc.imm_data = htobe32(completion.immediate);
  } else if (completion.has_invalidated) {
    wc.wc_flags |= IBV_WC_WITH_INV;
    wc.invalidated_rkey = completion.immediate;
  }
  if (completion.source_qp != 0) {
    wc.wc_flags |= IBV_WC_GRH;
    wc.src_qp = completion.source_qp;
    // A ConnectX gives the kind of header here, and UCX relies on it.
    if (completion.version == RoceVersion::v2) wc.sl = completion.over_ipv4 ? 2 : 1;
  }
  return wc;
}

/// Such a completion outlives its QP, and may outlive its SRQ.
[[gnu::noinline]] void free_xrc_slot(Objects& objects, Completion& polled) {
  const auto found = objects.xrc_srqs.find(std::exchange(polled.source_qp, 0));
  if (found != objects.xrc_srqs.end()) --found->second->slots.used;
}

void free_slots(Session& session, Cq& cq, Completion& polled) {
  if (cq.last_qp == nullptr || cq.last_qp->qp_base.qp_num != polled.qp) {
    Qp* const found = session.objects().qps.find(polled.qp);
    if (found == nullptr || found->qp_base.qp_type == IBV_QPT_XRC_RECV) [[unlikely]] {
      free_xrc_slot(session.objects(), polled);
      return;
    }
    cq.last_qp = found;
  }
  Qp& qp = *cq.last_qp;
  if (!polled.is_receive())
    qp.send_slots.used -= polled.requests;
  else
    --(qp.qp_base.srq != nullptr ? own(qp.qp_base.srq).slots : qp.receive_slots).used;
}

/// See `ReplyWait`.
bool keeps_completion_back(Session& session, Cq& cq) {
  if (cq.queue.empty()) return false;
  if (cq.queue.size() > 1 || !cq.queue.oldest().ok()) cq.reply_wait.end();
  const ShardIndex shard = cq.placement.shard;
  return cq.reply_wait.is_waiting() &&
         cq.reply_wait.goes_on(session.attachment().shard(shard).device().counters().rx_write_requests,
                               session.progress().now(shard));
}

[[gnu::noinline]] int take_with_extras(Session& session, Cq& cq, int most, ibv_wc* into) {
  cq.reply_wait.end();
  if (most <= 0) return 0;
  StrictMode* const strict = session.strict();
  const std::size_t count = std::min<std::size_t>(most, strict != nullptr ? strict->on_poll(cq) : cq.queue.size());
  for (ibv_wc& wc : std::span(into, count)) {
    if (cq.has_timestamps) cq.current_timestamp = cq.queue.oldest_timestamp();
    Completion next;
    cq.queue.poll({&next, 1});
    if (strict != nullptr) strict->on_polled(next);
    free_slots(session, cq, next);
    wc = work_completion_of(next);
  }
  return static_cast<int>(count);
}

int take_completions(Session& session, Cq& cq, int most, ibv_wc* into) {
  if (cq.queue.empty() || cq.reply_wait.is_waiting())
    session.progress().poll(cq.placement.shard.load(std::memory_order_relaxed));
  if (cq.has_extras) [[unlikely]]
    return take_with_extras(session, cq, most, into);
  if (cq.reply_wait.is_waiting() && keeps_completion_back(session, cq)) return 0;
  int count = 0;
  for (Completion next; count < most && cq.queue.poll({&next, 1}) == 1;) {
    free_slots(session, cq, next);
    into[count++] = work_completion_of(next);
  }
  return count;
}

[[gnu::flatten]] int poll_cq(ibv_cq* plain, int most, ibv_wc* into) {
  Cq& cq = own(plain);
  for (bool has_yielded = false;; has_yielded = true) {
    int count = 0;
    YieldPolicy* yields = nullptr;
    const int error = on_shard(session_of(cq.context), cq.placement.shard, [&](Session& session) {
      count = take_completions(session, cq, most, into);
      ProgressThread& progress = session.progress();
      const ShardIndex shard = cq.placement.shard.load(std::memory_order_relaxed);
      YieldPolicy& policy = progress.yield_policy(shard);
      // The policy counts every empty poll, so it is asked after a yield too.
      if (count != 0)
        policy.on_progress();
      else if (policy.should_yield(progress.idle_for(shard), session.objects().cqs.size()) && !has_yielded &&
               !session.devices().is_busy_besides(session, progress.now(shard)))
        yields = &policy;
    });
    // If another thread ran, "empty" is out of date. A program that next saw a disconnection would discard what came.
    if (yields == nullptr || !yields->yield()) return error != 0 ? -error : count;
  }
}

int req_notify_cq(ibv_cq* plain, int solicited_only) {
  Cq& cq = own(plain);
  return on_shard(session_of(cq.context), cq.placement.shard, [&](Session& session) {
    cq.queue.arm(solicited_only != 0);
    cq.delay.end();
    if (cq.channel != nullptr && !std::exchange(cq.is_awaited, true)) session.progress().begin_wait(cq.placement.shard);
    // A ConnectX does so too, and programs that poll, arm and then sleep rely on it.
    cq.queue.notify_of_unpolled();
    session.deliver(cq.placement.shard);
  });
}

int next_poll(ibv_cq_ex* extended) {
  Cq& cq = own(extended);
  const int count = poll_cq(cq.plain(), 1, &cq.current);
  if (count <= 0) return count == 0 ? ENOENT : -count;
  cq.wr_id = cq.current.wr_id;
  cq.status = cq.current.status;
  return 0;
}

void end_poll(ibv_cq_ex* cq) { own(cq).reading.unlock(); }

int start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  if (attributes->comp_mask != 0) return EINVAL;
  own(cq).reading.lock();
  const int error = next_poll(cq);
  if (error != 0) end_poll(cq);
  return error;
}

/// The device's clock is CLOCK_MONOTONIC, in nanoseconds.
std::uint64_t read_timestamp(ibv_cq_ex* cq) {
  return (own(cq).current_timestamp - Time{}) / std::chrono::nanoseconds(1);
}

std::uint64_t read_wall_clock(ibv_cq_ex* cq) {
  const Duration age = Attachment::clock() - own(cq).current_timestamp;
  return (std::chrono::system_clock::now().time_since_epoch() - age) / std::chrono::nanoseconds(1);
}

int query_rt_values(ibv_context* context, ibv_values_ex* values) {
  return locked(session_of(context), [&](Session& session) {
    require((values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) == 0, "a bit of comp_mask is unknown");
    // A ConnectX puts its whole count in tv_nsec, and programs compare that with timestamps.
    if (values->comp_mask != 0)
      values->raw_clock = {0, (session.progress().read_clock() - Time{}) / std::chrono::nanoseconds(1)};
  });
}

void add_reading_calls(Cq& cq) {
  cq.start_poll = start_poll;
  cq.next_poll = next_poll;
  cq.end_poll = end_poll;
  cq.read_completion_ts = read_timestamp;
  cq.read_completion_wallclock_ns = read_wall_clock;
  cq.read_opcode = [](ibv_cq_ex* of) { return own(of).current.opcode; };
  cq.read_vendor_err = [](ibv_cq_ex* of) { return own(of).current.vendor_err; };
  cq.read_byte_len = [](ibv_cq_ex* of) { return own(of).current.byte_len; };
  cq.read_imm_data = [](ibv_cq_ex* of) { return own(of).current.imm_data; };
  cq.read_qp_num = [](ibv_cq_ex* of) { return own(of).current.qp_num; };
  cq.read_src_qp = [](ibv_cq_ex* of) { return own(of).current.src_qp; };
  cq.read_wc_flags = [](ibv_cq_ex* of) { return own(of).current.wc_flags; };
  cq.read_slid = [](ibv_cq_ex* of) -> std::uint32_t { return own(of).current.slid; };
  cq.read_sl = [](ibv_cq_ex* of) { return own(of).current.sl; };
  cq.read_dlid_path_bits = [](ibv_cq_ex* of) { return own(of).current.dlid_path_bits; };
}

void put_on_device(CompletionChannel& channel, ibv_context* context) {
  if (channel.session == nullptr) std::tie(channel.session, channel.context) = std::pair(&session_of(context), context);
  require(channel.session == &session_of(context), "the channel is of another device");
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* asked) {
  return create_on(context, [&](Session& session) -> ibv_cq_ex* {
    const std::uint32_t flags = (asked->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? asked->flags : 0;
    require((asked->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) == 0,
            "a bit of comp_mask is unknown");
    require((flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) == 0, "ignoring overruns is not supported", EOPNOTSUPP);
    require((asked->wc_flags & ~(IBV_WC_STANDARD_FLAGS | timestamp_flags)) == 0,
            "VLANs and tags in completions are not supported", EOPNOTSUPP);
    check_range("comp_vector", asked->comp_vector, 0, context->num_comp_vectors - 1);
    if (asked->channel != nullptr) put_on_device(own(asked->channel), context);
    session.objects().cqs.require_room(max_objects);

    auto cq = std::make_unique<Cq>(session.device(), granted_cq_depth(asked->cqe));
    if ((asked->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0) {
      const Pd& parent = session.objects().pds.live(asked->parent_domain);
      require(parent.is_parent() && parent.context == context, "parent_domain is no parent domain of this context");
      cq->parent_hold = parent.users.hold();
    }
    cq->has_timestamps = (asked->wc_flags & timestamp_flags) != 0;
    cq->has_extras = cq->has_timestamps || is_strict();
    if (cq->has_timestamps) cq->queue.record_timestamps();
    cq->context = context;
    cq->channel = asked->channel;
    cq->cq_context = asked->cq_context;
    cq->cqe = cq->queue.depth();
    if (cq->channel != nullptr) ++cq->channel->refcnt;
    add_reading_calls(*cq);
    const std::uint32_t handle = cq->handle = cq->queue.id();
    return &session.objects().cqs.add(handle, std::move(cq));
  });
}

}  // namespace

ibv_comp_channel* new_completion_channel(DeviceSet& devices) {
  auto* channel = new CompletionChannel{{nullptr, -1, 0}, devices};
  channel->fd = channel->events.descriptor();
  devices.channel_writers.insert(channel->events.writer());
  return channel;
}

void leave_channel(Cq& cq) {
  if (cq.channel == nullptr) return;
  CompletionChannel& channel = own(cq.channel);
  if (std::exchange(cq.is_awaited, false)) channel.session->progress().end_wait(cq.placement.shard);
  if (cq.channel_events.queued != 0) channel.events.extract_if([&](const Cq* named) { return named == &cq; });
  --channel.refcnt;
  cq.channel = nullptr;
}

void discard_work(Qp& qp, bool held_receive) {
  const ibv_qp& shown = qp.qp_base;
  std::size_t receives = held_receive ? 1 : 0;
  for (ibv_cq* cq : {shown.send_cq, shown.recv_cq}) {
    if (cq == nullptr) continue;
    receives += own(cq).queue.purge(shown.qp_num);
    own(cq).last_qp = nullptr;
    own(cq).reply_wait.end();
  }
  if (shown.srq != nullptr) own(shown.srq).slots.used -= receives;
  qp.send_slots.used = qp.receive_slots.used = 0;
  if (qp.strict != nullptr) qp.strict->forget(qp);
}

void add_cq_calls(Context& context) {
  context.context.ops.poll_cq = poll_cq;
  context.context.ops.req_notify_cq = req_notify_cq;
  context.create_cq_ex = create_cq_ex;
  context.query_rt_values = query_rt_values;
}

extern "C" {

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel, int comp_vector) {
  ibv_cq_init_attr_ex asked{};
  asked.cqe = cqe;
  asked.cq_context = cq_context;
  asked.channel = channel;
  asked.comp_vector = comp_vector;
  return ibv_cq_ex_to_cq(create_cq_ex(context, &asked));
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  return locked(session_of(cq->context), [&](Session& session) {
    session.objects().cqs.live(cq).queue.resize(granted_cq_depth(cqe));
    cq->cqe = own(cq).queue.depth();
  });
}

int ibv_destroy_cq(ibv_cq* cq) {
  return locked(session_of(cq->context), [&](Session& session) {
    Cq& ending = session.objects().cqs.to_destroy(cq);
    ending.users.require_none("a QP still uses the CQ");
    leave_channel(ending);
    session.devices().wait_until([&] { return ending.channel_events.unacknowledged == 0; });
    session.retire(cq->context, cq, ending.async_events);
    session.objects().cqs.remove(cq->handle);
  });
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return create_on(context, [&](Session& session) -> ibv_comp_channel* {
    ibv_comp_channel* channel = new_completion_channel(session.devices());
    put_on_device(own(channel), context);
    return channel;
  });
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return locked(own(channel).devices, [&](DeviceSet& devices) {
    require(channel->refcnt == 0, "a CQ still uses the channel", EBUSY);
    devices.channel_writers.erase(own(channel).events.writer());
    delete &own(channel);
  });
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  if (Session* session = own(channel).session; session != nullptr && session->strict() != nullptr)
    locked(*session, [](Session& waiting) { waiting.strict()->start_held(); });
  for (const int descriptor = channel->fd;;) {
    Cq* notified = nullptr;
    const auto take = [&] {
      require_own(own(channel).devices);
      pause_hooks(true);
      notified = own(channel).events.pop([](Cq* named) { named->channel_events.on_read(); }).value_or(nullptr);
      pause_hooks(false);
      if (notified == nullptr) own(channel).devices.require_daemon();
    };
    if (guarded(take) != 0) return -1;
    if (notified != nullptr) {
      *cq = notified->plain();
      *cq_context = notified->cq_context;
      return 0;
    }
    if (!wait_for_event(descriptor)) return -1;
  }
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  DeviceSet& devices = session_of(cq->context).devices();
  if (own(cq->context).is_closed) {
    guarded([] { refuse_destroyed(EINVAL); });
    return;
  }
  // Another thread may destroy the CQ as soon as it is owed nothing.
  own(cq).channel_events.on_acknowledged(nevents);
  if (devices.has_waiters()) locked(devices, [](DeviceSet& all) { all.announce_change(); });
}

}  // extern "C"
}  // namespace uroce::verbs
