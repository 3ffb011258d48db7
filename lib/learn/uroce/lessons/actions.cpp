#include <fmt/format.h>

#include <uroce/engine/engine.hpp>

#include "simulated_hosts.hpp"

namespace uroce::lessons {
namespace {

/// The virtual address of the hosts' local buffers. It never reaches the wire.
constexpr std::uint64_t local_address = 0x1000;

Opcode opcode_for(const Action& action) {
  switch (action.kind) {
    case Action::Kind::send:
      return action.immediate ? Opcode::send_with_immediate : Opcode::send;
    case Action::Kind::write:
      return action.immediate ? Opcode::write_with_immediate : Opcode::write;
    case Action::Kind::read:
      return Opcode::read;
    case Action::Kind::fetch_add:
      return Opcode::fetch_add;
    default:
      return Opcode::compare_swap;
  }
}

}  // namespace

std::string_view operation_name(Action::Kind kind) {
  static constexpr std::array<std::string_view, 6> names{"receive", "SEND", "WRITE", "READ", "FetchAdd", "CmpSwap"};
  return names.at(static_cast<std::size_t>(kind) - static_cast<std::size_t>(Action::Kind::receive));
}

void SimulatedHosts::start(const Action& action) {
  End& end = end_of(action);
  switch (action.kind) {
    case Action::Kind::connect:
      connect(end);
      break;
    case Action::Kind::disconnect:
      record_event(end, "note", end.connection ? "disconnects" : "has no connection to close");
      if (end.connection) end.connection->close();
      break;
    case Action::Kind::deregister:
      recorder_.add(action.host, "note", fmt::format("deregisters \"{}\"", lesson_.regions[action.region].name));
      regions_[action.region].registration.reset();
      break;
    case Action::Kind::tcp:
      tcp_.start(action.host, end.plan.hosts.at(1 - action.end), action.size);
      break;
    case Action::Kind::stall:
      recorder_.add(action.host, "note", "stops taking in packets for " + time_span(action.length).text);
      simulator_.host(action.host).device.engine().stall_receiving(simulator_.now() + action.length);
      [[fallthrough]];
    case Action::Kind::wait:
      waits_until_ = std::max(waits_until_, simulator_.now() + action.length);
      break;
    default:
      post(action);
  }
}

void SimulatedHosts::connect(End& end) {
  const IpAddress peer = simulator_.address(end.plan.hosts[1]);
  if (end.connection) {
    record_event(end, "note", "cannot connect a QP twice");
    return;
  }
  record_event(end, "note",
               fmt::format("connects QP {:#x} to {}, port {}", end.qp.number(), peer.to_string(), end.plan.port));
  end.connection.emplace(end.qp, peer, end.plan.port, end.options());
}

std::string SimulatedHosts::describe_request(const Action& action) const {
  const std::string_view name = operation_name(action.kind);
  std::string text = action.count == 1 ? fmt::format("a {}", name) : counted(action.count, name);
  if (action.kind < Action::Kind::fetch_add) text += " of " + counted(action.size, "byte");
  if (action.kind < Action::Kind::write) return text;
  text += fmt::format(" for \"{}\"", lesson_.regions[action.region].name);
  return action.offset == 0 ? text : fmt::format("{}, at offset {}", text, action.offset);
}

void SimulatedHosts::post(const Action& action) {
  if (action.count == 0) return;
  End& end = end_of(action);
  const MemoryRegion& buffer = buffers_.emplace_back(resources_[action.host].domain,
                                                     std::max<std::size_t>(1, std::size_t{action.size} * action.count),
                                                     Access::local_write, RegionOptions{.address = local_address});
  record_event(end, "post", "posts " + describe_request(action),
               {{"operation", word(Action::kind_names.at(static_cast<std::size_t>(action.kind)))},
                {"bytes", decimal(action.size)}});
  std::uint32_t posted = 0;
  for (; posted < action.count; ++posted) {
    const std::size_t offset = std::size_t{posted} * action.size;
    const MutableBytes bytes = buffer.bytes().subspan(offset, action.size);
    if (action.kind == Action::Kind::send || action.kind == Action::Kind::write) fill(bytes, action.data);
    if (const PostResult result = post_one(action, buffer.slice(offset, action.size)); result != PostResult::ok) {
      record_event(end, "note", fmt::format("cannot post it: {}", describe(result)));
      break;
    }
    requests_.push_back({&action, bytes, simulator_.now()});
  }
  if (action.kind == Action::Kind::receive) return;
  unfinished_ += posted;
  const std::uint32_t mtu = end.qp.attributes().path_mtu;
  const std::uint32_t packets = posted * std::max(1U, (action.size + mtu - 1) / mtu);
  if (end.qp.state() == QpState::rts) aim(action, packets);
  end.psns_used += packets;
}

PostResult SimulatedHosts::post_one(const Action& action, const Sge& local) {
  End& end = end_of(action);
  if (action.kind == Action::Kind::receive) return end.qp.try_post_receive({.id = requests_.size(), .local = local});
  SendRequest request{.id = requests_.size(),
                      .opcode = opcode_for(action),
                      .local = local,
                      .immediate = action.immediate.value_or(0),
                      .operand = action.operand,
                      .compare = action.compare};
  if (action.kind >= Action::Kind::write) {
    request.remote = regions_[action.region].remote + action.offset;
    request.remote.rkey = action.key.value_or(request.remote.rkey);
  }
  if (end.plan.type == QpType::ud) {
    if (!end.connection || end.connection->state() != ConnectionState::established) return PostResult::wrong_state;
    request.target = end.connection->target();
    request.target.qkey = action.key.value_or(request.target.qkey);
  }
  return end.qp.try_post_send(request);
}

/// A packet is dropped at the end that it goes to, and otherwise harmed where it comes from. So the capture shows both.
void SimulatedHosts::aim(const Action& action, std::uint32_t packets) {
  End& requester = end_of(action);
  End& responder = ends_[2 * action.connection + 1 - action.end];
  for (AimedFault fault : action.faults) {
    if (fault.packet > packets || responder.qp.state() == QpState::init) {
      recorder_.add_note(fmt::format("There is no packet {} to {}", fault.packet,
                                     AimedFault::action_names.at(static_cast<std::size_t>(fault.action))));
      continue;
    }
    fault.packet += requester.psns_used;
    const bool drops = fault.action == AimedFault::Action::drop;
    const bool at_requester = drops == (action.kind == Action::Kind::read);
    End& end = at_requester ? requester : responder;
    const FaultOutcome& outcome = end.qp.aim(at_requester ? Direction::sent : Direction::received, fault);
    if (drops) resources_[end.host()].coming_losses.push_back(&outcome);
  }
}

}  // namespace uroce::lessons
