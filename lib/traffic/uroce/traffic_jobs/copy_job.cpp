#include "copy_job.hpp"

#include <fmt/format.h>

#include <list>

#include <uroce/base/entropy.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/bench_runner/report.hpp>
#include <uroce/flows/host_run.hpp>
#include <uroce/ports/native_port.hpp>
#include <uroce/views/progress_line.hpp>

namespace uroce::jobs {
namespace {

/// One QP's part in a copy.
struct CopyShare : Pinned {
  CopyShare(provider::Provider& provider, flows::Plan with, std::size_t on)
      : path(on), plan(std::move(with)), run(std::make_unique<flows::HostRun>(provider, plan, 0)) {}

  bool has_reached(flows::HostRun::Stage stage) const { return run && run->stage() >= stage; }

  std::size_t path;
  flows::Plan plan;
  /// Empty once it has been closed.
  std::unique_ptr<flows::HostRun> run;
};

class CopyRun : Pinned {
 public:
  CopyRun(ports::Port& port, const CopyJob& job, const ports::PathSet::OnNote& on_note)
      : job_(job), paths_(port.local_ports(), job.peers, on_note), copy_(job.request, paths_.shares().size()) {}

  void run_on(ports::Port& port, std::size_t lcore) {
    flows::Group flow = job_.flow;
    flow.copy = &copy_;
    std::list<CopyShare> shares;
    for (const auto [own, path] : paths_.shares())
      if (own == lcore)
        shares.emplace_back(port.provider(),
                            flows::single_flow_plan(flow, {}, paths_.peer(path), job_.port, system_entropy()()), path);
    views::ProgressLine progress;
    const auto step = [&](Time now) {
      if (stop_requested != 0)
        throw std::runtime_error(fmt::format("interrupted after {} bytes", copy_.progress().completed_bytes));
      Time due = lcore == 0 ? progress.update(now, [&] { return describe_progress(now); }) : never;
      for (CopyShare& share : shares)
        if (share.run) due = std::min(due, step_share(share, port.provider(), now));
      return due;
    };
    port.run(step, [&] { return ended_.load() != never; });
    for (CopyShare& share : shares)
      if (share.run) close(share);
  }

  /// It has no count of packets.
  CopyResult result() const {
    return {.is_read = job_.request.opcode == Opcode::read,
            .is_acknowledged = job_.flow.load.is_reliable(),
            .is_durable = copy_.request().flush,
            .bytes = copy_.progress().completed_bytes,
            .elapsed = ended_.load() - started_.load(),
            .paths = paths_.reports()};
  }

 private:
  Time step_share(CopyShare& share, const provider::Provider& provider, Time now) {
    using Stage = flows::HostRun::Stage;
    Time due = never;
    std::optional<std::string> failure;
    try {
      due = share.run->step_alone(now);
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    if (!failure && share.has_reached(Stage::running)) {
      if (started_.load(std::memory_order_relaxed) == never) started_ = now;
      if (share.has_reached(Stage::finished)) ended_ = now;
      // The last path waits for its link to come back, as long as its QP has retries.
      if (!provider.link_up() && paths_.has_several_left()) failure = "the link went down";
    }
    if (!failure && !paths_.is_lost(share.path)) return due;
    close(share);
    if (!copy_.can_go_on()) throw std::runtime_error(failure.value_or("its path failed"));
    if (started_.load() != never && copy_.progress().is_done)
      ended_ = now;
    else if (failure)
      paths_.lose(share.path, *failure);
    return now;
  }

  void close(CopyShare& share) {
    paths_.add_bytes(share.path, share.run->result().flows.front().bytes);
    share.run.reset();
  }

  std::string describe_progress(Time now) const {
    const flows::Copy::Progress progress = copy_.progress();
    const CopyResult so_far{.bytes = progress.completed_bytes, .elapsed = now - std::min(now, started_.load())};
    const std::string of_total = progress.total_bytes != 0 ? fmt::format(" of {}", progress.total_bytes >> 20) : "";
    return fmt::format("{}{} MiB, {:.2f} Gb/s", so_far.bytes >> 20, of_total, so_far.gigabits_per_second());
  }

  const CopyJob& job_;
  ports::PathSet paths_;
  flows::Copy copy_;
  std::atomic<Time> started_ = never;
  std::atomic<Time> ended_ = never;
};

}  // namespace

CopyResult run_copy(std::span<const HostOptions> ports, const CopyJob& job) {
  Host host(ports);
  ports::NativePort port(host);
  CopyRun run(port, job, ports.front().on_note);
  ports::run_client(host, job.flow.timeout,
                    [&] { port.on_each_lcore([&](ports::Port& own, std::size_t lcore) { run.run_on(own, lcore); }); });
  CopyResult result = run.result();
  if (!result.is_acknowledged) ports::wait_until_sent(host);
  host.end_capture();
  for (std::size_t lcore = 0; lcore < host.lcore_count(); ++lcore)
    result.retransmitted_packets += host.lcore(lcore).device().counters().retransmitted_packets;
  return result;
}

std::string CopyResult::report_text() const {
  const char* const verb = is_acknowledged ? "wrote" : "sent";
  const char* const doubt = is_acknowledged ? "" : "; their arrival is unconfirmed, because UC has no acknowledgements";
  return fmt::format("{} {} bytes in {:.3f} s ({:.2f} Gb/s){}\n{}", is_read ? "read" : verb, bytes, to_seconds(elapsed),
                     gigabits_per_second(), is_durable ? ", and they are on the peer's disk" : doubt,
                     bench::paths_text(paths));
}

Json CopyResult::report_json() const {
  return {{"ok", true},
          {"bytes", bytes},
          {"seconds", to_seconds(elapsed)},
          {"goodput_gbps", gigabits_per_second()},
          {"acknowledged", is_acknowledged},
          {"durable", is_durable},
          {"retransmitted_packets", retransmitted_packets},
          {"paths", bench::paths_json(paths)}};
}

}  // namespace uroce::jobs
