#include "server.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include <uroce/base/text.hpp>

#include "end.hpp"

namespace uroce::bench {

class BenchServer::Session : Pinned {
 public:
  Session(BenchServer& server, std::unique_ptr<provider::Incoming> request, std::shared_ptr<void> lease, Time now)
      : server_(server),
        client_(request->peer()),
        leases_{std::move(lease)},
        control_(server.provider_),
        admitted_at_(now),
        deadline_(now + BenchPlan().setup_timeout()) {
    control_.endpoint().accept(std::move(request), {});
  }
  ~Session() { server_.bytes_in_use_ -= bytes_held_; }

  const IpAddress& client() const { return client_; }
  bool ended() const { return phase_ == Phase::ended; }
  /// A client sends its plan as soon as it is connected.
  bool is_stray(Time now) const { return !end_ && now - admitted_at_ >= std::chrono::seconds(1); }

  /// Without `checks_control`, a run that is under way only moves its messages.
  Time step(Time now, bool checks_control) {
    try {
      return phase_ == Phase::running && !checks_control ? end_->run.step(now) : run(now);
    } catch (const std::exception& failure) {
      // With several lcores, the client's disconnection can overtake its last ACK. Keep the QP that the ACK is for.
      if (phase_ == Phase::parting && result_.server && control_.deadline() == never) {
        phase_ = Phase::time_wait;
        deadline_ = now + std::chrono::milliseconds(100);
      } else if (phase_ >= Phase::parting) {
        phase_ = Phase::ended;
      } else {
        control_.send({.kind = BenchMessage::Kind::failure, .text = failure.what()});
        part({.client = client_, .error = failure.what()}, now);
      }
      return now;
    }
  }

 private:
  enum class Phase : std::uint8_t { planning, connecting, starting, running, finishing, parting, time_wait, ended };

  [[gnu::noinline]] Time run(Time now) {
    if (phase_ == Phase::time_wait && now < deadline_) return deadline_;
    while (const std::optional<BenchMessage> message = control_.poll(now))
      if (phase_ != Phase::parting) on_message(*message, now);
    if (now >= deadline_) throw std::runtime_error("the client is connected but does not go on");
    const Time due = end_ && phase_ < Phase::parting ? step_run(now) : never;
    return std::min({due, control_.deadline(), deadline_});
  }

  Time step_run(Time now) {
    using Stage = flows::HostRun::Stage;
    const Time due = end_->step(control_, now);
    if (phase_ == Phase::planning && end_->has_reached(Stage::listening)) {
      control_.send(end_->setup_message(BenchMessage::Kind::ready));
      end_->run.connect();
      phase_ = Phase::connecting;
    } else if (phase_ == Phase::starting && end_->has_reached(Stage::ready)) {
      end_->run.start(now);
      control_.send({.kind = BenchMessage::Kind::start});
      phase_ = Phase::running;
      deadline_ = never;
    } else if (phase_ == Phase::finishing && end_->has_reached(Stage::finished)) {
      control_.send({.kind = BenchMessage::Kind::finish, .tally = result_.server.emplace(end_->tally())});
      part({.client = client_, .result = result_}, now);
    } else {
      return due;
    }
    return now;
  }

  void on_message(const BenchMessage& message, Time now) {
    using Kind = BenchMessage::Kind;
    if (message.kind == Kind::plan && !end_) {
      prepare(message);
      deadline_ = now + result_.plan.setup_timeout();
    } else if (message.kind == Kind::start && phase_ == Phase::connecting) {
      phase_ = Phase::starting;
    } else if (message.kind == Kind::finish && phase_ == Phase::running) {
      end_->check_arrivals(message.tally, now);
      if (message.interrupted) end_->run.stop();
      result_.client = message.tally;
      result_.interrupted = message.interrupted;
      phase_ = Phase::finishing;
    } else if (phase_ < Phase::running || !end_->on_round_message(message, control_, now)) {
      throw std::runtime_error("the peer is not `uroce bench`: its messages are out of order");
    }
  }

  void prepare(const BenchMessage& setup) {
    setup.plan.validate();
    const std::uint64_t needed = setup.plan.memory_needed(Role::server);
    const std::uint64_t left = server_.options_.max_bytes - server_.bytes_in_use_;
    if (needed > left)
      throw std::runtime_error(fmt::format("the run needs {} MiB here, and {} MiB are left; lower -s, -q or -t",
                                           (needed >> 20) + 1, left >> 20));
    leases_.push_back(server_.options_.claim(client_, setup.plan.load().qps, needed));
    server_.bytes_in_use_ += bytes_held_ = needed;
    result_ = {.plan = setup.plan, .path_mtu = control_.endpoint().path_mtu()};
    end_ = std::make_unique<BenchEnd>(server_.provider_, result_.plan, Role::server, client_);
    end_->take_peer_setup(setup, control_);
  }

  /// The QPs stay until the client has heard the outcome: closing them first would give it a failure with no cause.
  void part(const ServedRun& run, Time now) {
    phase_ = Phase::parting;
    deadline_ = now + std::chrono::seconds(5);
    server_.options_.on_run_ended(run);
  }

  BenchServer& server_;
  IpAddress client_;
  std::vector<std::shared_ptr<void>> leases_;
  ControlQp control_;
  std::unique_ptr<BenchEnd> end_;
  Phase phase_ = Phase::planning;
  Time admitted_at_;
  Time deadline_;
  std::uint64_t bytes_held_ = 0;
  BenchResult result_;
};

BenchServer::BenchServer(provider::Provider& provider, BenchServerOptions options)
    : provider_(provider), options_(std::move(options)) {
  listen(options_.port);
}

BenchServer::~BenchServer() = default;

void BenchServer::listen(std::optional<std::uint16_t> port) {
  acceptor_.reset();
  if (port) acceptor_ = provider_.listen(*port, QpType::rc);
}

void BenchServer::dismiss(const std::function<bool(const IpAddress&)>& chosen) {
  std::erase_if(sessions_, [&](const auto& session) { return chosen(session->client()); });
}

void BenchServer::admit(std::unique_ptr<provider::Incoming> request, Time now) {
  const IpAddress client = request->peer();
  if (sessions_.size() >= options_.max_clients)
    std::erase_if(sessions_, [&](const auto& session) { return session->is_stray(now); });
  try {
    if (sessions_.size() >= options_.max_clients)
      throw std::runtime_error("the server has too many clients; try later");
    std::shared_ptr<void> lease = options_.claim(client, 1, ControlQp::memory_bytes);
    sessions_.push_back(std::make_unique<Session>(*this, std::exchange(request, nullptr), std::move(lease), now));
  } catch (const std::exception& failure) {
    if (request) request->refuse(failure.what());
    options_.on_run_ended({.client = client, .error = failure.what()});
  }
}

Time BenchServer::step(Time now) {
  const bool checks_control = control_checks_.allows(now) || sessions_.empty();
  if (acceptor_ && checks_control)
    while (std::unique_ptr<provider::Incoming> request = acceptor_->poll()) admit(std::move(request), now);
  Time due = checks_control ? never : control_checks_.due();
  bool has_ended = false;
  for (const auto& session : sessions_) {
    due = std::min(due, session->step(now, checks_control));
    has_ended |= session->ended();
  }
  if (has_ended) std::erase_if(sessions_, [](const auto& session) { return session->ended(); });
  return due;
}

}  // namespace uroce::bench
