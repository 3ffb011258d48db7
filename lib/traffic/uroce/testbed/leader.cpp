#include "leader.hpp"

#include <fmt/format.h>

#include <thread>

#include "coordinator.hpp"
#include "host_process.hpp"

namespace uroce::testbed {

std::string fingerprint_of(const Session& session) {
  std::string print = UROCE_VERSION;
  for (const scenario::Run* run : session.runs) print += fmt::format(" {:x}", run->plan.fingerprint);
  return print;
}

Duration peer_timeout(const Session& session, const Peers& peers) {
  return peers.shares_output() && session.stop_requested() ? 4 * HeartbeatConnection::heartbeat_interval
                                                           : HeartbeatConnection::usual_timeout;
}

Leader::Leader(Peers& peers) : peers_(peers) {
  for (std::uint32_t rank = 1; rank < peers.size(); ++rank) followers_.emplace_back(peers.connection_to(rank));
}

Results Leader::lead(const Session& session) {
  await_hellos(session);
  const auto stop_requested = [&] {
    for (HeartbeatConnection& follower : followers_) follower.timeout = peer_timeout(session, peers_);
    return session.stop_requested();
  };

  Results results;
  for (bool goes_on = true; goes_on && results.size() < session.runs.size();) {
    const scenario::Run& run = *session.runs[results.size()];
    broadcast({Message::Kind::begin});
    HostProcess own([&](ControlConnection& leader) { session.be_host(run, 0, leader, {}); });
    std::vector<ControlConnection*> connections{&own};
    for (HeartbeatConnection& follower : followers_) connections.push_back(&follower);
    Coordinator coordinator(run.plan, connections, std::string(hosts_medium),
                            {stop_requested, session.watcher_for(run)});
    results.push_back(coordinator.run());
    goes_on = coordinator.ended_well();
    // A launcher may be about to kill the job, so the report must not wait for the host to close its connections.
    if (!goes_on && session.stop_requested() && peers_.shares_output()) own.kill();
  }
  broadcast({Message::Kind::all_done});
  for (HeartbeatConnection& follower : followers_) drain(follower);
  return results;
}

void Leader::await_hellos(const Session& session) {
  std::vector<bool> said_hello(followers_.size());
  for (; std::ranges::count(said_hello, false) != 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (session.stop_requested()) throw std::runtime_error("stopped before all hosts had joined");
    for (std::size_t index = 0; index < followers_.size(); ++index) {
      const std::optional<Message> message = followers_[index].receive();
      if (!message) continue;
      const std::string& name = session.runs.front()->plan.hosts[index + 1].name;
      if (message->kind == Message::Kind::refused) throw std::invalid_argument(name + ": " + message->body);
      if (message->kind != Message::Kind::hello)
        throw std::runtime_error(fmt::format("{} left before the start. {}", name, message->body));
      if (message->body != fingerprint_of(session))
        throw std::invalid_argument(fmt::format(
            "{} has another scenario or version of uroce; give all hosts the same file, --set, --sweep and --variant",
            name));
      said_hello[index] = true;
    }
  }
}

void Leader::dismiss(const std::string& outcome) {
  const bool all_there = std::ranges::none_of(followers_, &HeartbeatConnection::is_lost);
  broadcast({Message::Kind::goodbye, (all_there ? "+" : "-") + outcome});
  for (HeartbeatConnection& follower : followers_) drain(follower);
  if (all_there) peers_.finalize();
}

void Leader::broadcast(const Message& message) {
  for (HeartbeatConnection& follower : followers_) follower.send(message);
}

}  // namespace uroce::testbed
