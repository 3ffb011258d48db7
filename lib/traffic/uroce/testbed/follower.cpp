#include "follower.hpp"

#include <fmt/format.h>

#include <thread>

#include "coordinator.hpp"
#include "leader.hpp"

namespace uroce::testbed {

using namespace std::chrono_literals;

Follower::Ending Follower::follow(const Session& session) {
  leader_.send({Message::Kind::hello, fingerprint_of(session)});
  for (bool sent_interrupt = false;; std::this_thread::sleep_for(awaits_start_ ? 50us : 5ms)) {
    if (session.stop_requested() && !std::exchange(sent_interrupt, true)) leader_.send({Message::Kind::interrupted});
    leader_.timeout = is_in_runs_ ? peer_timeout(session, peers_) : HeartbeatConnection::long_timeout;
    while (const std::optional<Message> order = leader_.receive()) {
      if (order->kind == Message::Kind::goodbye) return on_goodbye(*order);
      if (order->kind == Message::Kind::lost) return finish_without_leader(session, order->body);
      follow_order(*order, session);
    }
    forward_host_messages();
    if (sent_interrupt && results_.empty()) throw std::runtime_error("stopped before all hosts had joined");
  }
}

Follower::Ending Follower::refuse(const std::string& reason) {
  leader_.send({Message::Kind::refused, reason});
  for (; !leader_.is_lost(); std::this_thread::sleep_for(5ms))
    if (const auto order = leader_.receive(); order && order->kind == Message::Kind::goodbye) return on_goodbye(*order);
  throw std::invalid_argument(reason);
}

void Follower::follow_order(const Message& order, const Session& session) {
  awaits_start_ = false;
  if (order.kind == Message::Kind::all_done) {
    is_in_runs_ = false;
    leader_.timeout = HeartbeatConnection::long_timeout;
  } else if (order.kind == Message::Kind::begin) {
    const scenario::Run& run = *session.runs.at(results_.size());
    results_.push_back({Message::Kind::result});
    awaits_result_ = is_in_runs_ = true;
    host_ = std::make_unique<HostProcess>(
        [&](ControlConnection& parent) { session.be_host(run, peers_.rank(), parent, {}); });
  } else if (host_) {
    host_->send(order);
  }
}

void Follower::forward_host_messages() {
  // Once the host has sent its result, its exit is expected and is not forwarded.
  while (std::optional<Message> message = awaits_result_ ? host_->receive() : std::nullopt) {
    if (message->kind == Message::Kind::lost) message->kind = Message::Kind::died;
    leader_.send(*message);
    awaits_start_ = message->kind == Message::Kind::ready;
    awaits_result_ = message->kind != Message::Kind::result && message->kind != Message::Kind::died;
    if (message->kind == Message::Kind::result) results_.back() = std::move(*message);
  }
}

Follower::Ending Follower::on_goodbye(const Message& goodbye) {
  host_.reset();
  if (goodbye.body.starts_with('+')) peers_.finalize();
  return {.outcome = goodbye.body.substr(std::min<std::size_t>(1, goodbye.body.size()))};
}

Follower::Ending Follower::finish_without_leader(const Session& session, const std::string& cause) {
  const std::string error = fmt::format("{}: {}", session.runs.front()->plan.hosts.front().name, cause);
  if (results_.empty()) throw std::runtime_error(error);
  if (awaits_result_) host_->send({Message::Kind::stop});
  for (; awaits_result_; std::this_thread::sleep_for(1ms)) forward_host_messages();
  host_->send({Message::Kind::leave});
  if (peers_.successor() == peers_.rank()) return {.orphaned_results = collect_results(session, error)};

  HeartbeatConnection successor(peers_.connection_to(peers_.successor()));
  for (const Message& result : results_) successor.send(result);
  successor.send({Message::Kind::all_done});
  // A launcher may kill the whole job as soon as one rank ends, so this one waits until the successor has reported.
  successor.timeout = 2 * HeartbeatConnection::usual_timeout;
  while (!successor.receive()) std::this_thread::sleep_for(1ms);
  return {};
}

Results Follower::collect_results(const Session& session, const std::string& cause) {
  Results results(results_.size(), {.medium = std::string(hosts_medium), .error = cause});
  for (std::size_t run = 0; run < results.size(); ++run) {
    results[run].hosts.resize(peers_.size());
    results[run].hosts[peers_.rank()] = result_in(results_[run], session.runs[run]->plan);
  }
  if (!peers_.shares_output()) return results;

  std::map<std::uint32_t, std::size_t> next_runs;
  for (std::uint32_t rank = 1; rank < peers_.size(); ++rank)
    if (rank != peers_.rank()) next_runs[rank] = 0;
  for (const Time first = steady_now(); !next_runs.empty() && steady_now() - first < peer_timeout(session, peers_);
       std::this_thread::sleep_for(1ms))
    std::erase_if(next_runs, [&](const auto& entry) {
      const std::uint32_t rank = entry.first;
      const std::optional<Message> message = peers_.connection_to(rank).receive();
      if (message && message->kind == Message::Kind::result)
        if (const std::size_t run = next_runs[rank]++; run < results.size())
          results[run].hosts[rank] = result_in(*message, session.runs[run]->plan);
      return message && message->kind == Message::Kind::all_done;
    });
  return results;
}

void Follower::dismiss_others() {
  if (!peers_.shares_output()) return;
  for (std::uint32_t rank = 1; rank < peers_.size(); ++rank)
    if (rank != peers_.rank()) peers_.connection_to(rank).send({Message::Kind::goodbye});
}

}  // namespace uroce::testbed
