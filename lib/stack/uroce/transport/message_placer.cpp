#include "message_placer.hpp"

#include "local_memory.hpp"
#include "xrc_domain.hpp"

namespace uroce::transport {

MessagePlacer::MessagePlacer(QpContext& qp)
    : qp_(qp),
      own_queue_(qp.environment, qp.domain, qp.shares_receives() ? 0 : qp.capacity.receive_depth,
                 qp.shares_receives() ? 0 : qp.capacity.receive_sges),
      queue_(qp.srq ? qp.srq.get() : &own_queue_),
      cq_(qp.receive_cq.get()) {
  receive_.sges.reserve(qp.xrc_domain ? limits::max_sges : queue_->max_sges());
}

PostResult MessagePlacer::post(const ReceiveRequest& request) {
  if (qp_.shares_receives()) return PostResult::unsupported;
  if (qp_.attributes.state == QpState::reset) return PostResult::wrong_state;
  return own_queue_.post(request);
}

Verdict MessagePlacer::select_srq(const wire::Packet& packet) {
  const std::uint32_t number = packet.headers.source_qp;
  const XrcSrq* const srq = qp_.xrc_domain ? qp_.xrc_domain->find(number) : nullptr;
  if (srq == nullptr) return refuse(packet, Verdict::bad_xrceth, {Drop::unknown_srq, number});
  if (!is_between_messages() && (number != srq_number_ || srq->receives().id() != srq_id_))
    return refuse(packet, Verdict::bad_xrceth, {Drop::srq_changed, number, srq_number_});
  queue_ = &srq->receives();
  cq_ = &srq->cq();
  srq_number_ = number;
  srq_id_ = queue_->id();
  qp_.domain = queue_->domain();
  return Verdict::done;
}

bool MessagePlacer::srq_is_gone() const {
  if (!qp_.xrc_domain) return false;
  const XrcSrq* const srq = qp_.xrc_domain->find(srq_number_);
  return srq == nullptr || srq->receives().id() != srq_id_;
}

Verdict MessagePlacer::check_order(const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  const wire::OpcodeInfo& before = wire::opcode_table[last_opcode_];
  if (before.last ? info.first : !info.first && info.operation == before.operation) return Verdict::done;
  return refuse(packet, Verdict::invalid_request, {Drop::opcode_order, packet.headers.opcode, last_opcode_});
}

Verdict MessagePlacer::accept(const wire::Packet& packet) {
  if (const Verdict verdict = check_order(packet); verdict != Verdict::done) return verdict;
  const wire::OpcodeInfo& info = packet.headers.info();
  const std::size_t size = packet.payload.size();
  if (info.last ? size > qp_.mtu() || (size == 0 && !info.first) : size != qp_.mtu())
    return refuse(packet, Verdict::invalid_request, {Drop::mtu_mismatch, size, qp_.mtu()});

  if (info.first) received_ = 0;
  const Verdict verdict =
      info.operation == wire::Operation::send ? accept_send(packet, info) : accept_write(packet, info);
  if (verdict != Verdict::done) return verdict;
  received_ += size;
  placed_bytes_ += size;
  last_opcode_ = packet.headers.opcode;
  return Verdict::done;
}

Verdict MessagePlacer::accept_send(const wire::Packet& packet, const wire::OpcodeInfo& info) {
  if (const Verdict verdict = hold_receive(packet); verdict != Verdict::done) return verdict;
  const std::uint32_t key = packet.headers.rkey;
  memory::KeyTable& keys = qp_.environment.keys;
  if (info.ieth != 0 && (keys.find_remote(key, qp_.accessor()) == nullptr || !keys.invalidate(key, qp_.domain)))
    return refuse(packet, Verdict::access_error, {Drop::bad_rkey, key});
  if (const Verdict verdict = scatter(packet, received_, packet.payload); verdict != Verdict::done) return verdict;
  if (info.last)
    complete(completion_for(packet, Opcode::receive, received_ + packet.payload.size()), packet.headers.solicited);
  return Verdict::done;
}

Verdict MessagePlacer::accept_write(const wire::Packet& packet, const wire::OpcodeInfo& info) {
  if (info.first) {
    write_target_ = {packet.headers.address, packet.headers.rkey};
    write_length_ = packet.headers.length;
  }
  const std::uint32_t total = received_ + packet.payload.size();
  if (write_length_ > wire::max_message_bytes)
    return refuse(packet, Verdict::invalid_request, {Drop::length_mismatch, write_length_, wire::max_message_bytes});
  if (info.last ? total != write_length_ : total >= write_length_)
    return refuse(packet, Verdict::invalid_request, {Drop::length_mismatch, total, write_length_});

  // All that remains is checked, so that a message that would overrun its region changes nothing.
  Verdict verdict = Verdict::done;
  std::uint8_t* target =
      reach(packet, write_target_ + received_, write_length_ - received_, Access::remote_write, verdict);
  if (verdict == Verdict::done && info.immediate != 0) verdict = hold_receive(packet);
  if (verdict != Verdict::done) return verdict;

  if (target != nullptr && qp_.environment.carries_payloads) [[likely]] {
    if (info.last)
      place(target, packet.payload);
    else
      std::memcpy(target, packet.payload.data(), packet.payload.size());
  }
  if (info.last) ++qp_.environment.counters.rx_write_requests;
  std::uint32_t copy = Completion::no_copy;
  if (copier_ && (!info.first || !info.last || info.immediate != 0)) [[unlikely]]
    copy = copy_write(packet);
  if (info.immediate != 0) {
    Completion completion = completion_for(packet, Opcode::receive_write_immediate, total);
    completion.copy = copy;
    completion.written = write_target_;
    complete(completion, packet.headers.solicited);
  }
  return Verdict::done;
}

Verdict MessagePlacer::place_alone(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  const std::size_t size = packet.payload.size();
  if (info.last ? size > qp_.mtu() || (size == 0 && !info.first) : size != qp_.mtu())
    return refuse(packet, Verdict::invalid_request, {Drop::mtu_mismatch, size, qp_.mtu()});
  if ((info.first && info.last ? size != headers.length : size >= headers.length) ||
      headers.length > wire::max_message_bytes)
    return refuse(packet, Verdict::invalid_request, {Drop::length_mismatch, size, headers.length});
  Verdict verdict = Verdict::done;
  std::uint8_t* target = reach(packet, {headers.address, headers.rkey}, size, Access::remote_write, verdict);
  if (target == nullptr) return verdict;
  if (qp_.environment.carries_payloads) place(target, packet.payload);
  placed_bytes_ += size;
  return Verdict::done;
}

Verdict MessagePlacer::deliver(const wire::Packet& cause, const Immediate& immediate) {
  if (hold_receive(cause) != Verdict::done) return Verdict::operation_error;
  Completion completion{.id = receive_.id,
                        .opcode = Opcode::receive_write_immediate,
                        .has_immediate = true,
                        .byte_length = immediate.length,
                        .qp = qp_.number};
  completion.immediate = immediate.value;
  completion.written = immediate.written;
  complete(completion, immediate.solicited);
  return Verdict::done;
}

void MessagePlacer::copy_writes_to(std::shared_ptr<WriteCopies> copies) {
  copier_ = copies ? std::make_unique<WriteCopier>(std::move(copies)) : nullptr;
}

std::uint32_t MessagePlacer::copy_write(const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  if (info.first) copier_->begin();
  if (info.last && info.immediate == 0) copier_->discard();
  copier_->add(packet.payload);
  return info.last ? copier_->finish() : Completion::no_copy;
}

void MessagePlacer::resume(const PartialWrite& write) {
  last_opcode_ = wire::op::write_first;
  write_target_ = write.target;
  write_length_ = write.length;
  received_ = write.received;
  if (!copier_) return;
  const std::uint8_t* placed = qp_.environment.keys.remote(write.target.rkey, write.target.address, write.received,
                                                           Access::remote_write, qp_.accessor());
  copier_->begin();
  if (placed != nullptr)
    copier_->add({placed, write.received});
  else
    copier_->discard();
}

void MessagePlacer::accept_datagram(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const std::size_t size = packet.payload.size();
  if (headers.qkey != qp_.attributes.qkey || size > qp_.mtu()) {
    qp_.environment.drop(packet, size > qp_.mtu() ? Fault{Drop::mtu_mismatch, size, qp_.mtu()}
                                                  : Fault{Drop::wrong_qkey, headers.qkey, qp_.attributes.qkey});
    return;
  }
  // Anyone may send to a UD QP, so a message that is too long must neither take it down nor use up a receive.
  const std::uint32_t total = datagram_header_bytes + size;
  if (queue_->size() != 0 && total > queue_->next_capacity()) {
    qp_.environment.drop(packet, {Drop::receive_too_small, total, queue_->next_capacity()});
    return;
  }
  if (hold_receive(packet) != Verdict::done) return;

  std::array<std::uint8_t, datagram_header_bytes> header{};
  const bool ipv4 = packet.encapsulation == wire::Encapsulation::ipv4;
  std::ranges::copy_backward(packet.covered.first(ipv4 ? wire::ipv4_bytes : wire::ipv6_bytes), header.end());
  Verdict verdict = scatter(packet, 0, header);
  if (verdict == Verdict::done) verdict = scatter(packet, header.size(), packet.payload);
  if (verdict != Verdict::done) {
    fail_receive(verdict);
    qp_.failed = true;
    return;
  }
  Completion completion = completion_for(packet, Opcode::receive, total);
  completion.source_qp = headers.source_qp;
  completion.source_mac = packet.ethernet.source;
  completion.version = packet.encapsulation == wire::Encapsulation::grh ? RoceVersion::v1 : RoceVersion::v2;
  completion.over_ipv4 = ipv4;
  complete(completion, headers.solicited);
}

std::uint8_t* MessagePlacer::reach(const wire::Packet& packet, RemoteAddress start, std::uint64_t length, Access needed,
                                   Verdict& verdict) {
  if (!allows(qp_.attributes.access, needed)) {
    verdict =
        refuse(packet, Verdict::invalid_request, {Drop::qp_access, bits_of(needed), bits_of(qp_.attributes.access)});
    return nullptr;
  }
  if (length == 0) return nullptr;  // the key and address of an empty operation go unchecked
  const memory::KeyTable& keys = qp_.environment.keys;
  std::uint8_t* target = keys.remote(start.rkey, start.address, length, needed, qp_.accessor());
  if (target == nullptr)
    verdict =
        refuse(packet, Verdict::access_error, keys.explain(start.rkey, start.address, length, needed, qp_.accessor()));
  return target;
}

Verdict MessagePlacer::hold_receive(const wire::Packet& packet) {
  if (receive_.held || queue_->take(receive_)) return Verdict::done;
  ++qp_.environment.counters.out_of_buffer;
  return refuse(packet, Verdict::not_ready, {Drop::no_receive});
}

Verdict MessagePlacer::scatter(const wire::Packet& packet, std::uint32_t offset, Bytes bytes) {
  if (offset + bytes.size() > receive_.capacity)
    return refuse(packet, Verdict::receive_too_small,
                  {Drop::receive_too_small, offset + bytes.size(), receive_.capacity});
  if (qp_.environment.carries_payloads &&
      !LocalMemory{qp_.environment.keys, queue_->domain(), receive_.sges}.scatter(offset, bytes))
    return refuse(packet, Verdict::receive_protection_error, {Drop::bad_lkey});
  return Verdict::done;
}

Completion MessagePlacer::completion_for(const wire::Packet& packet, Opcode opcode, std::uint32_t length) const {
  const wire::OpcodeInfo& info = packet.headers.info();
  Completion completion{.id = receive_.id,
                        .opcode = opcode,
                        .has_immediate = info.immediate != 0,
                        .has_invalidated = info.ieth != 0,
                        .byte_length = length,
                        .qp = qp_.number,
                        .source_qp = srq_number_};
  if (completion.has_immediate) completion.immediate = packet.headers.immediate;
  if (completion.has_invalidated) completion.immediate = packet.headers.rkey;
  return completion;
}

void MessagePlacer::complete(const Completion& completion, bool solicited) {
  receive_.held = false;
  qp_.complete(*cq_, [&] { return completion; }, solicited);
}

void MessagePlacer::complete_with(Status status) {
  if (srq_is_gone()) {
    receive_.held = false;
    return;
  }
  ++qp_.environment.counters.resp_cqe_error;
  complete({.id = receive_.id, .status = status, .opcode = Opcode::receive, .qp = qp_.number, .source_qp = srq_number_},
           false);
}

void MessagePlacer::fail_receive(Verdict verdict) {
  complete_with(verdict == Verdict::receive_too_small ? Status::local_length_error : Status::local_protection_error);
}

void MessagePlacer::flush() {
  while (receive_.held || own_queue_.take(receive_)) complete_with(Status::flushed);
}

void MessagePlacer::reset() {
  own_queue_.clear();
  receive_.held = false;
  if (copier_) copier_->discard();
  abandon();
}

}  // namespace uroce::transport
