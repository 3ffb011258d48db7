#include "engine.hpp"

#include <fmt/format.h>

#include <stdexcept>

void uroce::EngineSettings::validate() const {
  check_range("qp_window_bytes", qp_window_bytes, 1, 1 << 30);
  check_range("link_window_bytes", link_window_bytes, 1, std::uint64_t{1} << 40);
  check_range("cnp_dscp", cnp_dscp, 0, 63);
  check_range("cnp_priority", cnp_priority, 0, 7);
  if (cnp_interval < Duration{} || cnp_interval > std::chrono::seconds(10))
    throw std::invalid_argument("cnp_interval must be from 0 to 10s");
  if (line_rate != 0 && !(line_rate >= 1e3)) throw std::invalid_argument("line_rate must be 0, or at least 1kbps");
  congestion.validate();
  pfc.validate();
  ets.validate();
}

namespace uroce::engine {
namespace {

congestion::FlightBudget budget_for(const Link& link, const EngineSettings& settings) {
  if (settings.has_fixed_windows || link.window_bytes() == 0) return {.limit = settings.link_window_bytes};
  return {.limit = std::min(settings.link_window_bytes, link.window_bytes()), .adapts = true};
}

}  // namespace

Engine::Port::Port(Link& of, std::uint16_t at, LinkAddresses own, const EngineSettings& settings)
    : link(&of),
      index(at),
      mac(of.mac()),
      addresses(std::move(own)),
      line_rate(settings.line_rate > 0 ? settings.line_rate : of.bits_per_second()),
      scheduler(budget_for(of, settings), settings.ets, settings.pfc.priorities) {
  if (line_rate <= 0) line_rate = EngineSettings::assumed_line_rate;
}

bool Engine::Port::holds(const IpAddress& address) const {
  return addresses.any_address ||
         std::ranges::any_of(addresses.subnets, [&](const Subnet& subnet) { return subnet.address == address; });
}

Engine::Engine(const EngineSettings& settings, Entropy entropy, ControlSink control_sink,
               std::shared_ptr<memory::KeyTable> shared_keys)
    : settings_(settings),
      environment_(std::move(entropy), std::move(shared_keys)),
      control_sink_(std::move(control_sink)) {
  settings.validate();
  environment_.qp_window_bytes = settings.qp_window_bytes;
  environment_.early_packets.set_limit(settings.reorder_buffer_bytes);
}

std::uint16_t Engine::add_link(Link& link, LinkAddresses addresses) {
  if (wire::largest_path_mtu(link.mtu()) == 0)
    throw std::invalid_argument(fmt::format("the link's MTU is {}, and RoCE needs at least {}; raise it", link.mtu(),
                                            wire::min_path_mtu + wire::path_mtu_overhead));
  const auto index = static_cast<std::uint16_t>(ports_.size());
  ports_.push_back(std::make_unique<Port>(link, index, std::move(addresses), settings_));
  active_ports_.emplace_back();
  activate(index);
  if (settings_.pfc.priorities != 0 && !link.pauses_by_itself()) {
    link.accept_multicast(wire::pause_destination);
    flow_control_of(*ports_.back());
  }
  environment_.link_path_mtus.push_back(wire::largest_path_mtu(link.mtu()));
  return index;
}

Path Engine::path_to(const IpAddress& peer, const MacAddress& mac) const {
  const Port& port = *ports_.at(0);
  const std::vector<Subnet>& subnets = port.addresses.subnets;
  auto own = std::ranges::find_if(subnets, [&](const Subnet& subnet) { return subnet.contains(peer); });
  if (own == subnets.end())
    own = std::ranges::find_if(subnets, [&](const Subnet& subnet) { return subnet.address.is_v4() == peer.is_v4(); });
  if (own == subnets.end())
    throw std::invalid_argument(
        fmt::format("the port has no IPv{} address, to reach {}; give it one", peer.is_v4() ? 4 : 6, peer.to_string()));
  return {.source_mac = port.mac,
          .destination_mac = mac,
          .vlan = port.addresses.vlan,
          .source = own->address,
          .destination = peer};
}

ScheduledQp& Engine::create_qp(transport::QpSetup setup) {
  check_range("the QP number", setup.number, wire::cm_qp + 1, wire::multicast_qp - 1);
  check_range("the number of QPs", qps_.size() + 1, 1, limits::max_qps);
  if (ports_.empty()) throw std::invalid_argument("the engine has no link; add one before creating QPs");
  if ((setup.type == QpType::xrc_target) != (setup.xrc_domain != nullptr))
    throw std::invalid_argument("an XRC target QP is made in an XRC domain, and no other QP is");
  if (is_xrc(setup.type) && setup.srq) throw std::invalid_argument("an XRC QP has no SRQ, because requests name one");
  if (!setup.xrc_domain && (!setup.send_cq || !setup.receive_cq))
    throw std::invalid_argument("a QP needs a CQ for sends and one for receives");
  if (qps_.find(setup.number) != nullptr)
    throw std::invalid_argument(fmt::format("QP number {:#x} is in use; choose another", setup.number));
  return qps_.add(std::make_unique<ScheduledQp>(environment_, std::move(setup), environment_.link_path_mtus[0]));
}

void Engine::modify_qp(ScheduledQp& qp, const QpChange& asked) {
  QpChange change = asked;
  if (change.path) {
    Path& path = *change.path;
    path.validate();
    if (steering_ != nullptr) path.link = steering_->link_to(path, change.dest_qp.value_or(qp.attributes().dest_qp));
    const Port& port = *ports_[check_range("the path's link", path.link, 0, ports_.size() - 1)];
    if (!port.holds(path.source))
      throw std::invalid_argument(fmt::format("no path from {} to {}: the first is not an address of this port",
                                              path.source.to_string(), path.destination.to_string()));
    wire::check_path_mtu(change.path_mtu.value_or(qp.attributes().path_mtu), port.link->mtu());
  }
  const bool closes = change.state == QpState::error || change.state == QpState::reset;
  if (closes) acknowledge_before_closing(qp);
  CongestionSettings congestion = change.congestion ? *change.congestion : settings_.congestion;
  if (congestion.base_rtt == Duration{}) congestion.base_rtt = settings_.congestion.base_rtt;
  if (qp.type() == QpType::mrc && !change.congestion && !congestion.is_chosen &&
      congestion.algorithm == CongestionSettings::Algorithm::dcqcn)
    congestion.algorithm = CongestionSettings::named("nscc");
  qp.modify(change, congestion, change.path ? ports_[change.path->link]->line_rate : 0);
  if (closes) qp.owes_cnp = false;
  if (steering_ != nullptr && (closes || change.path)) steering_->on_disconnected(qp.number());
  if (steering_ != nullptr && change.path) steering_->on_connected(qp.number(), *change.path, qp.attributes().dest_qp);
  if (peer_observer_ && (closes || change.path))
    peer_observer_(qp.number(), closes ? nullptr : &qp.attributes().path, qp.attributes().dest_qp);
  qp.use_budget(&ports_[qp.attributes().path.link]->scheduler.budget(qp.attributes().path.priority()));
  qp.ready.unlink();
  qp.waiting_for_budget.unlink();
  wake(qp);
}

PostResult Engine::post_all(ScheduledQp& qp, std::span<const SendRequest> requests) {
  PostResult result = PostResult::ok;
  if (qp.type() != QpType::ud && qp.state() == QpState::rts) [[likely]] {
    result = qp.post(requests);
    wake(qp);
  } else {
    for (auto next = requests.begin(); next != requests.end() && result == PostResult::ok; ++next)
      result = post(qp, *next);
  }
  return result;
}

PostResult Engine::post_datagram(ScheduledQp& qp, const SendRequest& request) {
  if (steering_ == nullptr || request.target.address == nullptr) return qp.post(request);
  SendRequest steered = request;
  steered.target.link = steering_->link_to(request.target.address->path(), request.target.qp);
  return qp.post(steered);
}

void Engine::map_for_dma(memory::KeyEntry& region) {
  if (ports_.empty()) return;
  // A NIC would read device memory after the CPU's access to it has ended.
  region.dma_mapping = region.device_memory ? nullptr : ports_.front()->link->map_for_dma(region.bytes);
  if (region.dma_mapping) ports_.front()->has_dma_mappings = true;
}

void Engine::destroy_qp(ScheduledQp& qp) {
  acknowledge_before_closing(qp);
  if (steering_ != nullptr) steering_->on_disconnected(qp.number());
  if (peer_observer_) peer_observer_(qp.number(), nullptr, 0);
  if (qp.type() == QpType::ud) {
    for (auto& [group, members] : groups_) std::erase(members, &qp);
    std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
  }
  qps_.remove(qp.number());
}

/// An application that has seen a message may close at once, and its sender must still learn that it arrived.
void Engine::acknowledge_before_closing(ScheduledQp& qp) {
  if (!qp.owes_acknowledgement()) return;
  Port& port = activate(qp.link());
  const std::span<Frame> buffers = port.link->reserve(last_poll_);
  std::array<std::uint8_t, max_frame_bytes> bytes;
  Frame for_later{bytes.data()};
  FrameBurst burst(buffers.empty() ? std::span(&for_later, 1) : buffers);
  qp.transmit(burst, 1, last_poll_);
  environment_.keys.end_cpu_access();
  if (buffers.empty())
    send_control_frame(port.index, for_later.bytes());
  else
    send(port, burst, last_poll_);
}

void Engine::attach(ScheduledQp& qp, const IpAddress& group) {
  if (qp.type() != QpType::ud) throw std::invalid_argument("only a UD QP can join a multicast group");
  if (!group.is_multicast())
    throw std::invalid_argument(
        fmt::format("{} is not a multicast address; use one in 224.0.0.0/4 or ff00::/8", group.to_string()));
  for (const auto& port : ports_) port->link->accept_multicast(group);
  std::vector<ScheduledQp*>& members = groups_[group];
  if (std::ranges::find(members, &qp) == members.end()) members.push_back(&qp);
}

void Engine::detach(ScheduledQp& qp, const IpAddress& group) {
  const auto found = groups_.find(group);
  if (found == groups_.end() || std::erase(found->second, &qp) == 0)
    throw std::invalid_argument(fmt::format("QP {:#x} is not attached to {}", qp.number(), group.to_string()));
  if (found->second.empty()) groups_.erase(found);
}

void Engine::finish_flush(FlushTicket ticket, bool durable) {
  if (ScheduledQp* qp = find_qp(ticket.qp)) {
    qp->finish_flush(ticket.serial, durable);
    wake(*qp);
  }
}

bool Engine::send_control_frame(std::uint16_t link, Bytes frame) {
  auto& waiting = ports_.at(link)->control_frames;
  if (waiting.full()) return false;
  activate(link);
  check_range("a control frame's size", frame.size(), wire::ethernet_bytes, max_frame_bytes);
  waiting.push().assign(frame.begin(), frame.end());
  return true;
}

}  // namespace uroce::engine
