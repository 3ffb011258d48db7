#include "send_queue.hpp"

#include <ranges>

namespace uroce::transport {
namespace {

std::uint32_t attachment_stride(const QpCapacity& capacity) {
  const std::size_t bytes = std::max(
      {check_range("the number of SGEs in a send", capacity.send_sges, 0, limits::max_sges) * sizeof(Sge) +
           sizeof(AtomicOperands),
       check_range("the inline size", capacity.inline_bytes, 0, limits::max_inline_bytes), sizeof(WindowBinding)});
  return (bytes + sizeof(Sge) - 1) / sizeof(Sge);
}

bool supports(QpType type, Opcode opcode) {
  if (type == QpType::ud) return opcode <= Opcode::send_with_immediate;
  if (type == QpType::mrc) return opcode == Opcode::write || opcode == Opcode::write_with_immediate;
  if (is_xrc(type)) return opcode != Opcode::atomic_write && opcode != Opcode::flush;
  return type == QpType::rc || opcode >= Opcode::local_invalidate ||
         (opcode <= Opcode::write_with_immediate && opcode != Opcode::send_with_invalidate);
}

bool is_atomic(Opcode opcode) { return opcode == Opcode::compare_swap || opcode == Opcode::fetch_add; }

/// The elements that the request uses. An atomic leaves out empty ones at either end.
std::span<const Sge> elements_of(const SendRequest& request) {
  std::span<const Sge> sges = request.local.elements();
  if (request.opcode <= Opcode::read) return sges;
  if (!is_atomic(request.opcode)) return {};
  while (!sges.empty() && sges.front().length == 0) sges = sges.subspan(1);
  while (!sges.empty() && sges.back().length == 0) sges = sges.first(sges.size() - 1);
  return sges;
}

/// A ConnectX takes these requests, and fails each when its turn comes.
Status status_at_post(QpType type, Opcode opcode, std::span<const Sge> sges, std::uint64_t length) {
  if (!supports(type, opcode)) return Status::local_qp_operation_error;
  const bool fits = is_atomic(opcode) ? sges.size() == 1 : length <= wire::max_message_bytes;
  return fits ? Status::success : Status::local_length_error;
}

std::uint64_t length_of(const SendRequest& request) {
  if (request.opcode <= Opcode::read) return request.inline_data.size() + total_length(request.local.elements());
  if (request.opcode == Opcode::flush) return request.flush.length;
  return request.opcode <= Opcode::atomic_write ? 8 : 0;
}

std::uint32_t immediate_of(const SendRequest& request) {
  if (request.opcode == Opcode::send_with_invalidate || request.opcode == Opcode::local_invalidate)
    return request.invalidate;
  if (request.opcode != Opcode::flush) return request.immediate;
  return (request.flush.persistent ? wire::flush_persistent : wire::flush_global) |
         (request.flush.whole_region ? wire::flush_whole_region : 0);
}

std::uint8_t data_operation(Opcode opcode, bool first, bool last) {
  using namespace wire::op;
  // Indexed by the request's opcode, then by Middle, First, Last, Only.
  static constexpr std::array<std::array<std::uint8_t, 4>, 5> operations{{
      {send_middle, send_first, send_last, send_only},
      {send_middle, send_first, send_last_immediate, send_only_immediate},
      {send_middle, send_first, send_last_invalidate, send_only_invalidate},
      {write_middle, write_first, write_last, write_only},
      {write_middle, write_first, write_last_immediate, write_only_immediate},
  }};
  return operations[static_cast<std::size_t>(opcode)][(first ? 1 : 0) + (last ? 2 : 0)];
}

}  // namespace

SendQueue::SendQueue(QpContext& qp)
    : qp_(qp),
      entries_(check_range("the send queue's depth", qp.capacity.send_depth, 0, limits::max_queue_depth)),
      stride_(attachment_stride(qp.capacity)),
      attachments_(entries_.slot_count() * stride_),
      destinations_(qp.type == QpType::ud || is_xrc(qp.type) ? std::make_unique<Destinations>() : nullptr) {
  if (qp.type == QpType::ud) destinations_->datagrams.resize(entries_.slot_count());
  if (is_xrc(qp.type)) destinations_->srqs.resize(entries_.slot_count());
}

SendQueue::~SendQueue() {
  if (has_bound_windows_) qp_.environment.keys.unbind_windows_of_qp(qp_.number);
}

/// The order is that of rdma-core's mlx5 provider.
PostResult SendQueue::check(const SendRequest& request) const {
  const Opcode opcode = request.opcode;
  const std::size_t sges = request.local.elements().size();
  if (opcode > Opcode::bind_window || qp_.type == QpType::xrc_target) return PostResult::unsupported;
  if (entries_.full()) return PostResult::queue_full;
  if (!started_) return PostResult::wrong_state;
  if (sges > qp_.capacity.send_sges) return PostResult::too_many_sges;
  if (opcode == Opcode::bind_window && request.binding == nullptr) return PostResult::bad_target;
  if (qp_.type == QpType::ud && supports(qp_.type, opcode) &&
      (request.target.address == nullptr || request.target.chosen_link() >= qp_.environment.link_path_mtus.size()))
    return PostResult::bad_target;
  if (request.inline_data.empty()) return PostResult::ok;
  if (opcode > Opcode::write_with_immediate) return PostResult::unsupported;
  const bool fits = request.inline_data.size() <= qp_.capacity.inline_bytes && sges == 0;
  return fits ? PostResult::ok : PostResult::inline_too_long;
}

PostResult SendQueue::post_any(const SendRequest& request) {
  if (const PostResult result = check(request); result != PostResult::ok) return result;

  const std::size_t slot = entries_.slot_of(entries_.end_index());
  const std::span<const Sge> sges = elements_of(request);
  const std::uint64_t length = length_of(request);
  const Status status = status_at_post(qp_.type, request.opcode, sges, length);
  SendEntry& entry = entries_.push();
  entry = {.id = request.id,
           .first = end_,
           .address = request.remote.address,
           .element = {},
           .rkey = request.remote.rkey,
           .immediate = immediate_of(request),
           .packets = request.opcode <= Opcode::read && status == Status::success ? qp_.packets_for(length) : 1,
           .receives_before = receives_posted_,
           .length = static_cast<std::uint32_t>(length),
           .opcode = request.opcode,
           .status = status,
           .sge_count = static_cast<std::uint8_t>(sges.size()),
           .flags = SendEntry::flags_of(request)};

  Sge* attachment = &attachments_[slot * stride_];
  Sge* data = entry.holds_its_data() ? &entry.element : attachment;
  for (std::size_t i = 0; i < entry.sge_count; ++i) data[i] = sges[i];
  if (entry.is_inline()) std::memcpy(static_cast<void*>(data), request.inline_data.data(), length);
  if (entry.opcode > Opcode::read) {
    entry.element.length = length;
    store(reinterpret_cast<std::uint8_t*>(attachment + stride_ - 1), AtomicOperands{request.operand, request.compare});
  }
  if (entry.is_local()) entry.packets = 0;
  if (entry.opcode == Opcode::bind_window) store(reinterpret_cast<std::uint8_t*>(attachment), *request.binding);
  if (qp_.type == QpType::ud) address_datagram(entry, request.target);
  if (is_xrc(qp_.type)) destinations_->srqs[slot] = request.remote_srq & 0xFFFFFF;
  end_ += entry.packets;
  receives_posted_ += entry.uses_receive() ? 1 : 0;
  return PostResult::ok;
}

void SendQueue::address_datagram(SendEntry& entry, const DatagramTarget& target) {
  Datagram& datagram = destinations_->datagrams[entries_.slot_of(entries_.end_index() - 1)];
  if (entry.status != Status::success) {
    datagram = {};
    return;
  }
  const bool own_qkey = (target.qkey & 0x80000000) != 0;
  datagram = {target.address->builder(), target.qp & 0xFFFFFF, own_qkey ? qp_.attributes.qkey : target.qkey,
              target.chosen_link(), target.address->path().priority()};
  if (entry.packets > 1 || entry.length > qp_.environment.link_path_mtus[datagram.link])
    entry.status = Status::local_length_error;
}

void SendQueue::start(Psn first) {
  next_ = end_ = first_sequence(first);
  started_ = true;
  has_plain_entries_ = qp_.type <= QpType::uc && qp_.capacity.send_sges != 0;
}

void SendQueue::flush() {
  while (!empty()) complete_oldest(Status::flushed);
  end_ = next_;
}

void SendQueue::reset() {
  entries_.clear();
  unreported_ = 0;
  started_ = has_plain_entries_ = false;
  seek(end_);
  resume();
}

void SendQueue::complete_oldest(Status status) {
  const SendEntry& entry = oldest();
  if (status != Status::success) ++qp_.environment.counters.req_cqe_error;
  ++unreported_;
  if (entry.signaled() || status != Status::success)
    qp_.complete(*qp_.send_cq, [&, requests = std::exchange(unreported_, 0)] {
      return Completion{.id = entry.id,
                        .status = status,
                        .opcode = entry.opcode,
                        .byte_length = entry.length,
                        .qp = qp_.number,
                        .requests = requests};
    });
  entries_.pop();
  current_ = std::max(current_, entries_.begin_index());
  if (entries_.begin_index() == drain_end_ && status == Status::success) [[unlikely]]
    qp_.environment.raise(EventKind::send_queue_drained, qp_.number);
}

std::uint64_t SendQueue::index_of(Sequence sequence) const {
  return *std::ranges::partition_point(std::views::iota(entries_.begin_index(), entries_.end_index()),
                                       [&](std::uint64_t index) { return entries_[index].end() <= sequence; });
}

bool SendQueue::send_data_packet(FrameBurst& burst, bool ack_request, Time now, bool is_again) {
  SendEntry& entry = current();
  const std::uint32_t offset = (next_ - entry.first) * qp_.mtu();
  const std::uint32_t size = std::min(qp_.mtu(), entry.length - offset);
  const bool first = offset == 0;
  const bool last = next_ + 1 == entry.end();

  wire::Headers headers{.opcode = qp_.opcode(data_operation(entry.opcode, first, last)),
                        .solicited = entry.solicited() && last && entry.uses_receive(),
                        .ack_request = ack_request,
                        .dest_qp = qp_.attributes.dest_qp,
                        .psn = Psn(next_),
                        .address = entry.address,
                        .rkey = entry.is_write() ? entry.rkey : entry.immediate,
                        .length = entry.length,
                        .immediate = entry.immediate};
  const wire::FrameBuilder* builder = &qp_.builder;
  if (qp_.type >= QpType::xrc_initiator) [[unlikely]] {
    headers.source_qp = current_remote_srq();
    // Each MRC packet says where it goes by itself.
    headers.address += qp_.type == QpType::mrc ? offset : 0;
    headers.msn = current_ + 1;
    headers.immediates = entry.receives_before;
    headers.retransmitted = is_again;
  } else if (qp_.type == QpType::ud) {
    const Datagram& datagram = destinations_->datagrams[entries_.slot_of(current_)];
    builder = &datagram.builder;
    headers.dest_qp = datagram.qp;
    headers.qkey = datagram.qkey;
    headers.source_qp = qp_.number;
  }

  const std::uint8_t* message = nullptr;
  if (entry.is_inline())
    message = reinterpret_cast<const std::uint8_t*>(data_of(current_));
  else if (entry.sge_count == 1)
    message = current_memory().start_of_only();

  std::uint8_t* const payload = builder->begin(burst.next(), headers, size);
  if (burst.allows_zero_copy(size) && send_zero_copy(burst, payload, now)) [[unlikely]]
    return true;
  if (message == nullptr) [[unlikely]]
    return gather_payload(*builder, burst, {payload, size}, now);
  qp_.commit_paced(burst, builder->fill(burst, payload, {message + offset, size}), now);
  ++next_;
  current_ += last ? 1 : 0;
  return true;
}

bool SendQueue::gather_payload(const wire::FrameBuilder& builder, FrameBurst& burst, MutableBytes payload, Time now) {
  SendEntry& entry = current();
  const std::uint32_t offset = (next_ - entry.first) * qp_.mtu();
  const LocalMemory memory = current_memory();
  const bool is_allowed = offset != 0 || memory.check(Access::none);
  // The lookups of `gather` must really be made, because each may begin an access to another device's memory.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!is_allowed || !memory.gather(offset, payload)) {
    entry.status = Status::local_protection_error;
    return false;
  }
  qp_.send_paced(builder, burst, payload.data() + payload.size(), now);
  advance(1);
  return true;
}

/// Only an ACK proves that the NIC has read the memory, and so that the application may have it back.
bool SendQueue::send_zero_copy(FrameBurst& burst, std::uint8_t* header_end, Time now) {
  const SendEntry& entry = current();
  if (!is_reliable(qp_.type) || entry.is_inline()) return false;
  const std::uint32_t offset = (next_ - entry.first) * qp_.mtu();
  const LocalMemory memory = current_memory();
  const Bytes payload = memory.mapped_range(offset, std::min(qp_.mtu(), entry.length - offset));
  if (payload.empty() || (offset == 0 && entry.sge_count > 1 && !memory.check(Access::none))) return false;

  const std::uint32_t size = qp_.builder.seal_around(burst.next(), header_end, payload);
  burst.add_zero_copy(payload, header_end);
  qp_.commit_paced(burst, size, now);
  ++qp_.environment.counters.zero_copy_packets;
  advance(1);
  return true;
}

Status SendQueue::run_local_operation() {
  memory::KeyTable& keys = qp_.environment.keys;
  if (current().opcode == Opcode::local_invalidate)
    return keys.invalidate(current().immediate, qp_.domain) ? Status::success : Status::local_qp_operation_error;
  has_bound_windows_ = true;
  WindowBinding binding;
  std::memcpy(static_cast<void*>(&binding), attachment(current_), sizeof binding);
  return keys.bind(binding, qp_.accessor()) ? Status::success : Status::window_bind_error;
}

void SendQueue::drain_from(Sequence unsent) {
  drain_end_ = entries_.begin_index();
  while (drain_end_ < entries_.end_index() && entries_[drain_end_].first < unsent) ++drain_end_;
  if (drained()) qp_.environment.raise(EventKind::send_queue_drained, qp_.number);
}

}  // namespace uroce::transport
