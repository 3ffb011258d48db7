#include "control_qp.hpp"

#include <stdexcept>
#include <utility>

namespace uroce::bench {
namespace {

constexpr Duration keepalive_interval = std::chrono::milliseconds(500);

}  // namespace

ControlQp::ControlQp(provider::Provider& provider)
    : provider_(provider),
      memory_(PageAllocator().allocate(memory_bytes)),
      domain_(provider.add_domain(receives + 1, 0)),
      keys_(domain_->add_region(memory_.bytes(), Access::local_write)),
      endpoint_(domain_->add_endpoint(QpType::rc, {.send_depth = 1, .receive_depth = receives}, std::nullopt)) {
  for (std::uint64_t index = 0; index < receives; ++index) post_receive(index);
}

std::optional<BenchMessage> ControlQp::poll(Time now) {
  Completion completion;
  while (domain_->poll({&completion, 1}) == 1) {
    if (!completion.ok()) fail(completion.status);
    if (completion.id == receives) {
      sending_ = false;
      continue;
    }
    BenchMessage message = BenchMessage::decode({buffer(completion.id), completion.byte_length});
    post_receive(completion.id);
    return message;
  }
  const ConnectionState state = endpoint_->state();
  if (state == ConnectionState::connecting) return std::nullopt;
  if (state != ConnectionState::established) fail(Status::flushed);
  if (!provider_.link_up()) throw std::runtime_error("the peer is gone: the link went down");
  if (!std::exchange(was_established_, true)) next_keepalive_ = now + keepalive_interval;
  if (deadline() <= now) post_next(now);
  return std::nullopt;
}

Sge ControlQp::sge(std::uint64_t index, std::size_t length) const {
  return {reinterpret_cast<std::uintptr_t>(buffer(index)), static_cast<std::uint32_t>(length), keys_.lkey};
}

void ControlQp::post_receive(std::uint64_t index) {
  const ReceiveRequest request{index, sge(index, BenchMessage::max_bytes)};
  endpoint_->post({&request, 1});
}

void ControlQp::post_next(Time now) {
  SendRequest request{.id = receives, .opcode = Opcode::write};
  if (!outbox_.empty()) {
    const std::size_t length = outbox_.front().copy(reinterpret_cast<char*>(buffer(receives)), BenchMessage::max_bytes);
    outbox_.pop_front();
    request.opcode = Opcode::send;
    request.local = sge(receives, length);
  }
  endpoint_->post({&request, 1});
  sending_ = true;
  next_keepalive_ = now + keepalive_interval;
}

void ControlQp::fail(Status status) const {
  const std::string error = endpoint_->error();
  if (!error.empty()) throw std::runtime_error(error);
  throw std::runtime_error(status == Status::flushed ? "the peer closed the connection"
                                                     : std::string(describe(status)));
}

}  // namespace uroce::bench
