// How a storage flow's source becomes an NVMe host: discovery, the admin queue, and then the I/O queues.
#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/flows/connector.hpp>

#include "storage_initiator.hpp"

namespace uroce::flows {
namespace {

/// Few enough not to overrun the target's connection manager.
constexpr std::uint32_t max_dialling = 16;

}  // namespace

bool StorageInitiator::advance_handshake() {
  if (phase_ == Phase::closed) {
    const std::string subsystem = outside_ ? outside_->subsystem : std::string(own_subsystem);
    begin_controller(subsystem.empty() ? Phase::discovery : Phase::admin,
                     subsystem.empty() ? std::string(nvme::discovery_nqn) : subsystem);
  }
  if (phase_ == Phase::discovery) advance_controller(queues_.back());
  if (phase_ == Phase::admin) advance_controller(admin_queue());
  if (phase_ == Phase::io) advance_io_queues();
  post_commands();
  return phase_ == Phase::ready;
}

void StorageInitiator::begin_controller(Phase phase, const std::string& subsystem) {
  const std::string named = outside_ ? outside_->host : "";
  // Linux refuses one host ID under two names, and one name with two IDs.
  const nvme::Uuid host_id = nvme::uuid_from_name(named.empty() ? std::to_string(resources.plan.seed) : named);
  setup_ = std::make_unique<nvme::ControllerSetup>(
      nvme::ControllerSetup::Wishes{
          .subsystem = subsystem,
          .host = named.empty() ? "nqn.2014-08.org.nvmexpress:uuid:" + nvme::uuid_text(host_id) : named,
          .host_id = host_id,
          .nsid = outside_ ? outside_->nsid : 1,
          .io_queues = load.qps,
          .depth = load.depth,
          .keep_alive = outside_ && phase == Phase::admin ? 3 * keep_alive_interval : Duration{}},
      page_.first(nvme::page_bytes), page_.remote());
  phase_ = phase;
  has_sent_connect_ = is_set_up_ = false;
  dial(phase == Phase::admin ? admin_queue() : queues_.back(), 0);
}

void StorageInitiator::dial(Queue& queue, std::uint16_t number) {
  if (!outside_) return;
  const Plan& plan = resources.plan;
  ConnectOptions options = connect_options_for(layout_.group, queue.qp);
  options.private_data =
      nvme::QueueRequest{.queue = number,
                         .entries = number == 0 ? nvme::ControllerSetup::admin_entries : load.depth + 1,
                         .controller = setup_->findings().controller}
          .encode();
  queue.qp.endpoint->connect(outside_->address.value_or(plan.hosts[plan.flows[queue.qp.flow].destination].address),
                             nvme::default_port, options);
}

bool StorageInitiator::is_connected(const Queue& queue) {
  const provider::Endpoint& endpoint = *queue.qp.endpoint;
  if (endpoint.state() < ConnectionState::closing) return endpoint.state() == ConnectionState::established;
  const Bytes refusal = endpoint.private_data();
  const bool has_reason = refusal.size() >= 4 && load_be16(refusal.data()) == 0 && refusal[2] != 0;
  throw std::runtime_error(queue.qp.why_closed() +
                           (has_reason ? "; check that the target allows this address, and such a queue" : ""));
}

void StorageInitiator::advance_controller(Queue& queue) {
  if (!is_connected(queue)) return;
  if (!std::exchange(has_sent_connect_, true)) submit(queue, setup_->connect(0));
  if (!is_set_up_ || !queue.commands.is_idle()) return;
  if (phase_ == Phase::discovery) {
    queue.qp.endpoint.reset();
    begin_controller(Phase::admin, only_subsystem());
    return;
  }
  take_namespace();
  phase_ = Phase::io;
}

void StorageInitiator::advance_io_queues() {
  for (; connecting_ < dialled_ && is_connected(queues_[connecting_]); ++connecting_)
    submit(queues_[connecting_], setup_->connect(connecting_ + 1));
  const std::uint32_t dialled_before = dialled_;
  for (; dialled_ < load.qps && dialled_ - connected_ < max_dialling; ++dialled_) dial(queues_[dialled_], dialled_ + 1);
  // A scenario's own target has its QPs connected already, so nothing would arrive to bring another turn.
  if (dialled_ != dialled_before) advance_io_queues();
  if (connected_ < load.qps) return;
  phase_ = Phase::ready;
  if (outside_) next_keep_alive_ = keep_alive_interval;
}

void StorageInitiator::on_admin_response(Queue& queue, const nvme::Response& response) {
  if (phase_ >= Phase::io) {
    setup_->require_success(response, phase_ == Phase::io ? "connect a queue to" : "stay connected to");
    ++connected_;
  } else if (const std::optional<nvme::Command> command = setup_->next(response)) {
    submit(queue, *command);
  } else {
    is_set_up_ = true;
  }
}

std::string StorageInitiator::only_subsystem() const {
  const std::vector<std::string>& found = setup_->findings().subsystems;
  if (found.empty()) throw std::runtime_error("the target offers this host no subsystem; check whom it allows");
  if (found.size() > 1)
    throw std::runtime_error("the target has several subsystems, so choose one by its NQN: " + joined(found));
  return found.front();
}

void StorageInitiator::take_namespace() {
  const nvme::ControllerSetup::Findings& found = setup_->findings();
  if (found.block_size == 0)
    throw std::runtime_error("that NQN is the discovery controller's, which has no namespace; name a subsystem");
  if (found.has_other_namespaces && load.uses(Operation::write))
    throw std::runtime_error("the subsystem has several namespaces, so name the one that may be overwritten");
  if (load.sizes.is_fixed() && load.sizes.largest() % found.block_size != 0)
    throw std::runtime_error(
        fmt::format("the namespace has blocks of {} bytes; give a size of whole blocks", found.block_size));
  nsid_ = found.nsid;
  block_shift_ = std::countr_zero(found.block_size);
  largest_transfer_ = found.largest_transfer;
  round_sizes_to(found.block_size);
  extent_bytes_ = round_up(load.sizes.largest(), found.block_size);
  extents_ = 1;
  if (!outside_) return;

  // No two flows share a block, so that none changes what another is checking.
  const Plan& plan = resources.plan;
  const auto storage = std::ranges::equal_range(plan.flows, Group::Kind::storage, {},
                                                [&](const Flow& flow) { return plan.groups[flow.group].kind; });
  const std::uint64_t parts = storage.size() * outside_->shares;
  const std::uint64_t part = outside_->share * storage.size() + (&plan.flows[end.tally.flow] - &storage.front());
  const std::uint64_t part_bytes = found.blocks * found.block_size / parts / nvme::largest_block * nvme::largest_block;
  first_offset_ = part * part_bytes;
  extents_ = part_bytes / extent_bytes_;
  if (const std::uint64_t needed = load.verify ? layout_.slots : 1; extents_ < needed)
    throw std::runtime_error(fmt::format("the namespace has {}, and this load needs {}; lower the size or the depth",
                                         format_size(found.blocks * found.block_size),
                                         format_size(needed * extent_bytes_ * parts)));
}

}  // namespace uroce::flows
