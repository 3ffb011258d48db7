#include "host_agent.hpp"

#include <uroce/results/run_result.hpp>

namespace uroce::testbed {
namespace {

using Kind = Message::Kind;
using Stage = flows::HostRun::Stage;

/// The number of the request for the final result.
constexpr std::uint64_t final_question = UINT64_MAX;

/// Polling the leader costs a system call, so it is frequent only while the host waits for the start.
Duration poll_interval(Stage stage) {
  if (stage == Stage::ready) return std::chrono::microseconds(20);
  return std::chrono::milliseconds(stage == Stage::running ? 10 : 1);
}

}  // namespace

Time HostAgent::LcoreRun::step(Time now) {
  try {
    if (now >= next_poll_) [[unlikely]] {
      next_poll_ = now + poll_interval(is_active_ ? run_->stage() : Stage::opening);
      if (lcore_ == 0) agent_.poll_leader(now);
      follow_order(now);
    }
    return is_active_ ? std::min(run_->step(now), next_poll_) : next_poll_;
  } catch (const std::runtime_error& error) {
    // Its QPs stay connected. Otherwise the peers' errors might reach the leader before this one, which is the cause.
    is_active_ = false;
    const std::scoped_lock lock(agent_.mutex_);
    agent_.failure_ = error.what();
    return now;
  }
}

void HostAgent::LcoreRun::follow_order(Time now) {
  const Kind order = agent_.order_;
  if (order == Kind::addresses && std::exchange(may_build_, false)) {
    run_ = std::make_unique<flows::HostRun>(provider_, agent_.plan_->plan(),
                                            agent_.plan_->host_for(agent_.setup_.host, lcore_));
    is_active_ = true;
  }
  if (is_active_ && order == Kind::connect && run_->stage() == Stage::listening) run_->connect();
  if (is_active_ && order == Kind::start && run_->stage() == Stage::ready) {
    run_->start(agent_.origin_);
    next_poll_ = now + poll_interval(Stage::running);
  }

  const std::uint64_t question = agent_.questions_;
  const bool is_asked = std::exchange(answered_, question) != question;
  std::optional<flows::HostResult> result = is_asked && run_ ? std::optional(run_->result()) : std::nullopt;
  if (question == final_question) is_active_ = false;

  const std::scoped_lock lock(agent_.mutex_);
  LcoreState& state = agent_.lcores_[lcore_];
  if (run_) state.stage = run_->stage();
  state.answered = question;
  if (is_asked) state.result = std::move(result);
}

HostAgent::HostAgent(const flows::Plan& plan, ControlConnection& leader, Setup setup)
    : whole_(plan),
      leader_(leader),
      setup_(std::move(setup)),
      machine_(results::describe_machine()),
      lcores_(setup_.address.lcores()) {
  leader_.send({Kind::opened, setup_.address.to_string()});
}

void HostAgent::poll_leader(Time now) {
  while (const std::optional<Message> order = leader_.receive()) take_order(*order, now);
  if (setup_.stop_requested() && !std::exchange(sent_interrupt_, true)) leader_.send({Kind::interrupted});

  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) leader_.send({Kind::failed, std::exchange(failure_, {})});
  send_stage();
  send_result();
}

void HostAgent::take_order(const Message& order, Time now) {
  if (order.kind == Kind::addresses)
    plan_ = std::make_unique<LcorePlan>(whole_, parse_host_addresses(order.body, whole_.hosts.size()));
  if (order.kind == Kind::start) {
    origin_ = now;
    cpu_at_start_ = results::process_cpu_seconds();
  }
  if (order.kind == Kind::stop) questions_ = final_question;
  if (order.kind != Kind::ask)
    order_ = order.kind == Kind::lost ? Kind::leave : order.kind;
  else if (questions_ != final_question)
    ++questions_;
}

void HostAgent::send_stage() {
  const Stage stage = std::ranges::min_element(lcores_, {}, &LcoreState::stage)->stage;
  if (std::exchange(sent_stage_, stage) == stage) return;
  if (stage == Stage::listening) leader_.send({Kind::listening});
  if (stage == Stage::ready) leader_.send({Kind::ready});
  if (stage == Stage::finished) leader_.send({Kind::finished});
}

void HostAgent::send_result() {
  const std::uint64_t question = questions_;
  if (sent_answers_ == question) return;
  if (!std::ranges::all_of(lcores_, [&](const LcoreState& state) { return state.answered == question; })) return;
  sent_answers_ = question;

  std::optional<flows::HostResult> sum;
  for (std::uint32_t lcore = 0; lcore < lcores_.size(); ++lcore)
    if (std::optional<flows::HostResult> share = std::exchange(lcores_[lcore].result, {}); share && sum)
      add_lcore(*sum, std::move(*share), plan_->plan().hosts[plan_->host_for(setup_.host, lcore)].port_offset == 0);
    else if (share)
      sum = std::move(share);

  Message answer{question == final_question ? Kind::result : Kind::snapshot};
  if (sum) {
    if (cpu_at_start_) sum->cpu_seconds = results::process_cpu_seconds() - *cpu_at_start_;
    sum->line_rate = setup_.line_rate;
    sum->machine = machine_;
    const std::vector<std::uint8_t> bytes = results::encode(*sum);
    answer.body.assign(bytes.begin(), bytes.end());
  }
  leader_.send(answer);
}

}  // namespace uroce::testbed
