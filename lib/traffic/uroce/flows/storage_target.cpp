#include "storage_target.hpp"

namespace uroce::flows {

StorageTarget::StorageTarget(HostResources& shared, std::uint32_t flow, const StorageLayout& layout)
    : FlowEndpoint(shared),
      layout_(layout),
      end_(add_end(flow, false, layout.needs(false))),
      table_(0, [&shared](MutableBytes) { return nvme::NamespaceTable::Registration{shared.incoming().keys.lkey}; }) {
  const Load& load = layout.group.load;
  const MutableBytes data = load.verify ? MutableBytes() : resources.incoming().first(layout.data_bytes);
  const auto space = std::make_shared<nvme::Namespace>(nvme::Namespace{
      .blocks = load.verify ? UINT64_MAX / nvme::largest_block : data.size() / nvme::smallest_block, .memory = data});
  const nvme::Subsystem subsystem{
      .nqn = std::string(own_subsystem), .allow = {Subnet::parse("::/0")}, .namespaces = {space}};
  table_.apply(std::make_shared<nvme::Catalog>(nvme::Catalog{.subsystems = {subsystem}}));

  const MemoryArea memory = resources.allocate(layout.needs(false).bytes);
  const nvme::QueueShape shape = layout.target_shape(false);
  for (const FlowQp* qp : end_.qps) add_queue(*qp, shape, memory.from(queues_.size() * shape.memory_bytes()));
  const nvme::QueueShape admin = layout.target_shape(true);
  add_queue(resources.add_qp({.flow = flow, .index_in_flow = load.qps, .owner = this}, admin.capacity()), admin,
            memory.from(load.qps * shape.memory_bytes()));
  end_.control_bytes = load.qps * sizeof(nvme::ConnectData);
}

void StorageTarget::add_queue(const FlowQp& qp, const nvme::QueueShape& shape, MemoryArea memory) {
  const auto number = static_cast<std::uint16_t>((qp.index_in_flow + 1) % (end_.qps.size() + 1));
  queues_.push_back(
      std::make_unique<nvme::TargetQueue>(nvme::TargetQueue::Setup{.target = target_,
                                                                   .table = table_,
                                                                   .disk = &disk_,
                                                                   .shape = shape,
                                                                   .memory = {memory.data, memory.keys.lkey},
                                                                   .id = {qp.index},
                                                                   .queue = number}));
  post_work_of(qp);
}

void StorageTarget::on_completions(FlowQp& qp, std::span<const Completion> completions, Time /*now*/) {
  nvme::TargetQueue& queue = *queues_[qp.index_in_flow];
  for (const Completion& completion : completions) {
    if (FlowQp::is_receive(completion) && qp.index_in_flow < end_.qps.size())
      end_.control_bytes += completion.byte_length;
    queue.on_completion(completion);
  }
  disk_.poll(ended_);
  for (const nvme::DiskRequest* request : ended_) queue.on_disk_request_ended(*request);
  ended_.clear();
  post_work_of(qp);
}

void StorageTarget::post_work_of(const FlowQp& qp) {
  resources.storage_work.clear();
  queues_[qp.index_in_flow]->take_work(resources.storage_work);
  post_work(qp, resources.storage_work);
}

void StorageTarget::PatternDisk::start(nvme::DiskRequest& request) {
  const FlowQp& qp = target_.resources.qps()[nvme::WorkId::queue_in(request.id)];
  const std::uint64_t message = request.offset / target_.layout_.data_bytes;
  const std::uint64_t within = request.offset % target_.layout_.data_bytes;
  const Pattern pattern = StorageLayout::pattern_of(target_.resources.plan, qp, message).after(within / 8);
  if (request.kind == nvme::DiskRequest::Kind::read) {
    pattern.fill({request.data, request.length});
  } else if (request.kind == nvme::DiskRequest::Kind::write) {
    check_data({request.data, request.length}, pattern, qp.index_in_flow, message);
    if (within == 0) ++target_.end_.tally.checked;
  }
  started_.push_back(&request);
}

void StorageTarget::PatternDisk::poll(std::vector<nvme::DiskRequest*>& ended) {
  ended.insert(ended.end(), started_.begin(), started_.end());
  started_.clear();
}

}  // namespace uroce::flows
