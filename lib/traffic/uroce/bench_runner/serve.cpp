#include "serve.hpp"

#include <fmt/format.h>

#include <mutex>

#include <uroce/base/signals.hpp>

namespace uroce::bench {
namespace {

/// What the lcores' servers share.
class Serving {
 public:
  explicit Serving(const ServeOptions& options) : options_(options) {}

  void run_on(ports::Port& port, std::size_t lcore) {
    std::vector<ServedRun> ended;
    BenchServer server(port.provider(), {.port = options_.port,
                                         .max_bytes = ports::memory_for_runs() / port.lcore_count(),
                                         .on_run_ended = [&](const ServedRun& run) { ended.push_back(run); }});
    std::optional<Time> end;  // known once it listens
    Time next_drop_note{};
    Time busy_until{};
    bool busy = false;
    const auto step = [&](Time now) {
      if (options_.step && lcore == 0) options_.step();
      if (!end && server.port() != 0) end = announce(port, server.port(), now);
      if (now >= next_drop_note) {
        for (const std::string& drop : port.take_drops()) note(drop);
        next_drop_note = now + std::chrono::seconds(1);
      }
      const Time due = server.step(now);
      // perftest's users give both ends the test's length, and a client with -a connects anew for each size.
      if (server.client_count() != 0) busy_until = now + std::chrono::seconds(1);
      if (std::exchange(busy, now < busy_until) != (now < busy_until)) busy_lcores_ += busy ? 1 : -1;
      if (now >= end.value_or(never) && busy_lcores_ == 0) stop_requested = 1;
      // Not from inside the server, which would take a closed output for the client's failure.
      for (; !ended.empty(); ended.erase(ended.begin())) add(ended.front());
      return due;
    };
    port.run(step, [&] { return stop_requested != 0 || (runs_ >= options_.most_runs && server.client_count() == 0); });

    const std::scoped_lock lock(mutex_);
    if (const std::optional<Counters> counters = port.provider().counters())
      counters_.add(port.local_port(), *counters);
    totals_.counters = counters_.total();
  }

  const ServerTotals& totals() const { return totals_; }

 private:
  /// Returns when this lcore's time is up.
  Time announce(const ports::Port& port, std::uint16_t number, Time now) {
    if (++listening_lcores_ == port.lcore_count())
      note(fmt::format("serving on {}, port {}", port.addresses(), number));
    return options_.duration > Duration{} ? now + options_.duration : never;
  }

  void note(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    options_.on_note(text);
  }

  void add(const ServedRun& run) {
    const std::scoped_lock lock(mutex_);
    totals_.runs = ++runs_;
    if (const std::string failure = run.result ? run.result->failure() : run.error; !run.result || !failure.empty()) {
      ++totals_.failed_runs;
      options_.on_note(fmt::format("{}: {}", run.client.to_string(), failure));
      return;
    }
    totals_.messages += run.result->messages();
    totals_.bytes += run.result->bytes();
    options_.on_result(run.client, *run.result);
  }

  const ServeOptions& options_;
  std::atomic<std::size_t> listening_lcores_ = 0;
  /// Those that have a client, or have just had one.
  std::atomic<int> busy_lcores_ = 0;
  std::atomic<std::uint64_t> runs_ = 0;
  std::mutex mutex_;
  ports::CounterSum counters_;
  ServerTotals totals_;
};

}  // namespace

ServerTotals serve(ports::Port& port, const ServeOptions& options) {
  Serving serving(options);
  port.on_each_lcore([&](ports::Port& own, std::size_t lcore) { serving.run_on(own, lcore); });
  return serving.totals();
}

}  // namespace uroce::bench
