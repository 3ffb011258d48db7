#include "worker.hpp"

#include <fmt/format.h>

#include <uroce/engine/engine.hpp>

#include "log.hpp"

namespace uroce::daemon {

Worker::Worker(Context context, WorkerLink& link, QpOwner owner)
    : context_(std::move(context)), link_(link), owner_(std::move(owner)) {}

Worker::~Worker() {
  link_.set_observer({});
  disk_.wait_until_idle();
}

nvme::ServerOptions Worker::storage_options() {
  return {
      .lcore = context_.lcore,
      .disk = &disk_,
      .claim = [this](const IpAddress& peer, std::uint64_t bytes) { return context_.quotas.claim(peer, {1, bytes}); },
      .on_refusal = [this](const IpAddress& peer, std::string_view why) { context_.refuse(peer, "nvme", "", why); },
      .on_traffic = [this](const IpAddress& peer, Traffic traffic) { context_.traffic.add(peer, "", traffic); }};
}

bench::BenchServerOptions Worker::bench_options() {
  const auto on_run_ended = [this](const bench::ServedRun& run) {
    ++bench_runs_;
    if (!run.result) {
      ++failed_bench_runs_;
      log::about_peer(fmt::format("the benchmark of {} failed: {}", run.client.to_string(), run.error));
      return;
    }
    // The ends count no bytes by operation, so a mix is divided by its shares.
    const std::uint64_t bytes = run.result->bytes();
    const double read_share = run.result->plan.load().shares[static_cast<std::size_t>(flows::Operation::read)];
    const auto read = std::min(bytes, static_cast<std::uint64_t>(static_cast<double>(bytes) * read_share));
    context_.traffic.add(run.client, "", {read, bytes - read});
    log::access({.peer = run.client, .service = "bench", .read = read, .written = bytes - read, .result = "ok"});
  };
  const auto claim = [this](const IpAddress& client, std::uint32_t qps, std::uint64_t bytes) {
    try {
      const std::optional<ListenerConfig>& bench = settings_->config.bench;
      if (!bench || !bench->allow.contains(client)) throw std::runtime_error("[bench] does not allow this address");
      return context_.quotas.claim(client, {qps, bytes});
    } catch (const std::runtime_error&) {
      ++context_.refused_requests;
      throw;
    }
  };
  return {.port = std::nullopt, .max_bytes = UINT64_MAX, .on_run_ended = on_run_ended, .claim = claim};
}

std::string Worker::apply(std::shared_ptr<const Settings> settings) {
  // The old settings must outlive this call, because their memory is still registered.
  const std::shared_ptr<const Settings> earlier = std::exchange(settings_, std::move(settings));
  const Config& config = settings_->config;
  std::vector<const QpConfig*> own;
  for (const QpConfig& qp : config.qps)
    if (owner_(qp) == context_.lcore) own.push_back(&qp);
  std::string failure = fixed_.apply(own, settings_->regions);
  // The bench listener closes first, in case the regions' listener takes over its port.
  if (!config.bench || config.bench->port != bench_.port()) bench_.listen(std::nullopt);
  regions_.apply(*settings_);
  storage_.apply(settings_->catalog);
  if (!config.bench) return failure;
  if (config.bench->port != bench_.port()) bench_.listen(config.bench->port);
  bench_.dismiss([&](const IpAddress& client) { return !config.bench->allow.contains(client); });
  return failure;
}

Time Worker::step(Time now) {
  if (now >= next_clock_reading_) [[unlikely]] {
    context_.epoch = std::chrono::system_clock::now().time_since_epoch() - now;
    if (const std::uint64_t resyncs = device().counters().psn_resyncs;
        std::exchange(logged_resyncs_, resyncs) != resyncs)
      log::about_peer("a fixed QP has adopted the PSN of a peer that was reset [psn_resyncs]");
    next_clock_reading_ = now + std::chrono::seconds(1);
  }
  if (now >= next_watch_ && !settings_->watches.empty()) watch_files(now);
  drops_.step(now);
  fixed_.step();
  Time due = regions_.step(now);
  while (const std::optional<Event> event = device().take_event()) regions_.close_if_failed(event->source);
  try {
    due = std::min(due, bench_.step(now));
  } catch (const std::runtime_error& failure) {
    log::error(fmt::format("benchmarks are not served: {}", failure.what()));
    bench_.listen(std::nullopt);
  }
  try {
    due = std::min(due, storage_.step(now));
  } catch (const std::runtime_error& failure) {
    log::error(fmt::format("NVMe hosts cannot connect: {}", failure.what()));
  }
  if (link_.is_blocked()) [[unlikely]]
    withdraw_broken_regions();
  // A task may leave work for the next step.
  if (context_.tasks.has_tasks()) due = now;
  context_.tasks.run_on(*this);
  return std::min(due, context_.publisher.step(context_.lcore, now));
}

/// Checks the regions' files after frames are received and before they are acknowledged. Under load it skips most
/// bursts, to keep the system call rare.
void Worker::watch_files(Time now) {
  const std::uint64_t frames = device().counters().rx_packets;
  if (std::exchange(watched_frames_, frames) == frames) return;
  next_watch_ = now + std::chrono::microseconds(100);
  settings_->watches[context_.lcore].poll();
}

void Worker::withdraw_broken_regions() {
  const unsigned breaks = MappedFile::breaks();
  apply(settings_);
  link_.resume_after(breaks);
  if (context_.lcore != 0) return;
  if (const std::string error = context_.publisher.ring_error(); !error.empty()) log::error(error);
  for (const auto& [name, region] : settings_->regions)
    if (region.broken()) log::error(fmt::format("region \"{}\" is withdrawn: {}", name, region.error()));
}

LcoreStatus Worker::status(bool in_detail) {
  fixed_.report_traffic();
  regions_.report_traffic();
  storage_.report_traffic();
  LcoreStatus status{.link_up = link_.up(),
                     .zero_copy = link_.zero_copy_list() != nullptr,
                     .counters = device().counters(),
                     .link = link_.losses(),
                     .services = {.published_events = context_.published_events,
                                  .refused_requests = context_.refused_requests,
                                  .qp_rearms = fixed_.rearms(),
                                  .bench_runs = bench_runs_,
                                  .failed_bench_runs = failed_bench_runs_},
                     .qp_count = device().qp_count(),
                     .key_count = device().key_count(),
                     .region_connections = regions_.connection_count(),
                     .bench_clients = bench_.client_count(),
                     .nvme_queues = storage_.queue_count()};
  if (!in_detail) return status;
  status.recent_drops = drops_.recent();
  const std::map<std::uint32_t, std::string> subsystems = storage_.subsystems_by_qp();
  device().engine().for_each_qp([&](const transport::Qp& qp) {
    QpStatus& added = status.qps.emplace_back(
        QpStatus{qp.number(), qp.type(), qp.attributes(), qp.expected_psn(), qp.next_send_psn(), "bench"});
    if (fixed_.has(qp.number())) added.service = "fixed";
    if (const std::string* region = regions_.region_of(qp.number())) {
      added.service = "region";
      added.region = *region;
    }
    if (const auto found = subsystems.find(qp.number()); found != subsystems.end()) {
      added.service = "nvme";
      added.subsystem = found->second;
    }
  });
  return status;
}

void Worker::add_capture(std::shared_ptr<LiveCapture> capture) {
  captures_.push_back(std::move(capture));
  link_.set_observer([this](Bytes frame, Direction, Time now) {
    for (const auto& running : captures_) running->add(context_.lcore, frame, context_.epoch + now);
  });
}

void Worker::remove_capture(const std::shared_ptr<LiveCapture>& capture) {
  std::erase(captures_, capture);
  if (captures_.empty()) link_.set_observer({});
}

}  // namespace uroce::daemon
