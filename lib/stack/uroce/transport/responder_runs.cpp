// The responder's common case. Each loop here does what responder.cpp and the placer would do for every packet in turn,
// with what the packets have in common worked out once. It leaves any packet that would be refused to them.
#include "local_memory.hpp"
#include "responder.hpp"

namespace uroce::transport {

void Responder::on_run(wire::FrameRun& run, const wire::Packet& last) {
  const std::uint8_t opcode = last.headers.opcode;
  const std::uint32_t size = last.payload.size();
  if ((opcode != wire::op::write_only && opcode != wire::op::send_only) || size == 0 || size > qp_.mtu() ||
      awaiting_retry_ || nak_ || is_failing() || !placer_.is_between_messages() ||
      (selective_ && !selective_->early.empty()))
    return;
  if (opcode == wire::op::send_only)
    on_send_run(run, size, last.headers.solicited);
  else if (allows(qp_.attributes.access, Access::remote_write))
    on_write_run(run, size);
}

std::uint32_t Responder::take_run(wire::FrameRun& run, auto&& place) {
  const std::size_t bth = run.bth_offset();
  const Sequence first = expected_;
  std::uint32_t words = 0;
  for (std::span<const Frame> frames; !(frames = run.peek()).empty();) {
    Sequence expected = expected_;
    for (const Frame& frame : frames) {
      const wire::PsnWord word(frame.data + bth);
      if (word.psn() != Psn(expected) || !place(frame.data + bth + wire::bth_bytes)) break;
      words |= word.bits;
      ++expected;
    }
    const std::size_t taken = expected - expected_;
    expected_ = expected;
    run.pop(taken);
    if (taken != frames.size()) break;
  }
  msn_ += expected_ - first;
  ack_due_ |= (words & wire::PsnWord::ack_request_bit) != 0;
  return expected_ - first;
}

void Responder::on_write_run(wire::FrameRun& run, std::uint32_t size) {
  memory::KeyTable::Cursor keys(qp_.environment.keys, memory::KeyTable::Cursor::Side::remote, size,
                                Access::remote_write, qp_.accessor());
  const std::uint32_t count = take_run(run, [&](const std::uint8_t* extensions) {
    const wire::Reth reth = wire::read_reth(extensions);
    std::uint8_t* const target = reth.length == size ? keys.reach(reth.rkey, reth.address) : nullptr;
    if (target != nullptr) place(target, {extensions + sizeof reth, size});
    return target != nullptr;
  });
  qp_.environment.counters.rx_write_requests += count;
  placer_.on_whole_messages(wire::op::write_only, count, size);
}

void Responder::on_send_run(wire::FrameRun& run, std::uint32_t size, bool solicited) {
  if (placer_.holds_receive()) return;
  ReceiveQueue& receives = placer_.receives();
  const std::uint32_t count = take_run(run, [&](const std::uint8_t* payload) {
    const Sge* const sge = receives.next_if_one_element();
    if (sge == nullptr || sge->length < size || qp_.failed) return false;
    std::uint8_t* const target =
        qp_.environment.keys.local(sge->lkey, sge->address, sge->length, Access::local_write, receives.domain());
    if (target == nullptr) return false;
    place(target, {payload, size});
    const std::uint64_t id = receives.pop();
    qp_.complete(
        *qp_.receive_cq,
        [&] { return Completion{.id = id, .opcode = Opcode::receive, .byte_length = size, .qp = qp_.number}; },
        solicited);
    return true;
  });
  placer_.on_whole_messages(wire::op::send_only, count, size);
}

}  // namespace uroce::transport
