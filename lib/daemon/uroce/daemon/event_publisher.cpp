#include "event_publisher.hpp"

#include <fmt/format.h>

#include "log.hpp"

namespace uroce::daemon {
namespace {

constexpr std::size_t lines_per_write = 4096;
/// More than an lcore can receive between two steps, and fewer than the smallest ring holds.
constexpr std::size_t events_per_step = Link::max_burst * 3 / 2;
constexpr std::chrono::milliseconds writer_pause{1};

}  // namespace

EventPublisher::EventPublisher(const EventsConfig& config, std::uint32_t lcores)
    : config_(config),
      lcores_(lcores),
      json_(config.json),
      record_(config.record),
      ring_lock_(config.ring, "the event ring", "give [events] another `ring`") {
  EventRing::check(config.ring);
  for (std::uint32_t i = 0; record_.is_wanted() && i < lcores; ++i) queues_.emplace_back(config.record_buffer);
  if (json_.is_wanted() || record_.is_wanted())
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void EventPublisher::open(FileChanges& changes) {
  for (AppendFile* file : {&json_, &record_}) {
    if (file->is_wanted()) changes.note(file->path());
    file->open();
  }
  // Last, because replacing a ring of another shape cannot be undone.
  changes.note(config_.ring);
  ring_ = std::make_unique<EventRing>(config_.ring, lcores_, config_.ring_entries);
  reader_ = std::make_unique<EventReader>(*ring_);
  is_open_ = true;
}

void EventPublisher::publish(std::uint32_t lcore, const ReceiveEvent& event, const Payload& payload) {
  if (queues_.empty()) {
    ring_->publish(lcore, event);
    return;
  }
  RecordQueue& queue = queues_[lcore];
  if (queue.full()) queue.publish_oldest(*ring_, lcore);
  queue.push(event, payload);
}

Time EventPublisher::publish_ready(std::uint32_t lcore, Time now) {
  RecordQueue& queue = queues_[lcore];
  for (std::size_t i = 0; i < events_per_step && queue.has_ready(); ++i) queue.publish_oldest(*ring_, lcore);
  if (queue.empty()) return never;
  return queue.has_ready() ? now : now + std::chrono::microseconds(250);
}

void EventPublisher::reopen() {
  if (!thread_.joinable()) return;
  const std::uint64_t asked = ++reopens_asked_;
  for (int waits = 0; waits < 1000 && reopens_done_ < asked; ++waits) std::this_thread::sleep_for(writer_pause);
}

std::string EventPublisher::ring_error() const {
  if (!ring_file().broken()) return {};
  return fmt::format("the event ring {} {}, so its readers get no more events; restart", config_.ring.native(),
                     ring_file().fault());
}

EventPublisher::Losses EventPublisher::losses() const {
  Losses losses{.json_overruns = json_overruns_, .write_errors = write_errors_};
  for (const RecordQueue& queue : queues_) losses.record_overruns += queue.overruns();
  return losses;
}

void EventPublisher::run(const std::stop_token& stop) {
  while (!is_open_ && !stop.stop_requested()) std::this_thread::sleep_for(writer_pause);
  if (!is_open_) return;
  while (!stop.stop_requested()) {
    const bool has_lost_file = json_.is_removed() || record_.is_removed();
    if (reopens_done_ != reopens_asked_ || (has_lost_file && std::chrono::steady_clock::now() >= next_attempt_))
      reopen_files(stop);
    const bool had_payloads = write_payloads();
    if (!write_lines() && !had_payloads) std::this_thread::sleep_for(writer_pause);
  }
  // The lcores have ended, so this thread publishes what they left.
  write_payloads();
  for (std::uint32_t lcore = 0; lcore < queues_.size(); ++lcore)
    while (queues_[lcore].has_ready()) {
      write_lines();
      publish_ready(lcore, {});
    }
  catch_up(stop);
  json_.sync();
  record_.sync();
}

bool EventPublisher::write_payloads() {
  bool had_any = false;
  for (RecordQueue& queue : queues_) had_any |= queue.write_to(record_, write_errors_);
  return had_any;
}

bool EventPublisher::write_lines() {
  if (!json_.is_wanted()) return false;
  std::string lines = unreported_ != 0 ? EventReader::overrun_line(unreported_) : "";
  const std::uint64_t earlier_overruns = reader_->overruns();
  const std::size_t count = reader_->append_json(lines, lines_per_write);
  const std::uint64_t overruns = reader_->overruns() - earlier_overruns;
  if (count + overruns == 0) return false;
  json_overruns_ += overruns;
  const AppendFile::Written written = json_.append({reinterpret_cast<const std::uint8_t*>(lines.data()), lines.size()});
  if (written.size == lines.size()) {
    unreported_ = 0;
    return true;
  }
  json_.cut_at(written.offset);
  ++write_errors_;
  json_overruns_ += count;
  unreported_ += count + overruns;
  return true;
}

void EventPublisher::catch_up(const std::stop_token& stop) {
  while (!std::ranges::all_of(queues_, &RecordQueue::is_settled) && !stop.stop_requested())
    if (!write_lines()) std::this_thread::sleep_for(writer_pause);
  // Bounded, because more events may keep coming.
  const std::uint64_t most_writes = std::uint64_t{lcores_} * config_.ring_entries / lines_per_write + 1;
  for (std::uint64_t writes = 0; writes < most_writes; ++writes)
    if (!write_lines()) break;
}

void EventPublisher::reopen_files(const std::stop_token& stop) {
  const std::uint64_t asked = reopens_asked_;
  const auto reopen_file = [&](AppendFile& file) {
    try {
      if (asked != reopens_done_ || file.is_removed()) file.open();
    } catch (const std::runtime_error& failure) {
      ++write_errors_;
      next_attempt_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
      log::about_peer(fmt::format("{}; mend that, and reload", failure.what()));
    }
  };
  if (json_.is_removed()) reopen_file(json_);
  // So that no line in the new JSON file names a payload in the old record file.
  if (record_.is_wanted()) catch_up(stop);
  reopen_file(json_);
  reopen_file(record_);
  reopens_done_ = asked;
}

}  // namespace uroce::daemon
