#include "host_agent.hpp"

#include <uroce/results/run_result.hpp>

namespace uroce::testbed {
namespace {

using Kind = Message::Kind;
using Stage = flows::HostRun::Stage;

/// The question whose answer is the last.
constexpr std::uint64_t final_question = UINT64_MAX;

/// A look at the line is a system call. Only the start must be seen at once.
Duration time_between_looks(Stage stage) {
  if (stage == Stage::ready) return std::chrono::microseconds(20);
  return std::chrono::milliseconds(stage == Stage::running ? 10 : 1);
}

}  // namespace

Time HostAgent::Share::step(Time now) {
  try {
    if (now >= next_look_) [[unlikely]] {
      next_look_ = now + time_between_looks(is_going_ ? run_->stage() : Stage::opening);
      if (lcore_ == 0) agent_.mind_line(now);
      obey(now);
    }
    return is_going_ ? std::min(run_->step(now), next_look_) : next_look_;
  } catch (const std::runtime_error& error) {
    // Its connections stay, or its peers' complaints might reach the leader before the cause.
    is_going_ = false;
    const std::scoped_lock lock(agent_.mutex_);
    agent_.failure_ = error.what();
    return now;
  }
}

void HostAgent::Share::obey(Time now) {
  const Kind order = agent_.order_;
  if (order == Kind::roster && std::exchange(may_build_, false)) {
    run_ = std::make_unique<flows::HostRun>(provider_, agent_.plan_->plan(),
                                            agent_.plan_->host_for(agent_.setup_.host, lcore_));
    is_going_ = true;
  }
  if (is_going_ && order == Kind::connect && run_->stage() == Stage::listening) run_->connect();
  if (is_going_ && order == Kind::start && run_->stage() == Stage::ready) {
    run_->start(agent_.origin_);
    next_look_ = now + time_between_looks(Stage::running);
  }

  const std::uint64_t question = agent_.questions_;
  const bool is_asked = std::exchange(answered_, question) != question;
  std::optional<flows::HostResult> result = is_asked && run_ ? std::optional(run_->result()) : std::nullopt;
  if (question == final_question) is_going_ = false;

  const std::scoped_lock lock(agent_.mutex_);
  Desk& desk = agent_.desks_[lcore_];
  if (run_) desk.stage = run_->stage();
  desk.answered = question;
  if (is_asked) desk.result = std::move(result);
}

HostAgent::HostAgent(const flows::Plan& plan, Line& leader, Setup setup)
    : whole_(plan),
      leader_(leader),
      setup_(std::move(setup)),
      machine_(results::describe_machine()),
      desks_(setup_.seat.lcores) {
  leader_.send({Kind::opened, setup_.seat.to_string()});
}

void HostAgent::mind_line(Time now) {
  while (const std::optional<Message> order = leader_.receive()) take_order(*order, now);
  if (setup_.stop_requested() && !std::exchange(told_of_stop_, true)) leader_.send({Kind::interrupted});

  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) leader_.send({Kind::failed, std::exchange(failure_, {})});
  tell_stage();
  tell_result();
}

void HostAgent::take_order(const Message& order, Time now) {
  if (order.kind == Kind::roster)
    plan_ = std::make_unique<LcorePlan>(whole_, parse_roster(order.body, whole_.hosts.size()));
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

void HostAgent::tell_stage() {
  const Stage stage = std::ranges::min_element(desks_, {}, &Desk::stage)->stage;
  if (std::exchange(told_stage_, stage) == stage) return;
  if (stage == Stage::listening) leader_.send({Kind::listening});
  if (stage == Stage::ready) leader_.send({Kind::ready});
  if (stage == Stage::finished) leader_.send({Kind::finished});
}

void HostAgent::tell_result() {
  const std::uint64_t question = questions_;
  if (told_answers_ == question) return;
  if (!std::ranges::all_of(desks_, [&](const Desk& desk) { return desk.answered == question; })) return;
  told_answers_ = question;

  std::optional<flows::HostResult> sum;
  for (Desk& desk : desks_)
    if (std::optional<flows::HostResult> share = std::exchange(desk.result, {}); share && sum)
      add_lcore(*sum, std::move(*share));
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
