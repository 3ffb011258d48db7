#include "connector.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::flows {
namespace {

/// Few enough not to overrun a peer's control plane, or a switch's buffer.
std::size_t calls_at_once(const Plan& plan) { return plan.is_single_flow ? 64 : 16; }
constexpr auto connecting_patience = std::chrono::seconds(30);

/// The private data of a request and of its answer, in little-endian order.
struct Greeting {
  std::uint64_t fingerprint;
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t flow;
  std::uint32_t lane;
  std::uint32_t unused;
};

std::optional<Greeting> greeting_in(Bytes private_data, const Plan& plan) {
  if (private_data.size() < sizeof(Greeting)) return std::nullopt;
  const auto greeting = load<Greeting>(private_data.data());
  return le64toh(greeting.fingerprint) == plan.fingerprint ? std::optional(greeting) : std::nullopt;
}

RemoteAddress memory_in(const Greeting& greeting) { return {le64toh(greeting.address), le32toh(greeting.rkey)}; }

}  // namespace

Connector::Connector(provider::Provider& provider, Site& site, std::uint32_t host) : site_(site) {
  for (Channel& channel : site.channels()) {
    const Group& group = site.plan.group_of(channel.flow);
    if (!group.load.is_reliable() && group.has_planned_peer()) continue;
    if (channel.is_source)
      to_call_.push_back(&channel);
    else
      expected_[{channel.flow, channel.lane}] = &channel;
  }
  if (!site.plan.is_single_flow || !expected_.empty())
    acceptor_ = provider.listen(site.plan.port + site.plan.hosts[host].port_offset);
}

Time Connector::step(Time now) {
  const std::size_t left_before = expected_.size() + to_call_.size() + pending_.size();
  if (unanswered_openings_ != 0) take_openings();
  if (acceptor_)
    while (std::unique_ptr<provider::Incoming> request = acceptor_->poll()) answer(std::move(request));
  std::erase_if(pending_, [&](Channel* channel) {
    const bool connected = has_connected(*channel);
    if (connected && channel->is_source) --calls_pending_;
    return connected;
  });
  for (; may_call_ && !to_call_.empty() && calls_pending_ < calls_at_once(site_.plan);
       to_call_.pop_front(), ++calls_pending_) {
    Channel& channel = *pending_.emplace_back(to_call_.front());
    const Plan& plan = site_.plan;
    const PlannedHost& peer = plan.hosts[plan.flows[channel.flow].destination];
    channel.endpoint->connect(peer.address, plan.port + peer.port_offset, options_for(channel));
  }
  if (!may_call_ || (expected_.empty() && pending_.empty())) return never;

  if (gives_up_at_ == never || expected_.size() + to_call_.size() + pending_.size() != left_before)
    gives_up_at_ = now + connecting_patience;
  if (now >= gives_up_at_)
    throw std::runtime_error(fmt::format("{} has not connected after {} s; check that both hosts run this scenario",
                                         describe(pending_.empty() ? *expected_.begin()->second : *pending_.front()),
                                         connecting_patience.count()));
  return gives_up_at_;
}

ConnectOptions Connector::options_for(const Channel& channel) const {
  const Group& group = site_.plan.group_of(channel.flow);
  ConnectOptions options = group.connection;
  if (group.source_port) options.path.flow_label = wire::flow_label_for_port(*group.source_port + channel.lane);
  if (options.fixed) options.fixed->qp += channel.lane;
  if (!group.has_planned_peer()) return options;
  std::array<std::uint8_t, sizeof(Greeting)> greeting{};
  store(greeting.data(), Greeting{htole64(site_.plan.fingerprint), htole64(channel.own_memory.address),
                                  htole32(channel.own_memory.rkey), htole32(channel.flow), htole32(channel.lane), 0});
  options.private_data = Bytes(greeting);
  return options;
}

void Connector::answer(std::unique_ptr<provider::Incoming> request) {
  const Plan& plan = site_.plan;
  const std::optional<Greeting> greeting = greeting_in(request->private_data(), plan);
  if (!greeting) {
    request->refuse("this host runs another scenario");
    return;
  }
  const auto found = expected_.find({le32toh(greeting->flow), le32toh(greeting->lane)});
  if (found == expected_.end() || request->peer() != plan.hosts[plan.flows[found->first.first].source].address) {
    request->refuse("this host expects no such flow from that address");
    return;
  }
  Channel& channel = *pending_.emplace_back(found->second);
  expected_.erase(found);
  channel.peer_memory = memory_in(*greeting);
  channel.endpoint->accept(std::move(request), options_for(channel));
}

bool Connector::has_connected(Channel& channel) {
  const provider::Endpoint& endpoint = *channel.endpoint;
  if (endpoint.state() == ConnectionState::connecting) return false;
  if (endpoint.state() != ConnectionState::established)
    throw std::runtime_error((site_.plan.is_single_flow ? "" : describe(channel) + " cannot connect: ") +
                             channel.why_closed());
  const Group& group = site_.plan.group_of(channel.flow);
  if (group.connection.fixed) open_fixed_qp(channel);
  if (!channel.is_source || !group.has_planned_peer()) return true;
  const std::optional<Greeting> greeting = greeting_in(endpoint.private_data(), site_.plan);
  if (!greeting)
    throw std::runtime_error(fmt::format("{} was answered by another program; choose another port", describe(channel)));
  channel.peer_memory = memory_in(*greeting);
  return true;
}

/// An RC run starts with an empty WRITE, alone. A fixed QP that is still ahead from an earlier run would otherwise take
/// the data for duplicates, and acknowledge it unwritten. The address is unused. It differs from run to run, so that a
/// peer with `resync` can tell the runs apart.
void Connector::open_fixed_qp(Channel& channel) {
  const Group& group = site_.plan.group_of(channel.flow);
  channel.peer_memory = group.fixed_memory;
  if (!group.load.is_reliable()) return;
  channel.post({.opcode = Opcode::write, .remote = group.fixed_memory + site_.plan.seed % 4096});
  ++unanswered_openings_;
}

void Connector::take_openings() {
  for (Completion completion; site_.poll({&completion, 1}) == 1; --unanswered_openings_)
    if (!completion.ok()) throw std::runtime_error(std::string(uroce::describe(completion.status)));
}

std::string Connector::describe(const Channel& channel) const {
  const Plan& plan = site_.plan;
  const Flow& flow = plan.flows[channel.flow];
  return fmt::format("\"{}\" from {} to {}", plan.groups[flow.group].name, plan.hosts[flow.source].name,
                     plan.hosts[flow.destination].name);
}

}  // namespace uroce::flows
