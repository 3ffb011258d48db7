// The responder's replies to READs, atomics and FLUSHes.
#include "responder.hpp"

namespace uroce::transport {
namespace {

using wire::Operation;

std::uint8_t opcode_for(const Reply& reply) {
  if (reply.operation == Operation::compare_swap || reply.operation == Operation::fetch_add)
    return wire::op::atomic_ack;
  if (reply.next + 1 == reply.stop) return reply.opening ? wire::op::read_response_only : wire::op::read_response_last;
  return reply.opening ? wire::op::read_response_first : wire::op::read_response_middle;
}

}  // namespace

void Responder::transmit(FrameBurst& burst, std::size_t spare, Time now) {
  while (burst.room() > spare && has_reply() && qp_.pacer.allows(now)) send_reply(*replies_.due(), burst, now);
  if (burst.room() > spare && has_acknowledgement()) send_acknowledgement(burst);
}

void Responder::send_reply(Reply& reply, FrameBurst& burst, Time now) {
  const memory::KeyTable& keys = qp_.environment.keys;
  const memory::Accessor accessor{reply.domain, qp_.number};
  const RemoteAddress at = reply.source;
  const std::uint32_t size = std::min(reply.remaining, qp_.mtu());
  const std::uint8_t* data =
      size == 0 ? nullptr : keys.remote(at.rkey, at.address, size, Access::remote_read, accessor);
  if (reply.failed || (size != 0 && data == nullptr)) [[unlikely]] {
    give_up(reply, reply.failed ? Verdict::operation_error : Verdict::access_error);
    return;
  }
  if (std::exchange(reply.unexecuted, false)) [[unlikely]] {
    std::uint8_t* target = keys.remote(at.rkey, at.address, sizeof reply.value, reply.atomic_access(), accessor);
    if (target == nullptr || reinterpret_cast<std::uintptr_t>(target) % sizeof reply.value != 0) {
      give_up(reply, Verdict::access_error);
      return;
    }
    reply.execute_atomic(*reinterpret_cast<std::uint64_t*>(target));
  }

  const wire::Headers headers{.opcode = qp_.opcode(opcode_for(reply)),
                              .dest_qp = qp_.attributes.dest_qp,
                              .psn = Psn(reply.next),
                              .operand = reply.value,
                              .msn = reply.msn,
                              .syndrome = credits()};
  std::uint8_t* payload = qp_.builder.begin(burst.next(), headers, size);
  qp_.commit_paced(burst, qp_.builder.fill(burst, payload, {data, size}), now);

  if (reply.next < reply.first_unsent) qp_.count_retransmission();
  reply.first_unsent = std::max(reply.first_unsent, ++reply.next);
  reply.source.address += size;
  reply.remaining -= size;
  reply.opening = false;
  if (!reply.due()) replies_.skip_sent();
}

void Responder::give_up(Reply& reply, Verdict verdict) {
  if (reply.answered()) {  // only a repeat is lost
    reply.next = reply.stop;
    replies_.skip_sent();
    return;
  }
  expected_ = reply.next;
  msn_ = reply.msn - 1;
  replies_.reset(0);
  refuse(verdict);
}

}  // namespace uroce::transport
