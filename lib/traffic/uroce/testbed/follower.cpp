#include "follower.hpp"

#include <fmt/format.h>

#include <thread>

#include "conductor.hpp"
#include "leader.hpp"

namespace uroce::testbed {

using namespace std::chrono_literals;

Follower::Ending Follower::follow(const Session& session) {
  leader_.send({Message::Kind::hello, fingerprint_of(session)});
  for (bool told_of_stop = false;; std::this_thread::sleep_for(awaits_start_ ? 50us : 5ms)) {
    if (session.stop_requested() && !std::exchange(told_of_stop, true)) leader_.send({Message::Kind::interrupted});
    leader_.patience = is_in_runs_ ? patience_with_peers(session, peers_) : WatchedLine::long_patience;
    while (const std::optional<Message> order = leader_.receive()) {
      if (order->kind == Message::Kind::goodbye) return take_leave(*order);
      if (order->kind == Message::Kind::lost) return go_on_alone(session, order->body);
      obey(*order, session);
    }
    hear_host();
    if (told_of_stop && results_.empty()) throw std::runtime_error("stopped before all hosts had joined");
  }
}

Follower::Ending Follower::refuse(const std::string& reason) {
  leader_.send({Message::Kind::refused, reason});
  for (; !leader_.is_lost(); std::this_thread::sleep_for(5ms))
    if (const auto order = leader_.receive(); order && order->kind == Message::Kind::goodbye) return take_leave(*order);
  throw std::invalid_argument(reason);
}

void Follower::obey(const Message& order, const Session& session) {
  awaits_start_ = false;
  if (order.kind == Message::Kind::all_done) {
    is_in_runs_ = false;
    leader_.patience = WatchedLine::long_patience;
  } else if (order.kind == Message::Kind::begin) {
    const scenario::Run& run = *session.runs.at(results_.size());
    results_.push_back({Message::Kind::result});
    awaits_result_ = is_in_runs_ = true;
    host_ = std::make_unique<HostProcess>([&](Line& parent) { session.be_host(run, peers_.rank(), parent, {}); });
  } else if (host_) {
    host_->send(order);
  }
}

void Follower::hear_host() {
  // After its result, the host's end is no news.
  while (std::optional<Message> message = awaits_result_ ? host_->receive() : std::nullopt) {
    if (message->kind == Message::Kind::lost) message->kind = Message::Kind::died;
    leader_.send(*message);
    awaits_start_ = message->kind == Message::Kind::ready;
    awaits_result_ = message->kind != Message::Kind::result && message->kind != Message::Kind::died;
    if (message->kind == Message::Kind::result) results_.back() = std::move(*message);
  }
}

Follower::Ending Follower::take_leave(const Message& goodbye) {
  host_.reset();
  if (goodbye.body.starts_with('+')) peers_.part();
  return {.outcome = goodbye.body.substr(std::min<std::size_t>(1, goodbye.body.size()))};
}

Follower::Ending Follower::go_on_alone(const Session& session, const std::string& cause) {
  const std::string error = fmt::format("{}: {}", session.runs.front()->plan.hosts.front().name, cause);
  if (results_.empty()) throw std::runtime_error(error);
  if (awaits_result_) host_->send({Message::Kind::stop});
  for (; awaits_result_; std::this_thread::sleep_for(1ms)) hear_host();
  host_->send({Message::Kind::leave});
  if (peers_.heir() == peers_.rank()) return {.inherited = inherit(session, error)};

  WatchedLine heir(peers_.line_to(peers_.heir()));
  for (const Message& result : results_) heir.send(result);
  heir.send({Message::Kind::all_done});
  // A launcher may kill the whole job as soon as one rank ends, so this one outstays the heir's report.
  heir.patience = 2 * WatchedLine::usual_patience;
  while (!heir.receive()) std::this_thread::sleep_for(1ms);
  return {};
}

Results Follower::inherit(const Session& session, const std::string& cause) {
  Results results(results_.size(), {.medium = std::string(hosts_medium), .error = cause});
  for (std::size_t run = 0; run < results.size(); ++run) {
    results[run].hosts.resize(peers_.size());
    results[run].hosts[peers_.rank()] = result_in(results_[run], session.runs[run]->plan);
  }
  if (!peers_.shares_output()) return results;

  std::map<std::uint32_t, std::size_t> next_runs;
  for (std::uint32_t rank = 1; rank < peers_.size(); ++rank)
    if (rank != peers_.rank()) next_runs[rank] = 0;
  for (const Time first = steady_now();
       !next_runs.empty() && steady_now() - first < patience_with_peers(session, peers_);
       std::this_thread::sleep_for(1ms))
    std::erase_if(next_runs, [&](const auto& entry) {
      const std::uint32_t rank = entry.first;
      const std::optional<Message> message = peers_.line_to(rank).receive();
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
    if (rank != peers_.rank()) peers_.line_to(rank).send({Message::Kind::goodbye});
}

}  // namespace uroce::testbed
