#include "conductor.hpp"

#include <fmt/format.h>

#include <thread>

#include "watched_line.hpp"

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

Conductor::Conductor(const flows::Plan& plan, std::vector<Line*> lines, std::string medium, Hooks hooks)
    : plan_(plan), hooks_(std::move(hooks)), result_{.medium = std::move(medium)} {
  for (Line* line : lines) players_.push_back({line});
  result_.hosts.resize(lines.size());
}

results::RunResult Conductor::conduct() {
  play();
  hooks_.complete(result_);
  next_question_ = never;
  tell_all({Message::Kind::stop});
  const auto is_through = [](const Player& player) {
    return player.is_lost || player.reached == Message::Kind::result;
  };
  for (; !std::ranges::all_of(players_, is_through); std::this_thread::sleep_for(200us)) listen();
  tell_all({Message::Kind::leave});
  if (!refusal_.empty()) throw std::invalid_argument(refusal_);
  return result_;
}

bool Conductor::ended_well() const { return !result_.interrupted && std::ranges::none_of(players_, &Player::is_lost); }

void Conductor::play() {
  using enum Message::Kind;
  if (!await_all(opened, 1ms)) return;
  tell_all({Message::Kind::roster, this->roster()});
  if (!await_all(listening, 1ms)) return;
  tell_all({connect});
  if (!await_all(ready, 1ms)) return;
  hooks_.on_start();
  tell_all({start});
  if (hooks_.watcher) next_question_ = steady_now() + time_between_questions(plan_);
  await_all(finished, 10ms);
}

bool Conductor::await_all(Message::Kind step, Duration nap) {
  for (;; std::this_thread::sleep_for(nap)) {
    listen();
    if (result_.interrupted || !result_.error.empty()) return false;
    if (std::ranges::all_of(players_, [&](const Player& player) { return player.reached >= step; })) return true;
    if (steady_now() >= next_question_) show_progress();
  }
}

void Conductor::listen() {
  if (hooks_.stop_requested()) result_.interrupted = true;
  for (std::uint32_t host = 0; host < players_.size(); ++host)
    while (const std::optional<Message> message = players_[host].line->receive()) try {
        hear(host, *message);
      } catch (const std::runtime_error& error) {
        hear(host, {Message::Kind::lost, error.what()});
      }
}

void Conductor::hear(std::uint32_t host, const Message& message) {
  using enum Message::Kind;
  Player& player = players_[host];
  switch (message.kind) {
    case opened:
      player.seat = message.body;
      [[fallthrough]];
    case listening:
    case ready:
    case finished:
      player.reached = std::max(player.reached, message.kind);
      break;
    case snapshot:
      result_.hosts[host] = result_in(message, plan_);
      player.is_asked = false;
      break;
    case result:
      result_.hosts[host] = result_in(message, plan_);
      player.reached = result;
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
      player.is_lost = true;
      if (player.reached == result) break;
      result_.hosts[host].reset();
      fail(host, message.body);
      break;
    default:
      break;
  }
}

void Conductor::tell_all(const Message& message) {
  for (const Player& player : players_) player.line->send(message);
}

std::string Conductor::roster() {
  std::string text;
  for (const Player& player : players_) text += player.seat;
  const std::vector<Seat> seats = parse_roster(text, players_.size());
  for (std::size_t host = 0; host < seats.size(); ++host)
    if (const std::size_t first = std::ranges::find(seats, seats[host].address, &Seat::address) - seats.begin();
        first != host)
      throw std::invalid_argument(fmt::format("{} and {} both have the address {}; give each its own \"address\"",
                                              plan_.hosts[first].name, plan_.hosts[host].name,
                                              seats[host].address.to_string()));
  return text;
}

void Conductor::show_progress() {
  hooks_.complete(result_);
  hooks_.watcher(result_);
  for (Player& player : players_)
    if (!std::exchange(player.is_asked, true)) player.line->send({Message::Kind::ask});
  next_question_ = steady_now() + time_between_questions(plan_);
}

void Conductor::fail(std::uint32_t host, std::string_view cause) {
  if (result_.error.empty()) result_.error = fmt::format("{}: {}", plan_.hosts[host].name, cause);
}

}  // namespace uroce::testbed
