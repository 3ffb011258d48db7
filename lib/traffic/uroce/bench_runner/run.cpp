#include "run.hpp"

#include <list>

#include <uroce/base/signals.hpp>

#include "client.hpp"
#include "shared_run.hpp"

namespace uroce::bench {
namespace {

/// The clients on one lcore: one for each of its paths, and those that it has taken over.
class LcoreClients : Pinned {
 public:
  LcoreClients(ports::Port& port, std::size_t lcore, ports::PathSet& paths, SharedRun& shared, const BenchRun& run)
      : port_(port), lcore_(lcore), paths_(paths), shared_(shared), run_(run) {}

  Time step(Time now) {
    if (shared_.has_work_for(lcore_)) [[unlikely]]
      take_work(now);
    Time due = never;
    for (auto active = clients_.begin(); active != clients_.end();)
      active = step(*active, now, due) ? std::next(active) : remove(active, now);
    return due;
  }

 private:
  struct Active {
    Active(SharedRun::Assignment given, provider::Provider& provider, const IpAddress& peer, std::uint16_t port)
        : assignment(std::move(given)), client(provider, assignment.plan, peer, port) {}

    SharedRun::Assignment assignment;
    BenchClient client;
    bool has_started = false;
    Time next_update = never;
  };

  [[gnu::noinline]] void take_work(Time now) {
    for (const SharedRun::Assignment& assignment : shared_.take_work_for(lcore_))
      if (paths_.is_lost(assignment.path))
        shared_.hand_over(assignment, std::nullopt, now);
      else
        clients_.emplace_back(assignment, port_.provider(), paths_.peer(assignment.path), run_.port);
  }

  /// False once the client is done, or its path is lost.
  bool step(Active& active, Time now, Time& due) {
    if (stop_requested != 0) active.client.interrupt();
    try {
      due = std::min(due, active.client.step(now));
    } catch (const flows::WrongData&) {
      throw;
    } catch (const ServerFailure&) {
      throw;
    } catch (const std::runtime_error& failure) {
      paths_.lose(active.assignment.path, failure.what());
    }
    if (active.has_started != active.client.has_started() || now >= active.next_update) [[unlikely]]
      update(active, now);
    due = std::min(due, active.next_update);
    return !active.client.done() && !paths_.is_lost(active.assignment.path);
  }

  [[gnu::noinline]] void update(Active& active, Time now) {
    if (run_.on_progress) active.next_update = now + run_.interval;
    if (std::exchange(active.has_started, true)) {
      shared_.show_progress(active.assignment, active.client.result(), now);
      return;
    }
    shared_.start(now);
    if (!counted_until_) counted_until_ = port_.provider().counters();
  }

  [[gnu::noinline]] std::list<Active>::iterator remove(std::list<Active>::iterator active, Time now) {
    if (std::optional<Counters> counters = port_.provider().counters(); counters && counted_until_) {
      const Counters until_now = *counters;
      shared_.add_counters(port_.local_port(), *counters -= *counted_until_);
      counted_until_ = until_now;
    }
    if (active->client.done())
      shared_.finish(active->assignment, active->client.result());
    else
      shared_.hand_over(active->assignment, active->has_started ? std::optional(active->client.result()) : std::nullopt,
                        now);
    return clients_.erase(active);
  }

  ports::Port& port_;
  std::size_t lcore_;
  ports::PathSet& paths_;
  SharedRun& shared_;
  const BenchRun& run_;
  std::list<Active> clients_;
  /// The device's counters at the first start, and then whenever a client has ended.
  std::optional<Counters> counted_until_;
};

}  // namespace

BenchResult run_bench(ports::Port& port, ports::PathSet& paths, const BenchPlan& plan, const BenchRun& run) {
  SharedRun shared(paths, plan, run, port.lcore_count());
  port.on_each_lcore([&](ports::Port& own, std::size_t lcore) {
    LcoreClients clients(own, lcore, paths, shared, run);
    own.run([&](Time now) { return clients.step(now); }, [&] { return shared.done(); });
  });
  return shared.result();
}

}  // namespace uroce::bench
