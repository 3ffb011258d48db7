#include "region_server.hpp"

#include <fmt/format.h>

#include <uroce/flows/region_offer.hpp>

#include "log.hpp"

namespace uroce::daemon {
namespace {

constexpr std::uint32_t shared_receives = 4 * Link::max_burst;
/// Roughly what a connection takes.
constexpr std::uint64_t connection_bytes = 16 << 10;
/// A peer that crashes sends no disconnect, so the server probes each with an empty WRITE this often.
constexpr Duration probe_interval = std::chrono::seconds(2);
/// The peer chooses the ACK timeout, and may have chosen "for ever".
constexpr Duration probe_timeout = std::chrono::seconds(30);

}  // namespace

RegionServer::RegionServer(Context& context)
    : context_(context),
      cq_(context.device, PeerLimits::most_qps + 2 * shared_receives),
      receives_(ProtectionDomain(context.device), shared_receives) {
  for (std::uint32_t i = 0; i < shared_receives; ++i) receives_.post({.id = 1});
}

void RegionServer::apply(const Settings& settings) {
  take_completions();
  const Settings* earlier = std::exchange(settings_, &settings);
  std::erase_if(clients_, [&](const auto& entry) {
    const Region* region = region_for(entry.second.peer, entry.second.region);
    return region == nullptr || !region->continues(earlier->regions.at(entry.second.region));
  });
  std::erase_if(exports_, [&](const auto& entry) { return !settings.regions.contains(entry.first); });
  for (const auto& [name, region] : settings.regions)
    exports_.try_emplace(name, context_).first->second.offer(settings.regions, {&name, 1});

  const std::optional<ListenerConfig>& wanted = settings.config.listener;
  if (listener_ && (!wanted || wanted->port != listener_->port() || listener_->state() == ConnectionState::closed))
    listener_.reset();
  if (wanted && !listener_) listener_.emplace(context_.device, wanted->port, ListenOptions{.shared = true});
}

Time RegionServer::step(Time now) {
  take_completions();
  if (listener_ && listener_->state() == ConnectionState::closed) [[unlikely]] {
    log::error("regions are not offered: " + listener_->error());
    listener_.reset();
  }
  if (listener_)
    while (std::optional<ConnectionRequest> request = listener_->poll()) answer(std::move(*request));
  if (now >= next_probe_) probe_clients(now);
  return next_probe_;
}

const Region* RegionServer::region_for(const IpAddress& peer, std::string_view name) const {
  const auto found = settings_->regions.find(name);
  const std::optional<ListenerConfig>& listener = settings_->config.listener;
  const bool allowed = listener && listener->allow.contains(peer) && found != settings_->regions.end() &&
                       found->second.config.allow.contains(peer) && !found->second.broken();
  return allowed ? &found->second : nullptr;
}

void RegionServer::answer(ConnectionRequest request) {
  const IpAddress peer = request.peer();
  const std::string name(text_in(request.private_data()));
  try {
    const Region* region = region_for(peer, name);
    // Both cases get the same answer, so that a peer that is not allowed cannot discover the names of regions.
    if (region == nullptr) throw std::runtime_error("there is no such region, or its `allow` leaves this address out");
    PeerQuotas::Lease lease = context_.quotas.claim(peer, {1, connection_bytes});
    QueuePair qp(exports_.at(name).domain(), cq_, {.capacity = {.send_depth = 1}, .srq = &receives_});
    qp.copy_writes_to(context_.write_copies);
    const flows::RegionOffer offer{
        {region->config.address, region->rkey}, region->remote_access(), region->bytes().size(), context_.identity};
    Connection connection = std::move(request).accept(qp, {.private_data = offer.encode()});
    const std::uint32_t number = qp.number();
    clients_.emplace(number, Client{peer, name, std::move(lease), std::move(qp), std::move(connection)});
  } catch (const std::exception& failure) {
    context_.refuse(peer, fmt::format("a request for region \"{}\"", name), failure.what());
    // A failed `accept` leaves the request as it was.
    std::move(request).reject(refusal_saying(failure.what()));  // NOLINT(bugprone-use-after-move)
  }
}

void RegionServer::take_completions() {
  while (const std::size_t count = cq_.poll(completions_)) {
    for (const Completion& completion : std::span(completions_).first(count)) {
      const bool is_receive = completion.id != 0;
      if (is_receive) receives_.post({.id = 1});
      const auto found = clients_.find(completion.qp);
      const bool is_usable = found != clients_.end() && completion.ok();
      if (is_usable && is_receive) context_.publish(completion, found->second.peer);
      if (is_usable && !is_receive) found->second.probed_at = never;
      context_.write_copies->release(completion.copy);
    }
  }
}

void RegionServer::probe_clients(Time now) {
  next_probe_ = now + probe_interval;
  std::erase_if(clients_, [&](const auto& entry) {
    const Client& client = entry.second;
    return client.connection.state() >= ConnectionState::closing || now - probe_timeout >= client.probed_at;
  });
  for (auto& [number, client] : clients_)
    if (client.qp.state() == QpState::rts && client.probed_at == never) {
      client.qp.post_send({.opcode = Opcode::write});
      client.probed_at = now;
    }
}

void RegionServer::close_if_failed(std::uint32_t qp) {
  const auto found = clients_.find(qp);
  if (found == clients_.end() || found->second.qp.state() != QpState::error) return;
  if (const Client& client = found->second; client.connection.state() == ConnectionState::established)
    log::about_peer(fmt::format("{} lost region \"{}\": it stopped answering, or a request of its own failed",
                                client.peer.to_string(), client.region));
  clients_.erase(found);
}

const std::string* RegionServer::region_of(std::uint32_t qp) const {
  const auto found = clients_.find(qp);
  return found != clients_.end() ? &found->second.region : nullptr;
}

}  // namespace uroce::daemon
