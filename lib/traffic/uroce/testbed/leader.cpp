#include "leader.hpp"

#include <fmt/format.h>

#include <thread>

#include "conductor.hpp"
#include "host_process.hpp"

namespace uroce::testbed {

std::string fingerprint_of(const Session& session) {
  std::string print = UROCE_VERSION;
  for (const scenario::Run* run : session.runs) print += fmt::format(" {:x}", run->plan.fingerprint);
  return print;
}

Duration patience_with_peers(const Session& session, const Peers& peers) {
  return peers.shares_output() && session.stop_requested() ? 4 * WatchedLine::beat : WatchedLine::usual_patience;
}

Leader::Leader(Peers& peers) : peers_(peers) {
  for (std::uint32_t rank = 1; rank < peers.size(); ++rank) followers_.emplace_back(peers.line_to(rank));
}

Results Leader::lead(const Session& session) {
  hear_greetings(session);
  const auto stop_requested = [&] {
    for (WatchedLine& follower : followers_) follower.patience = patience_with_peers(session, peers_);
    return session.stop_requested();
  };

  Results results;
  for (bool goes_on = true; goes_on && results.size() < session.runs.size();) {
    const scenario::Run& run = *session.runs[results.size()];
    tell_followers({Message::Kind::begin});
    HostProcess own([&](Line& leader) { session.be_host(run, 0, leader, {}); });
    std::vector<Line*> lines{&own};
    for (WatchedLine& follower : followers_) lines.push_back(&follower);
    Conductor conductor(run.plan, lines, std::string(hosts_medium), {stop_requested, session.watcher_for(run)});
    results.push_back(conductor.conduct());
    goes_on = conductor.ended_well();
    // A launcher may be about to kill the job, so the report must not wait for the host to close its connections.
    if (!goes_on && session.stop_requested() && peers_.shares_output()) own.kill();
  }
  tell_followers({Message::Kind::all_done});
  for (WatchedLine& follower : followers_) drain(follower);
  return results;
}

void Leader::hear_greetings(const Session& session) {
  std::vector<bool> has_greeted(followers_.size());
  for (; std::ranges::count(has_greeted, false) != 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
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
      has_greeted[index] = true;
    }
  }
}

void Leader::dismiss(const std::string& outcome) {
  const bool all_there = std::ranges::none_of(followers_, &WatchedLine::is_lost);
  tell_followers({Message::Kind::goodbye, (all_there ? "+" : "-") + outcome});
  for (WatchedLine& follower : followers_) drain(follower);
  if (all_there) peers_.part();
}

void Leader::tell_followers(const Message& message) {
  for (WatchedLine& follower : followers_) follower.send(message);
}

}  // namespace uroce::testbed
