#include "runtime.hpp"

#include <fmt/format.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>

#include <uroce/base/joined.hpp>
#include <uroce/mlx5/policy.hpp>

#include "eal_log.hpp"
#include "pci_lock.hpp"

namespace uroce::dpdk {
namespace {

constexpr int fraction_bits = 32;

struct ClockReading {
  std::uint64_t cycle = 0;
  std::chrono::steady_clock::time_point time{};
};

/// Both clocks at one instant: the tightest of several tries, since any one may be interrupted.
ClockReading read_clocks() {
  ClockReading best;
  std::uint64_t tightest = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 8; ++attempt) {
    const std::uint64_t before = rte_rdtsc_precise();
    const auto time = std::chrono::steady_clock::now();
    const std::uint64_t width = rte_rdtsc_precise() - before;
    if (width >= tightest) continue;
    tightest = width;
    best = {before + width / 2, time};
  }
  return best;
}

void pin_to(unsigned cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0)
    throw std::invalid_argument(fmt::format("cannot run on CPU {}; choose one that `taskset -cp $$` lists", cpu));
}

/// Changes the process for as long as EAL is starting, in ways that EAL has no option for.
class StartConditions : Pinned {
 public:
  StartConditions() {
    // EAL's interrupt thread inherits the mask, and so is neither killed by memif's SIGPIPE nor handed a Ctrl-C.
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : {SIGPIPE, SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &signals_);
    // Even with --no-shconf EAL makes a folder and leaves it there, but it does without one that it cannot make.
    if (const char* folder = std::getenv(folder_variable)) folder_ = folder;
    setenv(folder_variable, "/dev/null", 1);
  }
  ~StartConditions() {
    stdout = output_;
    folder_ ? setenv(folder_variable, folder_->c_str(), 1) : unsetenv(folder_variable);
    pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
  }

 private:
  static constexpr const char* folder_variable = "RUNTIME_DIRECTORY";

  sigset_t signals_{};
  std::optional<std::string> folder_;
  /// After a bad argument EAL prints its usage, which must not land among the results.
  FILE* output_ = std::exchange(stdout, stderr);
};

std::string address_of(const std::string& pci_device) { return pci_device.substr(0, pci_device.find(',')); }

bool has_option(const RuntimeSettings& settings, std::string_view option) {
  return std::ranges::any_of(settings.eal_arguments,
                             [&](const std::string& given) { return given.starts_with(option); });
}

/// Zero-copy send needs them. Left to itself, EAL takes physical ones on a host with no IOMMU, even for a ConnectX.
bool can_use_virtual_addresses(const RuntimeSettings& settings) {
  return std::ranges::all_of(settings.pci_devices, [](const std::string& device) {
    return mlx5::zero_copy_obstacle(mlx5::PciDevice::describe(address_of(device))).empty();
  });
}

void start_eal(const RuntimeSettings& settings) {
  // EAL may keep pointers into its arguments.
  static std::vector<std::string> arguments;
  std::string lcores = "--lcores=";
  for (std::size_t lcore = 0; lcore < settings.cpus.size(); ++lcore)
    lcores += fmt::format("{}{}@{}", lcore == 0 ? "" : ",", lcore, settings.cpus[lcore]);
  arguments = {"uroce", "--no-telemetry", lcores};
  if (settings.pci_devices.empty())
    arguments.insert(arguments.end(), {"--no-huge", "--no-pci", "--no-shconf"});
  else
    arguments.emplace_back("--in-memory");
  for (const std::string& device : settings.pci_devices) arguments.push_back("--allow=" + device);
  if (!has_option(settings, "--iova-mode") && can_use_virtual_addresses(settings))
    arguments.emplace_back("--iova-mode=va");
  const bool wants_log = has_option(settings, "--log-level");
  if (!wants_log) arguments.emplace_back("--log-level=error");
  arguments.insert(arguments.end(), settings.eal_arguments.begin(), settings.eal_arguments.end());
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });

  capture_log(wants_log);
  const StartConditions conditions;
  const int used = rte_eal_init(static_cast<int>(arguments.size()), pointers.data());
  if (used < 0 && rte_errno != EINVAL)
    throw std::runtime_error("DPDK did not start: " + explain_failure(rte_errno) +
                             (settings.pci_devices.empty() ? "" : "; see `uroce doctor`"));
  if (used < 0) throw std::invalid_argument("DPDK refused its arguments; check --eal: " + explain_failure(EINVAL));
  if (static_cast<std::size_t>(used) + 1 < arguments.size())
    throw std::invalid_argument("DPDK was given an argument that is not an option; check --eal");
}

}  // namespace

Runtime::Runtime(const RuntimeSettings& settings) : lcore_count_(settings.cpus.size()) {
  static std::atomic_flag started;
  if (started.test()) throw std::runtime_error("DPDK starts only once in a process; share one Runtime");
  // Starting EAL already probes the NICs.
  for (const std::string& device : settings.pci_devices) pci_locks_.push_back(lock_pci_device(address_of(device)));
  // EAL aborts on a CPU that it may not use, so each is tried here.
  for (const unsigned cpu : settings.cpus) pin_to(cpu);
  // Pinning first also keeps EAL's interrupt thread on this CPU, which is free whenever the gate lets that thread run.
  pin_to(settings.cpus.at(0));
  started.test_and_set();

  // EAL rounds the counter's rate to 10 MHz. Timing its start gives the rate to a few parts in a million.
  const ClockReading before = read_clocks();
  start_eal(settings);
  const ClockReading after = read_clocks();
  const auto elapsed = static_cast<__uint128_t>(Duration(after.time - before.time).count());
  nanoseconds_per_cycle_ = (elapsed << fraction_bits) / (after.cycle - before.cycle);
  first_cycle_ = before.cycle;
}

void Runtime::on_each_lcore(const std::function<void(std::size_t)>& work) const {
  // EAL orders the lcores' work before what follows too, but where ThreadSanitizer cannot see it.
  std::atomic<std::size_t> unfinished = lcore_count_;
  std::function<void(std::size_t)> task = [&](std::size_t lcore) {
    work(lcore);
    --unfinished;
  };
  const auto launch = [](void* argument) {
    (*static_cast<decltype(task)*>(argument))(rte_lcore_id());
    return 0;
  };
  for (unsigned lcore = 1; lcore < lcore_count_; ++lcore) rte_eal_remote_launch(launch, &task, lcore);
  task(0);
  // EAL's own wait spins, and the lcore that it waits for may need this CPU.
  for (unsigned lcore = 1; lcore < lcore_count_; ++lcore)
    while (unfinished != 0 || rte_eal_get_lcore_state(lcore) == RUNNING) sched_yield();
}

Time Runtime::now() const {
  const __uint128_t cycles = rte_rdtsc() - first_cycle_;
  return Time(static_cast<Time::rep>((cycles * nanoseconds_per_cycle_) >> fraction_bits));
}

}  // namespace uroce::dpdk
