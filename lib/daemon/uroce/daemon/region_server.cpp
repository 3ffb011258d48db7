#include "region_server.hpp"

#include <fmt/format.h>

#include <uroce/flows/region_offer.hpp>

#include "listing.hpp"
#include "log.hpp"

namespace uroce::daemon {
namespace {

constexpr std::uint32_t shared_receives = 4 * Link::max_burst;
/// Roughly what a connection takes.
constexpr std::uint64_t connection_bytes = 16 << 10;
/// The same on all ports, as a region's is. It works only in its one client's domain.
constexpr std::uint32_t listing_key = 0x100;
/// A peer that crashes sends no disconnect, so the server probes each with an empty WRITE this often.
constexpr Duration probe_interval = std::chrono::seconds(2);
/// The peer chooses the ACK timeout, and may have chosen "for ever".
constexpr Duration probe_timeout = std::chrono::seconds(30);

}  // namespace

RegionServer::RegionServer(Context& context)
    : context_(context),
      cq_(context.device, PeerLimits::most_qps + 2 * shared_receives),
      receive_domain_(context.device),
      notices_(receive_domain_, shared_receives * flows::PutNotice::size),
      receives_(receive_domain_, shared_receives) {
  for (std::uint32_t id = 1; id <= shared_receives; ++id) post_receive(id);
}

RegionServer::~RegionServer() {
  close_clients([](const Client&) { return "the daemon stopped"; });
}

RegionServer::Listing::Listing(Device& device, std::string_view text)
    : domain(device), memory(domain, text.size(), Access::remote_read, {.address = 0, .key = listing_key}) {
  std::ranges::copy(text, memory.bytes().begin());
}

/// A probe has ID 0.
void RegionServer::post_receive(std::uint64_t id) {
  receives_.post({id, notices_.slice((id - 1) * flows::PutNotice::size, flows::PutNotice::size)});
}

void RegionServer::apply(const Settings& settings) {
  take_completions();
  const Settings* earlier = std::exchange(settings_, &settings);
  close_clients([&](const Client& client) {
    if (client.listing) return "";
    const Region* region = region_for(client.peer, client.region);
    const bool stays = region != nullptr && region->continues(earlier->regions.at(client.region));
    return stays ? "" : "the region was withdrawn, or the peer is no longer allowed";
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
    const std::optional<ListenerConfig>& listener = settings_->config.listener;
    std::unique_ptr<Listing> listing;
    flows::RegionOffer offer{.access = Access::remote_read, .daemon = context_.identity};
    if (name == flows::listing_region) {
      if (!listener || !listener->allow.contains(peer)) throw std::runtime_error("no `allow` has this address");
      listing = std::make_unique<Listing>(context_.device, listing_for(peer, *settings_));
      offer.start = listing->memory.remote();
      offer.size = listing->memory.size();
    } else if (const Region* region = region_for(peer, name)) {
      const StoredLength::Value stored = region->stored->get();
      offer = {{region->config.address, region->rkey},
               region->remote_access(),
               region->bytes().size(),
               context_.identity,
               stored.end ? std::optional(std::min(*stored.end, region->bytes().size())) : std::nullopt,
               stored.is_unfinished};
    } else {
      // Both cases get the same answer, so that a peer that is not allowed cannot discover the names of regions.
      throw std::runtime_error("there is no such region, or its `allow` leaves this address out");
    }
    PeerQuotas::Lease lease = context_.quotas.claim(peer, {1, connection_bytes + (listing ? offer.size : 0)});
    QueuePair qp(listing ? listing->domain : exports_.at(name).domain(), cq_,
                 {.capacity = {.send_depth = 1}, .srq = &receives_});
    qp.copy_writes_to(context_.write_copies);
    Connection connection = std::move(request).accept(qp, {.private_data = offer.encode()});
    const std::uint32_t number = qp.number();
    clients_.emplace(number,
                     Client{peer, name, std::move(lease), std::move(listing), std::move(qp), std::move(connection)});
  } catch (const std::exception& failure) {
    context_.refuse(peer, "region", name, failure.what());
    // A failed `accept` leaves the request as it was.
    std::move(request).reject(refusal_saying(failure.what()));  // NOLINT(bugprone-use-after-move)
  }
}

void RegionServer::take_completions() {
  while (const std::size_t count = cq_.poll(completions_)) {
    for (const Completion& completion : std::span(completions_).first(count)) {
      const bool is_receive = completion.id != 0;
      const auto found = clients_.find(completion.qp);
      const bool is_usable = found != clients_.end() && completion.ok();
      if (is_usable && is_receive) on_receive(found->second, completion);
      if (is_receive) post_receive(completion.id);
      if (is_usable && !is_receive) found->second.probed_at = never;
      context_.write_copies->release(completion.copy);
    }
  }
}

void RegionServer::on_receive(Client& client, const Completion& receive) {
  if (client.listing) return;
  if (receive.opcode == Opcode::receive_write_immediate || receive.byte_length == 0) {
    context_.publish(receive, client.peer);
    return;
  }
  client.notice_bytes += receive.byte_length;
  const Region& region = settings_->regions.at(client.region);
  const auto notice = flows::PutNotice::decode(
      notices_.bytes().subspan((receive.id - 1) * flows::PutNotice::size, receive.byte_length));
  if (!notice || notice->end > region.bytes().size() || !allows(region.config.access, Access::remote_write)) return;
  region.stored->apply(*notice);
  if (notice->kind != flows::PutNotice::Kind::begins) return;
  client.put = notice->put;
  client.stored = region.stored;
  // Before the data, so that it holds after a crash. This waits for no more than the data's own page faults do.
  if (region.file) region.file->save_length();
}

void RegionServer::report_traffic_of(Client& client) {
  const Traffic added = client.traffic.take(client.qp, client.notice_bytes);
  if (!client.listing) context_.traffic.add(client.peer, client.region, added);
}

void RegionServer::report_traffic() {
  for (auto& [number, client] : clients_) report_traffic_of(client);
}

void RegionServer::log_end(Client& client, std::string_view result) {
  report_traffic_of(client);
  if (result == "ok" && client.stored && !client.stored->has_ended(client.put))
    result = "the peer left before its put had ended";
  log::access({.peer = client.peer,
               .service = client.listing ? "ls" : "region",
               .target = client.listing ? std::string_view() : client.region,
               .read = client.traffic.total().read,
               .written = client.traffic.total().written,
               .result = result});
}

void RegionServer::close_clients(const std::function<std::string_view(const Client&)>& result_for) {
  for (auto each = clients_.begin(); each != clients_.end();) {
    const std::string_view result = result_for(each->second);
    if (!result.empty()) log_end(each->second, result);
    each = result.empty() ? std::next(each) : clients_.erase(each);
  }
}

void RegionServer::probe_clients(Time now) {
  next_probe_ = now + probe_interval;
  close_clients([&](const Client& client) {
    if (client.connection.state() >= ConnectionState::closing) return "ok";
    return now - probe_timeout >= client.probed_at ? "the peer stopped answering" : "";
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
  const bool has_left = found->second.connection.state() >= ConnectionState::closing;
  log_end(found->second, has_left ? "ok" : "the peer stopped answering, or a request of its own failed");
  clients_.erase(found);
}

const std::string* RegionServer::region_of(std::uint32_t qp) const {
  const auto found = clients_.find(qp);
  return found != clients_.end() ? &found->second.region : nullptr;
}

}  // namespace uroce::daemon
