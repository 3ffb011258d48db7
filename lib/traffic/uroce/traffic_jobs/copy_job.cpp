#include "copy_job.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/flows/host_run.hpp>
#include <uroce/ports/native_port.hpp>
#include <uroce/views/progress_line.hpp>

namespace uroce::jobs {

CopyResult run_copy(const HostOptions& options, const flows::Plan& plan) {
  if (options.cpus.size() > 1) throw std::invalid_argument("--lcores: a copy runs on one lcore; give one CPU");
  Host host(options);
  provider::NativeProvider provider(host.device());
  flows::HostRun run(provider, plan, 0);
  const flows::Copy& copy = *plan.groups.front().copy;
  CopyResult result{.is_read = copy.opcode == Opcode::read, .is_acknowledged = plan.groups.front().load.is_reliable()};
  views::ProgressLine progress;
  Time start{};
  const auto describe = [&] {
    return fmt::format("{} of {} MiB, {:.2f} Gb/s", result.bytes >> 20, copy.length.value_or(0) >> 20,
                       result.gigabits_per_second());
  };
  const auto step = [&](Time now) {
    if (stop_requested != 0) throw std::runtime_error(fmt::format("interrupted after {} bytes", result.bytes));
    if (run.stage() < flows::HostRun::Stage::running) start = now;
    const Time due = run.step_alone(now);
    result.bytes = copy.completed_bytes;
    result.elapsed = now - start;
    return std::min(due, progress.update(now, describe));
  };
  ports::run_client(host, [&] { host.run(step, [&] { return run.stage() == flows::HostRun::Stage::finished; }); });
  if (!result.is_acknowledged) ports::wait_until_sent(host);
  host.end_capture();
  result.is_durable = copy.flush;
  result.retransmitted_packets = host.device().counters().retransmitted_packets;
  return result;
}

std::string CopyResult::report_line() const {
  const char* const verb = is_acknowledged ? "wrote" : "sent";
  const char* const doubt = is_acknowledged ? "" : "; their arrival is unconfirmed, because UC has no acknowledgements";
  return fmt::format("{} {} bytes in {:.3f} s ({:.2f} Gb/s){}", is_read ? "read" : verb, bytes, to_seconds(elapsed),
                     gigabits_per_second(), is_durable ? ", and they are on the peer's disk" : doubt);
}

Json CopyResult::report_json() const {
  return {{"ok", true},
          {"bytes", bytes},
          {"seconds", to_seconds(elapsed)},
          {"goodput_gbps", gigabits_per_second()},
          {"acknowledged", is_acknowledged},
          {"durable", is_durable},
          {"retransmitted_packets", retransmitted_packets}};
}

}  // namespace uroce::jobs
