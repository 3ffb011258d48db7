#include "queues.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce {

void throw_unposted(PostResult result) {
  throw std::runtime_error(fmt::format("cannot post the request: {}", describe(result)));
}

CompletionQueue::CompletionQueue(Device& device, std::uint32_t depth)
    : device_(&device),
      queue_(std::make_shared<transport::Cq>(device.engine().environment(), device.next_queue_id(), depth)) {}

Completion CompletionQueue::wait(Duration timeout) {
  Completion completion;
  if (!device_->wait_until([&] { return poll({&completion, 1}) == 1; }, timeout))
    throw std::runtime_error(fmt::format("no completion within {:g} s", to_seconds(timeout)));
  if (!completion.ok())
    throw std::runtime_error(
        fmt::format("request {} on QP {:#x} failed: {}", completion.id, completion.qp, describe(completion.status)));
  return completion;
}

SharedReceiveQueue::SharedReceiveQueue(const ProtectionDomain& domain, std::uint32_t depth, std::uint32_t max_sges)
    : device_(&domain.device()),
      queue_(std::make_shared<transport::ReceiveQueue>(device_->engine().environment(), domain.id(), depth, max_sges,
                                                       device_->next_queue_id())) {}

QueuePair::QueuePair(const ProtectionDomain& domain, const CompletionQueue& cq, const QpOptions& options)
    : qp_(nullptr, {&domain.device()}) {
  const CompletionQueue& receive_cq = options.receive_cq != nullptr ? *options.receive_cq : cq;
  if (cq.device_ != &device() || receive_cq.device_ != &device() ||
      (options.srq != nullptr && options.srq->device_ != &device()))
    throw std::invalid_argument("a QP's domain, CQs and SRQ must all belong to one device");
  if (options.number && !device().owns_qp_number(*options.number))
    throw std::invalid_argument(
        fmt::format("QP number {:#x} belongs to another lcore; Host::lcore_of tells which", *options.number));
  qp_.reset(&engine().create_qp({.number = options.number ? *options.number : device().next_qp_number(),
                                 .type = options.type,
                                 .domain = domain.id(),
                                 .send_cq = cq.queue_,
                                 .receive_cq = receive_cq.queue_,
                                 .srq = options.srq != nullptr ? options.srq->queue_ : nullptr,
                                 .capacity = options.capacity}));
  if (type() != QpType::ud) {
    modify({.state = QpState::init, .access = options.access});
    return;
  }
  modify({.state = QpState::init, .qkey = options.qkey});
  modify({.state = QpState::rtr});
  modify({.state = QpState::rts, .send_psn = Psn{}});
}

void QueuePair::Destroy::operator()(engine::ScheduledQp* qp) const {
  device->exchanges().close_connection_of(qp->number());
  device->engine().destroy_qp(*qp);
}

}  // namespace uroce
