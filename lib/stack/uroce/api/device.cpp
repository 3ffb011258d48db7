#include "device.hpp"

#include <deque>
#include <stdexcept>

#include <uroce/api/cm_client.hpp>
#include <uroce/wire/neighbour_message.hpp>

namespace uroce {
namespace {

template <typename T>
std::optional<T> take_front(std::deque<T>& queue) {
  if (queue.empty()) return std::nullopt;
  const T front = queue.front();
  queue.pop_front();
  return front;
}

}  // namespace

Device::Device(Allocator& allocator, control::Channel& channel, const Entropy& entropy, const EngineSettings& settings)
    : Device(allocator, channel, entropy, settings, nullptr) {}

Device::Device(Device& sibling, control::Channel& channel, const Entropy& entropy)
    : Device(sibling.allocator_, channel, entropy, {}, &sibling) {}

Device::Device(Allocator& allocator, control::Channel& channel, const Entropy& entropy, const EngineSettings& settings,
               Device* sibling)
    : allocator_(allocator),
      channel_(channel),
      engine_(std::make_unique<engine::Engine>(
          settings, entropy, [&channel](std::uint16_t link, Bytes frame) { return channel.pass_frame(link, frame); },
          sibling != nullptr ? sibling->engine().environment().key_table : nullptr)),
      cm_client_(std::make_unique<api::CmClient>(*engine_, channel, entropy)),
      counters_(engine_->environment().counters),
      queue_ids_(sibling != nullptr ? sibling->queue_ids_ : std::make_shared<std::uint32_t>()) {}

Device::~Device() = default;

Time Device::receive(Time now) {
  now_ = now;
  engine_->receive(now);
  return cm_client_->poll(now);
}

Time Device::transmit(Time now) {
  const Time due = engine_->transmit(now);
  return cm_client_->has_submitted() ? std::min(due, now) : due;
}

void Device::add_link(Link& link, LinkAddresses addresses) {
  for (const Subnet& subnet : addresses.subnets)
    if (!subnet.address.is_v4()) link.accept_multicast(wire::solicited_node_group(subnet.address).multicast_mac());
  engine_->add_link(link, std::move(addresses));
}

bool Device::wait_until(const std::function<bool()>& done, Duration timeout) {
  if (done()) return true;
  if (!progress_)
    throw std::logic_error("this device cannot block; call set_progress, or poll it and use the non-blocking calls");
  // The last poll may be long ago, so the timeout counts from a fresh one.
  progress_(now_);
  const Time deadline = timeout >= never - now_ ? never : now_ + timeout;
  while (!done()) {
    if (now_ >= deadline) return false;
    progress_(deadline);
  }
  return true;
}

std::uint32_t Device::max_path_mtu(std::uint16_t link) const {
  return wire::largest_path_mtu(engine_->link(link).mtu());
}
Path Device::path_to(const IpAddress& peer, const MacAddress& mac) const { return engine_->path_to(peer, mac); }
bool Device::settled() const { return cm_client_->settled(); }
void Device::finish_flush(FlushTicket ticket, bool durable) { engine_->finish_flush(ticket, durable); }
std::size_t Device::qp_count() const { return engine_->qp_count(); }
std::size_t Device::key_count() const { return engine_->environment().keys.size(); }
bool Device::owns_qp_number(std::uint32_t number) const { return channel_.owns_qp_number(number); }

std::optional<Event> Device::take_event() { return take_front(engine_->environment().events); }

std::optional<std::uint32_t> Device::take_notification() { return take_front(engine_->environment().notified_cqs); }

std::optional<DropRecord> Device::take_drop() {
  Ring<DropRecord>& drops = engine_->environment().recent_drops;
  if (drops.empty()) return std::nullopt;
  const DropRecord oldest = drops.front();
  drops.pop();
  return oldest;
}

std::uint32_t Device::next_qp_number() {
  std::uint32_t number = channel_.next_qp_number();
  while (!owns_qp_number(number) || engine_->find_qp(number) != nullptr) number = channel_.next_qp_number();
  return number;
}

}  // namespace uroce
