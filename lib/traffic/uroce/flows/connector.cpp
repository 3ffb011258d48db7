#include "connector.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::flows {
namespace {

/// Few enough not to overrun a peer's control plane, or a switch's buffer.
std::size_t max_pending_connects(const Plan& plan) { return plan.is_single_flow ? 64 : 16; }

/// The private data of a request and of its answer, in little-endian order.
struct Handshake {
  std::uint64_t fingerprint;
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t flow;
  std::uint32_t qp_index;
  std::uint32_t unused;
};

std::optional<Handshake> handshake_in(Bytes private_data, const Plan& plan) {
  if (private_data.size() < sizeof(Handshake)) return std::nullopt;
  const auto handshake = load<Handshake>(private_data.data());
  return le64toh(handshake.fingerprint) == plan.fingerprint ? std::optional(handshake) : std::nullopt;
}

RemoteAddress memory_in(const Handshake& handshake) { return {le64toh(handshake.address), le32toh(handshake.rkey)}; }

}  // namespace

Connector::Connector(provider::Provider& provider, HostResources& resources, std::uint32_t host)
    : resources_(resources) {
  for (FlowQp& qp : resources.qps()) {
    const Group& group = resources.plan.group_of(qp.flow);
    if ((!group.load.is_reliable() && group.has_planned_peer()) || group.target) continue;
    if (qp.is_source)
      to_connect_.push_back(&qp);
    else
      expected_[{qp.flow, qp.index_in_flow}] = &qp;
  }
  const Plan& plan = resources.plan;
  if (!plan.is_single_flow || !expected_.empty())
    acceptor_ = provider.listen(plan.port + plan.hosts[host].port_offset,
                                plan.is_single_flow ? plan.groups.front().load.transport : QpType::rc);
}

Time Connector::step(Time now) {
  const std::size_t left_before = expected_.size() + to_connect_.size() + pending_.size();
  if (pending_opening_writes_ != 0) poll_opening_writes();
  if (acceptor_)
    while (std::unique_ptr<provider::Incoming> request = acceptor_->poll()) answer(std::move(request));
  std::erase_if(pending_, [&](FlowQp* qp) {
    const bool connected = has_connected(*qp);
    if (connected && qp->is_source) --pending_connects_;
    return connected;
  });
  for (; may_connect_ && !to_connect_.empty() && pending_connects_ < max_pending_connects(resources_.plan);
       to_connect_.pop_front(), ++pending_connects_) {
    FlowQp& qp = *pending_.emplace_back(to_connect_.front());
    const Plan& plan = resources_.plan;
    const PlannedHost& peer = plan.hosts[plan.flows[qp.flow].destination];
    qp.endpoint->connect(peer.address, plan.port + peer.port_offset, options_for(qp));
  }
  if (!may_connect_ || (expected_.empty() && pending_.empty())) return never;

  const FlowQp& awaited = pending_.empty() ? *expected_.begin()->second : *pending_.front();
  const Duration timeout = resources_.plan.group_of(awaited.flow).connect_timeout();
  if (deadline_ == never || expected_.size() + to_connect_.size() + pending_.size() != left_before)
    deadline_ = now + timeout;
  if (now >= deadline_) throw_timeout(awaited);
  return deadline_;
}

void Connector::throw_timeout(const FlowQp& qp) const {
  const Plan& plan = resources_.plan;
  const Group& group = plan.group_of(qp.flow);
  if (plan.is_single_flow) throw_unanswered(plan.hosts.back().address, group.connect_timeout());
  throw std::runtime_error(fmt::format("{} has not connected after {:g} s; check that {}", describe(qp),
                                       to_seconds(group.connect_timeout()),
                                       group.target ? "the target is running" : "both hosts run this scenario"));
}

void throw_unanswered(const IpAddress& peer, Duration timeout) {
  throw std::runtime_error(fmt::format("{} has not answered for {}; check that it is running, or raise --timeout",
                                       peer.to_string(), format_duration(timeout)));
}

ConnectOptions connect_options_for(const Group& group, const FlowQp& qp) {
  ConnectOptions options = group.connection;
  if (group.source_port && qp.index_in_flow < group.load.qps)
    options.path.flow_label = wire::flow_label_for_port(*group.source_port + qp.index_in_flow);
  return options;
}

ConnectOptions Connector::options_for(const FlowQp& qp) const {
  const Group& group = resources_.plan.group_of(qp.flow);
  ConnectOptions options = connect_options_for(group, qp);
  if (options.fixed) {
    options.fixed->qp += qp.index_in_flow;
    options.fixed->finds_psn = group.load.is_reliable();
  }
  if (!group.has_planned_peer()) return options;
  std::array<std::uint8_t, sizeof(Handshake)> handshake{};
  store(handshake.data(), Handshake{htole64(resources_.plan.fingerprint), htole64(qp.own_memory.address),
                                    htole32(qp.own_memory.rkey), htole32(qp.flow), htole32(qp.index_in_flow), 0});
  options.private_data = Bytes(handshake);
  return options;
}

void Connector::answer(std::unique_ptr<provider::Incoming> request) {
  const Plan& plan = resources_.plan;
  const std::optional<Handshake> handshake = handshake_in(request->private_data(), plan);
  if (!handshake) {
    request->refuse("this host runs another scenario");
    return;
  }
  const auto found = expected_.find({le32toh(handshake->flow), le32toh(handshake->qp_index)});
  if (found == expected_.end() || request->peer() != plan.hosts[plan.flows[found->first.first].source].address) {
    request->refuse("this host expects no such flow from that address");
    return;
  }
  FlowQp& qp = *pending_.emplace_back(found->second);
  expected_.erase(found);
  qp.peer_memory = memory_in(*handshake);
  qp.endpoint->accept(std::move(request), options_for(qp));
}

bool Connector::has_connected(FlowQp& qp) {
  const provider::Endpoint& endpoint = *qp.endpoint;
  if (endpoint.state() == ConnectionState::connecting) return false;
  if (endpoint.state() != ConnectionState::established)
    throw std::runtime_error((resources_.plan.is_single_flow ? "" : describe(qp) + " cannot connect: ") +
                             qp.why_closed());
  const Group& group = resources_.plan.group_of(qp.flow);
  if (group.connection.fixed) open_fixed_qp(qp);
  if (!qp.is_source || !group.has_planned_peer()) return true;
  const std::optional<Handshake> handshake = handshake_in(endpoint.private_data(), resources_.plan);
  if (!handshake)
    throw std::runtime_error(fmt::format("{} was answered by another program; choose another port", describe(qp)));
  qp.peer_memory = memory_in(*handshake);
  return true;
}

/// An RC run starts with an empty WRITE, alone, which finds the PSN that the fixed QP expects.
void Connector::open_fixed_qp(FlowQp& qp) {
  const Group& group = resources_.plan.group_of(qp.flow);
  qp.peer_memory = group.fixed_memory;
  if (!group.load.is_reliable()) return;
  qp.post({.opcode = Opcode::write, .remote = group.fixed_memory});
  ++pending_opening_writes_;
}

void Connector::poll_opening_writes() {
  for (Completion completion; resources_.poll({&completion, 1}) == 1; --pending_opening_writes_)
    if (!completion.ok()) throw std::runtime_error(std::string(uroce::describe(completion.status)));
}

std::string Connector::describe(const FlowQp& qp) const {
  const Plan& plan = resources_.plan;
  const Flow& flow = plan.flows[qp.flow];
  return fmt::format("\"{}\" from {} to {}", plan.groups[flow.group].name, plan.hosts[flow.source].name,
                     plan.destination_name(flow));
}

}  // namespace uroce::flows
