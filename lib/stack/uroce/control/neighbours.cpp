#include "neighbours.hpp"

#include <uroce/wire/frame.hpp>
#include <uroce/wire/neighbour_message.hpp>

namespace uroce::control {
namespace {

// Quick at first, because a peer that starts beside us is the common case.
constexpr Duration first_interval = std::chrono::milliseconds(10);
constexpr Duration longest_interval = std::chrono::milliseconds(250);

}  // namespace

const Subnet* Neighbours::subnet_of(const IpAddress& address) const {
  const Subnet* best = nullptr;
  for (const Subnet& subnet : interface_.subnets)
    if (subnet.contains(address) && (best == nullptr || subnet.prefix_length > best->prefix_length)) best = &subnet;
  return best;
}

Route Neighbours::find(const IpAddress& destination, Time now) {
  if (const Subnet* subnet = subnet_of(destination)) return find_neighbour(subnet->address, destination, now);
  for (const IpAddress& gateway : interface_.gateways) {
    if (gateway.is_v4() != destination.is_v4()) continue;
    // An IPv6 gateway is often link-local, but a packet that it forwards cannot come from such an address.
    const auto own = std::ranges::find_if(interface_.subnets, [&](const Subnet& subnet) {
      return gateway.is_link_local() ? !subnet.address.is_v4() && !subnet.address.is_link_local()
                                     : subnet.contains(gateway);
    });
    if (own == interface_.subnets.end()) continue;
    Route route = find_neighbour(own->address, gateway, now);
    route.gateway = gateway;
    return route;
  }
  return {.failure = Failure::no_route};
}

Route Neighbours::find_neighbour(const IpAddress& source, const IpAddress& neighbour, Time now) {
  if (entries_.size() >= max_entries && !entries_.contains(neighbour)) {
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.mac || entry.second.expires <= now; });
    if (entries_.size() >= max_entries) return {.failure = Failure::too_many};
  }
  const auto [place, is_new] = entries_.try_emplace(neighbour);
  Entry& entry = place->second;
  // A failure is remembered briefly, so that every lookup that waits for the same gateway sees it.
  if (is_new || now >= entry.expires + (entry.mac ? Duration{} : longest_interval))
    entry = {.expires = now + resolve_timeout, .next_question = now, .interval = first_interval};

  if (entry.mac) return {.source = source, .next_hop = *entry.mac};
  if (now >= entry.expires) return {.failure = Failure::no_neighbour};
  if (now >= entry.next_question) {
    outbox_.send(link_, wire::make_neighbour_question({false, source, interface_.mac, neighbour}, interface_.vlan));
    entry.next_question = now + entry.interval;
    entry.interval = std::min(2 * entry.interval, longest_interval);
  }
  return {.ask_again = std::min(entry.next_question, entry.expires)};
}

void Neighbours::on_frame(const wire::Ethernet& ethernet, Time now) {
  if (ethernet.source.is_multicast()) return;
  if (const auto message = wire::parse_neighbour_message(ethernet); message && !message->sender_mac.is_multicast()) {
    if (const auto known = entries_.find(message->sender); known != entries_.end())
      known->second = {.mac = message->sender_mac, .expires = now + lifetime};
    if (!message->is_answer && interface_.holds(message->target))
      outbox_.send(link_, wire::make_neighbour_answer(*message, interface_.mac, interface_.vlan));
  } else if (const auto icmp = wire::Icmp::parse(ethernet);
             icmp && icmp->is_echo_request() && interface_.holds(icmp->ip.destination)) {
    if (icmp->ip.source.is_zero() || icmp->ip.source.is_multicast()) return;
    auto reply = wire::make_echo_reply(*icmp, {ethernet.source, interface_.mac, interface_.vlan});
    if (reply.size() <= max_frame_bytes) outbox_.send(link_, std::move(reply));
  }
}

}  // namespace uroce::control
