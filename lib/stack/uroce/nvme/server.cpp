#include "server.hpp"

#include <stdexcept>

namespace uroce::nvme {
namespace {

constexpr std::uint32_t max_admin_entries = 256;
constexpr std::uint32_t buffers_per_io_queue = 16;
/// A target that has a disk must allow no longer transfers.
constexpr std::uint32_t max_buffer_bytes = TargetLimits{}.transfer_bytes;
/// A disk's completion does not end the lcore's sleep.
constexpr Duration disk_poll_interval = std::chrono::microseconds(200);

}  // namespace

struct Server::Queue {
  std::uint32_t name = 0;
  IpAddress peer{};
  QueueShape shape{};
  std::shared_ptr<void> lease{};
  std::unique_ptr<MemoryRegion> memory{};
  std::unique_ptr<TargetQueue> protocol{};
  // These two go when it closes. The rest stays until the disk has finished with the memory.
  std::unique_ptr<QueuePair> qp{};
  std::unique_ptr<Connection> connection{};
  std::uint32_t qp_number = 0;
  bool is_active = false;
  bool is_on_disk = false;

  std::uint32_t requests() const { return shape.capacity().send_depth + shape.capacity().receive_depth; }
};

Server::Server(Device& device, Target& target, ServerOptions options)
    : device_(device),
      target_(target),
      options_(std::move(options)),
      domain_(device),
      cq_(device, 1),
      table_(options_.lcore, [this](MutableBytes memory) {
        const auto region = std::make_shared<MemoryRegion>(domain_, memory);
        return NamespaceTable::Registration{region->lkey(), region};
      }) {}

Server::~Server() { report_traffic(); }

void Server::for_each_queue(const std::function<void(Queue&)>& visit) const {
  for (const auto& queue : queues_)
    if (queue) visit(*queue);
}

void Server::apply(std::shared_ptr<const Catalog> catalog) {
  table_.apply(std::move(catalog));
  for_each_queue([this](Queue& queue) {
    queue.protocol->on_catalog_applied();
    mark_active(queue);
  });
  if (table_.catalog().subsystems.empty())
    listener_.reset();
  else if (!listener_)
    listener_.emplace(device_, default_port, ListenOptions{.shared = true});
}

void Server::announce_changes() {
  for_each_queue([this](Queue& queue) {
    queue.protocol->announce_changes();
    mark_active(queue);
  });
}

void Server::report_traffic() {
  for_each_queue([this](Queue& queue) { options_.on_traffic(queue.peer, queue.protocol->take_traffic()); });
}

std::map<std::uint32_t, std::string> Server::subsystems_by_qp() const {
  std::map<std::uint32_t, std::string> subsystems;
  for_each_queue([&](Queue& queue) { subsystems[queue.qp_number] = queue.protocol->subsystem(); });
  return subsystems;
}

Time Server::serve(Time now) {
  take_completions();
  if (options_.disk != nullptr && (queues_on_disk_ != 0 || !active_.empty())) take_disk_requests();
  if (now >= next_tick_) [[unlikely]]
    tick(now);
  std::erase_if(active_, [this](Queue* queue) { return post_work(*queue); });

  if (listener_ && listener_->state() == ConnectionState::closed) [[unlikely]] {
    const std::string error = listener_->error();
    listener_.reset();
    throw std::runtime_error(error);
  }
  // One at a time, because the CQ must first lose the completions of queues that have gone.
  if (std::optional<ConnectionRequest> request = listener_ && cq_.empty() ? listener_->poll() : std::nullopt) {
    admit(std::move(*request));
    return now;
  }
  if (!active_.empty() || !cq_.empty()) return now;
  if (queues_on_disk_ != 0) return now + disk_poll_interval;
  return open_count_ != 0 ? next_tick_ : never;
}

void Server::admit(ConnectionRequest request) {
  const IpAddress peer = request.peer();
  QueueRequest asked;
  std::optional<QueueRequest::Refusal> refusal = asked.decode(request.private_data());
  if (!refusal) refusal = check(asked);
  try {
    if (!table_.catalog().allows(peer)) throw std::runtime_error("no subsystem's `allow` has this address");
    if (refusal) throw std::runtime_error("its queue's number, size or format is not one that the target has");
    open(request, asked);
  } catch (const std::exception& failure) {
    options_.on_refusal(peer, failure.what());
    std::move(request).reject(QueueRequest::rejection(refusal.value_or(QueueRequest::Refusal::resources)));
  }
}

std::optional<QueueRequest::Refusal> Server::check(const QueueRequest& asked) const {
  if (asked.queue > target_.limits.io_queues) return QueueRequest::Refusal::queue;
  if (asked.entries > (asked.queue == 0 ? max_admin_entries : target_.limits.queue_entries))
    return QueueRequest::Refusal::send_size;
  return std::nullopt;
}

void Server::open(ConnectionRequest& request, const QueueRequest& asked) {
  const TargetLimits& limits = target_.limits;
  const QueueShape shape{.entries = asked.entries,
                         .capsule_bytes = limits.capsule_bytes,
                         .buffers = asked.queue != 0 && options_.disk != nullptr ? buffers_per_io_queue : 1,
                         .buffer_bytes = std::min(limits.transfer_bytes, max_buffer_bytes)};
  if (free_names_.empty()) {
    free_names_.push_back(queues_.size());
    queues_.emplace_back();
  }
  auto queue = std::make_unique<Queue>(Queue{.name = free_names_.back(), .peer = request.peer(), .shape = shape});
  queue->lease = options_.claim(queue->peer, shape.memory_bytes());
  const std::uint64_t requests = requests_ + queue->requests();
  if (requests > limits::max_cq_depth) throw std::runtime_error("this lcore has too many queues");
  if (requests > cq_.depth()) cq_.resize(std::bit_ceil(requests));
  queue->memory = std::make_unique<MemoryRegion>(domain_, shape.memory_bytes());
  // The host reaches none of the target's memory: the target moves all data itself.
  queue->qp =
      std::make_unique<QueuePair>(domain_, cq_, QpOptions{.capacity = shape.capacity(), .access = Access::none});
  queue->qp_number = queue->qp->number();
  queue->connection =
      std::make_unique<Connection>(std::move(request).accept(*queue->qp, {.private_data = asked.acceptance()}));
  queue->protocol =
      std::make_unique<TargetQueue>(TargetQueue::Setup{.target = target_,
                                                       .table = table_,
                                                       .disk = options_.disk,
                                                       .shape = shape,
                                                       .memory = {queue->memory->bytes().data(), queue->memory->lkey()},
                                                       .id = {queue->name},
                                                       .queue = asked.queue,
                                                       .peer = queue->peer,
                                                       .address = queue->connection->path().source});
  requests_ = requests;
  ++open_count_;
  free_names_.pop_back();
  mark_active(*queue);
  queues_[queue->name] = std::move(queue);
}

void Server::take_completions() {
  for (const Completion& completion : std::span(completions_).first(cq_.poll(completions_))) {
    Queue* const queue = queues_[WorkId::queue_in(completion.id)].get();
    if (queue == nullptr || queue->qp_number != completion.qp) continue;
    if (completion.ok()) [[likely]]
      queue->protocol->on_completion(completion);
    else if (completion.status != Status::flushed)
      queue->protocol->close(describe(completion.status));
    mark_active(*queue);
  }
}

void Server::take_disk_requests() {
  options_.disk->poll(ended_);
  for (const DiskRequest* request : ended_) {
    Queue& queue = *queues_[WorkId::queue_in(request->id)];
    queue.protocol->on_disk_request_ended(*request);
    mark_active(queue);
  }
  ended_.clear();
}

void Server::tick(Time now) {
  next_tick_ = now + std::chrono::seconds(1);
  for_each_queue([&](Queue& queue) {
    if (queue.connection && queue.connection->state() >= ConnectionState::closing) queue.protocol->close();
    queue.protocol->on_tick(now);
    mark_active(queue);
  });
  table_.release_removed();
}

void Server::mark_active(Queue& queue) {
  if (!std::exchange(queue.is_active, true)) active_.push_back(&queue);
}

bool Server::post_work(Queue& queue) {
  TargetQueue& protocol = *queue.protocol;
  // Its failed completions tell why, so they are taken first.
  if (queue.qp && queue.qp->state() == QpState::error) {
    if (!cq_.empty()) return false;
    const bool has_left = queue.connection->state() >= ConnectionState::closing;
    protocol.close(has_left ? "" : "the QP refused a request of the host's");
  }
  if (!protocol.is_closed()) {
    work_.clear();
    protocol.take_work(work_);
    try {
      if (!work_.receives.empty()) queue.qp->post_receives(work_.receives);
      if (!work_.sends().empty()) queue.qp->post_sends(work_.sends());
    } catch (const std::runtime_error& failure) {
      protocol.close(failure.what());
    }
  }
  if (std::exchange(queue.is_on_disk, protocol.awaits_disk()) != protocol.awaits_disk())
    queue.is_on_disk ? ++queues_on_disk_ : --queues_on_disk_;
  queue.is_active = protocol.has_work();
  const bool is_done = !queue.is_active;
  if (protocol.is_closed()) disconnect(queue);
  return is_done;
}

void Server::disconnect(Queue& queue) {
  if (queue.qp) queue.protocol->abandon_disk_requests();
  queue.connection.reset();
  queue.qp.reset();
  options_.on_traffic(queue.peer, queue.protocol->take_traffic());
  if (queue.is_on_disk) return;
  requests_ -= queue.requests();
  --open_count_;
  free_names_.push_back(queue.name);
  queues_[free_names_.back()].reset();
  // With no queue left, there may be no further tick.
  if (open_count_ == 0) table_.release_removed();
}

}  // namespace uroce::nvme
