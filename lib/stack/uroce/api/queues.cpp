#include "queues.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/api/cm_client.hpp>
#include <uroce/engine/engine.hpp>
#include <uroce/link/fault_injection_link.hpp>
#include <uroce/transport/xrc_domain.hpp>

namespace uroce {
namespace {

std::uint32_t qp_number_for(Device& device, const QpOptions& options) {
  if (!options.number) return device.next_qp_number();
  if (!device.owns_qp_number(*options.number))
    throw std::invalid_argument(
        fmt::format("QP number {:#x} belongs to another lcore; Host::lcore_of tells which", *options.number));
  return *options.number;
}

/// One that is taken, if the device has no other.
std::uint32_t free_srq_number(Device& device, const transport::XrcDomain& domain) {
  std::uint32_t number = device.next_qp_number();
  for (std::size_t left = domain.size(); left > 0 && domain.find(number) != nullptr; --left)
    number = device.next_qp_number();
  return number;
}

}  // namespace

void throw_unposted(PostResult result) {
  throw std::runtime_error(fmt::format("cannot post the request: {}", describe(result)));
}

CompletionQueue::CompletionQueue(Device& device, std::uint32_t depth)
    : device_(&device),
      queue_(std::make_shared<transport::Cq>(device.engine().environment(), device.next_queue_id(), depth)) {}

void CompletionQueue::move_to(Device& sibling) { queue_->report_to((device_ = &sibling)->engine().environment()); }

Completion CompletionQueue::wait(Duration timeout) {
  Completion completion;
  if (!device_->wait_until([&] { return poll({&completion, 1}) == 1; }, timeout))
    throw std::runtime_error(fmt::format("no completion within {:g} s", to_seconds(timeout)));
  if (!completion.ok())
    throw std::runtime_error(
        fmt::format("request {} on QP {:#x} failed: {}", completion.id, completion.qp, describe(completion.status)));
  return completion;
}

XrcDomain::XrcDomain(Device& device) : device_(&device), srqs_(std::make_shared<transport::XrcDomain>()) {}

XrcDomain XrcDomain::on(Device& sibling) const {
  if (!sibling.is_sibling_of(*device_)) throw std::invalid_argument("the XRC domain belongs to another device");
  XrcDomain same = *this;
  same.device_ = &sibling;
  return same;
}

SharedReceiveQueue::SharedReceiveQueue(const ProtectionDomain& domain, std::uint32_t depth, std::uint32_t max_sges)
    : device_(&domain.device()),
      queue_(std::make_shared<transport::ReceiveQueue>(device_->engine().environment(), domain.id(), depth, max_sges,
                                                       device_->next_queue_id())) {}

SharedReceiveQueue::SharedReceiveQueue(const ProtectionDomain& domain, const XrcSrqOptions& xrc, std::uint32_t depth,
                                       std::uint32_t max_sges)
    : SharedReceiveQueue(domain, depth, max_sges) {
  if (!device_->is_sibling_of(xrc.domain.device()) || !device_->is_sibling_of(*xrc.cq.device_))
    throw std::invalid_argument("an SRQ's protection domain, XRC domain and CQ must all belong to one device");
  const std::uint32_t number = xrc.number ? *xrc.number : free_srq_number(*device_, *xrc.domain.srqs_);
  xrc_ = std::make_shared<transport::XrcSrq>(xrc.domain.srqs_, number, queue_, xrc.cq.queue_);
}

std::uint32_t SharedReceiveQueue::number() const {
  if (!xrc_) throw std::invalid_argument("only an SRQ in an XRC domain has a number");
  return xrc_->number();
}

void SharedReceiveQueue::move_to(Device& sibling) { queue_->report_to((device_ = &sibling)->engine().environment()); }

QueuePair::QueuePair(const ProtectionDomain& domain, const CompletionQueue& cq, const QpOptions& options)
    : qp_(nullptr, {&domain.device()}) {
  const CompletionQueue& receive_cq = options.receive_cq != nullptr ? *options.receive_cq : cq;
  if (!device().is_sibling_of(*cq.device_) || !device().is_sibling_of(*receive_cq.device_) ||
      (options.srq != nullptr && !device().is_sibling_of(*options.srq->device_)))
    throw std::invalid_argument("a QP's domain, CQs and SRQ must all belong to one device");
  if (options.srq != nullptr && options.srq->xrc_)
    throw std::invalid_argument("an XRC SRQ is attached to no QP, because requests name it; use a plain SRQ");
  qp_.reset(&engine().create_qp({.number = qp_number_for(device(), options),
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

QueuePair::QueuePair(const XrcDomain& domain, const QpOptions& options) : qp_(nullptr, {&domain.device()}) {
  qp_.reset(&engine().create_qp({.number = qp_number_for(device(), options),
                                 .type = QpType::xrc_target,
                                 .capacity = {0, 0, 0, 0, 0},
                                 .xrc_domain = domain.srqs_}));
  modify({.state = QpState::init, .access = options.access});
}

PostResult QueuePair::try_post_send(const SendRequest& request) { return engine().post(*qp_, request); }
PostResult QueuePair::try_post_receive(const ReceiveRequest& request) { return qp_->post(request); }

void QueuePair::post_sends(std::span<const SendRequest> requests) { require_posted(engine().post_all(*qp_, requests)); }

void QueuePair::post_receives(std::span<const ReceiveRequest> requests) {
  for (const ReceiveRequest& request : requests) require_posted(qp_->post(request));
}

const FaultOutcome& QueuePair::aim(Direction requests, const AimedFault& fault) {
  const QpAttributes& own = attributes();
  const Psn first = requests == Direction::sent ? own.send_psn : own.receive_psn;
  return engine()
      .wrap_link<FaultInjectionLink>(own.path.link)
      .aim(fault, {number(), own.dest_qp, own.path.destination, requests, first});
}

PostResult QueuePair::check_send(const SendRequest& request) const { return qp_->send_queue().check(request); }
std::size_t QueuePair::send_room() const { return qp_->send_queue().room(); }
bool QueuePair::holds_receive() const { return qp_->holds_receive(); }
bool QueuePair::is_draining() const { return state() == QpState::sqd && !qp_->send_queue().drained(); }
void QueuePair::modify(const QpChange& change) { engine().modify_qp(*qp_, change); }
void QueuePair::tolerate(const Tolerance& tolerance) { qp_->tolerate(tolerance); }
void QueuePair::copy_writes_to(std::shared_ptr<WriteCopies> copies) { qp_->copy_writes_to(std::move(copies)); }
void QueuePair::attach(const IpAddress& group) { engine().attach(*qp_, group); }
void QueuePair::detach(const IpAddress& group) { engine().detach(*qp_, group); }
std::uint32_t QueuePair::number() const { return qp_->number(); }
QpType QueuePair::type() const { return qp_->type(); }
QpState QueuePair::state() const { return qp_->state(); }
const QpAttributes& QueuePair::attributes() const { return qp_->attributes(); }
const QpCounters& QueuePair::counters() const { return qp_->counters(); }
double QueuePair::congestion_rate() const { return qp_->congestion_rate(); }
std::uint64_t QueuePair::arrived_bytes() const { return qp_->arrived_bytes(); }
std::uint64_t QueuePair::arrived_uc_messages() const { return qp_->arrived_uc_messages(); }
Psn QueuePair::expected_psn() const { return qp_->expected_psn(); }
Psn QueuePair::next_send_psn() const { return qp_->next_send_psn(); }

void QueuePair::Destroy::operator()(engine::ScheduledQp* qp) const {
  device->cm_client().close_connection_of(qp->number());
  device->engine().destroy_qp(*qp);
}

}  // namespace uroce
