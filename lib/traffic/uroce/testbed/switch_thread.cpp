#include "switch_thread.hpp"

#include <uroce/host/idler.hpp>
#include <uroce/host/shm_port.hpp>

#include "heartbeat_connection.hpp"

namespace uroce::testbed {
namespace {

std::vector<std::unique_ptr<Link>> open_all(const std::vector<std::string>& names) {
  std::vector<std::unique_ptr<Link>> links;
  links.reserve(names.size());
  for (const std::string& name : names) links.push_back(host::open_shm(name, {}));
  return links;
}

}  // namespace

SwitchThread::SwitchThread(const scenario::Run& run, const std::vector<std::string>& links)
    : plan_(run.plan),
      switch_(run.topology, open_all(links), plan_.seed, fabric::LiveSwitch::CableChanges::when_started),
      captures_(switch_.network(), std::chrono::system_clock::now().time_since_epoch()),
      thread_([this](const std::stop_token& stop) { forward(stop); }) {}

void SwitchThread::start() {
  const std::unique_lock lock = lock_switch();
  origin_ = now_;
  switch_.network().start_cable_changes();
  meter_.emplace(switch_.network(), plan_);
}

void SwitchThread::report(results::RunResult& into) {
  const std::unique_lock lock = lock_switch();
  captures_.flush();
  if (!error_.empty()) into.error = "the switch has failed: " + error_;
  if (!meter_) return;
  sample();
  into.network = meter_->result();
}

void SwitchThread::sample() {
  if (!meter_ || sampled_at_ >= plan_.end) return;
  sampled_at_ = std::min(now_ - origin_, plan_.end);
  meter_->sample(sampled_at_);
}

std::unique_lock<std::mutex> SwitchThread::lock_switch() {
  is_wanted_ = true;
  std::unique_lock lock(mutex_);
  is_wanted_ = false;
  return lock;
}

void SwitchThread::forward(const std::stop_token& stop) {
  host::Idler idler;
  for (const Time first = steady_now(); !stop.stop_requested();) {
    while (is_wanted_) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    const Time now = now_ = steady_now() - first;
    Time due = never;
    try {
      due = switch_.poll(now);
    } catch (const std::exception& error) {
      error_ = error.what();
      return;
    }
    if (meter_ && now - origin_ >= meter_->next_sample()) sample();
    lock.unlock();
    idler.after_poll(now, due, switch_.activity());
  }
}

}  // namespace uroce::testbed
