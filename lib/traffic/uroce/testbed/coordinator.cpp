#include "coordinator.hpp"

#include <fmt/format.h>

#include <thread>

#include "heartbeat_connection.hpp"

namespace uroce::testbed {
namespace {

using namespace std::chrono_literals;

/// A host's figures cost it time for each flow, so they are asked for less often when there are many.
Duration time_between_questions(const flows::Plan& plan) { return 200ms + plan.flows.size() * 500us; }

}  // namespace

std::optional<flows::HostResult> result_in(const Message& message, const flows::Plan& plan) {
  if (message.body.empty()) return std::nullopt;
  return results::decode({reinterpret_cast<const std::uint8_t*>(message.body.data()), message.body.size()}, plan);
}

Coordinator::Coordinator(const flows::Plan& plan, std::vector<ControlConnection*> connections, std::string medium,
                         Hooks hooks)
    : plan_(plan), hooks_(std::move(hooks)), result_{.medium = std::move(medium)} {
  for (ControlConnection* connection : connections) hosts_.push_back({connection});
  result_.hosts.resize(connections.size());
}

results::RunResult Coordinator::run() {
  run_stages();
  hooks_.complete(result_);
  next_question_ = never;
  broadcast({Message::Kind::stop});
  const auto is_done = [](const HostState& state) { return state.is_lost || state.reached == Message::Kind::result; };
  for (; !std::ranges::all_of(hosts_, is_done); std::this_thread::sleep_for(200us)) listen();
  broadcast({Message::Kind::leave});
  if (!refusal_.empty()) throw std::invalid_argument(refusal_);
  return result_;
}

bool Coordinator::ended_well() const {
  return !result_.interrupted && std::ranges::none_of(hosts_, &HostState::is_lost);
}

void Coordinator::run_stages() {
  using enum Message::Kind;
  if (!await_all(opened, 1ms)) return;
  broadcast({Message::Kind::addresses, address_list()});
  if (!await_all(listening, 1ms)) return;
  broadcast({connect});
  if (!await_all(ready, 1ms)) return;
  hooks_.on_start();
  broadcast({start});
  if (hooks_.watcher) next_question_ = steady_now() + time_between_questions(plan_);
  await_all(finished, 10ms);
}

bool Coordinator::await_all(Message::Kind step, Duration poll_interval) {
  for (;; std::this_thread::sleep_for(poll_interval)) {
    listen();
    if (result_.interrupted || !result_.error.empty()) return false;
    if (std::ranges::all_of(hosts_, [&](const HostState& state) { return state.reached >= step; })) return true;
    if (steady_now() >= next_question_) show_progress();
  }
}

void Coordinator::listen() {
  if (hooks_.stop_requested()) result_.interrupted = true;
  for (std::uint32_t host = 0; host < hosts_.size(); ++host)
    while (const std::optional<Message> message = hosts_[host].connection->receive()) try {
        on_message(host, *message);
      } catch (const std::runtime_error& error) {
        on_message(host, {Message::Kind::lost, error.what()});
      }
}

void Coordinator::on_message(std::uint32_t host, const Message& message) {
  using enum Message::Kind;
  HostState& state = hosts_[host];
  switch (message.kind) {
    case opened:
      state.address = message.body;
      [[fallthrough]];
    case listening:
    case ready:
    case finished:
      state.reached = std::max(state.reached, message.kind);
      break;
    case snapshot:
      result_.hosts[host] = result_in(message, plan_);
      state.is_asked = false;
      break;
    case result:
      result_.hosts[host] = result_in(message, plan_);
      state.reached = result;
      break;
    case interrupted:
      result_.interrupted = true;
      break;
    case refused:
      if (refusal_.empty()) refusal_ = fmt::format("{}: {}", plan_.hosts[host].name, message.body);
      [[fallthrough]];
    case failed:
      fail(host, message.body);
      break;
    case died:
    case lost:
      state.is_lost = true;
      if (state.reached == result) break;
      result_.hosts[host].reset();
      fail(host, message.body);
      break;
    default:
      break;
  }
}

void Coordinator::broadcast(const Message& message) {
  for (const HostState& state : hosts_) state.connection->send(message);
}

std::string Coordinator::address_list() {
  std::string text;
  for (const HostState& state : hosts_) text += state.address;
  const std::vector<HostAddress> addresses = parse_host_addresses(text, hosts_.size());
  std::map<IpAddress, std::size_t> holders;
  for (std::size_t host = 0; host < addresses.size(); ++host)
    for (const HostAddress::Port& port : addresses[host].ports)
      if (const std::size_t first = holders.emplace(port.subnet.address, host).first->second; first != host)
        throw std::invalid_argument(fmt::format("{} and {} both have the address {}; give each its own \"address\"",
                                                plan_.hosts[first].name, plan_.hosts[host].name,
                                                port.subnet.address.to_string()));
  return text;
}

void Coordinator::show_progress() {
  hooks_.complete(result_);
  hooks_.watcher(result_);
  for (HostState& state : hosts_)
    if (!std::exchange(state.is_asked, true)) state.connection->send({Message::Kind::ask});
  next_question_ = steady_now() + time_between_questions(plan_);
}

void Coordinator::fail(std::uint32_t host, std::string_view cause) {
  if (result_.error.empty()) result_.error = fmt::format("{}: {}", plan_.hosts[host].name, cause);
}

}  // namespace uroce::testbed
