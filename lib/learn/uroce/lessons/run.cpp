#include "run.hpp"

#include <fmt/format.h>

#include <numeric>

#include <uroce/fabric/sizing.hpp>

#include "simulated_hosts.hpp"

namespace uroce::lessons {
namespace {

/// The simulator runs in short slices, so that the limits are checked even while no host is being polled.
constexpr Duration first_slice = std::chrono::microseconds(100);

/// Runs a lesson's steps in order, and collects the transcript.
class LessonRunner {
 public:
  LessonRunner(const Lesson& lesson, const RunLimits& limits) : lesson_(lesson), limits_(limits) {}

  Transcript run() {
    Transcript transcript;
    for (fabric::NodeId host = 0; host < simulator_.host_count(); ++host) {
      const std::string& name = transcript.host_names.emplace_back(lesson_.topology.names[host]);
      transcript.host_addresses +=
          fmt::format("{}{} is {}", host == 0 ? "" : ", ", name, simulator_.address(host).to_string());
    }
    std::vector<std::size_t> ends;
    for (const Step& step : lesson_.steps) {
      StepRecord& record = transcript.steps.emplace_back(StepRecord{.text = step.text, .is_set_up = step.is_set_up});
      try {
        record.start = next_sample_ = simulator_.now();
        sample_interval_ = step.sample_interval;
        samples_ = &record.samples;
        run_step(step, record.totals);
      } catch (const std::runtime_error& error) {
        transcript.error = error.what();
      }
      ends.push_back(recorder_.size());
      if (!transcript.error.empty()) break;
    }
    // Events are sorted into steps last, because a frame may be marked lost or discarded after its step has ended.
    for (std::size_t index = 0, record = 0; index < recorder_.size(); ++index) {
      while (index >= ends[record]) ++record;
      transcript.steps[record].events.push_back(std::move(recorder_.events()[index]));
    }
    for (StepRecord& record : transcript.steps) count_events(record);
    return transcript;
  }

 private:
  void run_step(const Step& step, Facts& totals) {
    const Time start = simulator_.now();
    const Counters counters_before = counters();
    const fabric::PortStatistics fabric_before = simulator_.network().totals();
    for (const Action& action : step.actions) {
      if (action.after != Duration{}) run_until([] { return false; }, start + action.after);
      try {
        hosts_.start(action);
      } catch (const std::invalid_argument& error) {
        throw std::runtime_error(fmt::format("{}: {}", action.origin, error.what()));
      }
    }
    const Time limit = std::max(start + step.limit, hosts_.waits_until());
    run_until([] { return false; }, hosts_.waits_until());
    if (!run_until([&] { return !hosts_.is_busy(); }, limit))
      recorder_.add_note(fmt::format("The step ends unfinished, at its limit of {}", time_span(step.limit).text));
    else
      drain(limit);
    totals["elapsed"] =
        time_span(recorder_.size() == 0 ? Duration{} : std::max(recorder_.events().back().time, start) - start);
    count_since(counters_before, fabric_before, totals);
    if (step.look) hosts_.record_region(*step.look, totals);
  }

  /// Runs until a whole round trip passes with no event, so that frames in flight arrive.
  void drain(Time limit) {
    const Duration round_trip = fabric::longest_round_trip(lesson_.topology);
    for (std::size_t seen = SIZE_MAX; seen != recorder_.size() && simulator_.now() < limit;) {
      seen = recorder_.size();
      run_until([] { return false; }, simulator_.now() + round_trip);
    }
  }

  bool run_until(const std::function<bool()>& done, Time end) {
    const auto checked = [&] {
      hosts_.record_late_completions();
      if (recorder_.size() > limits_.events || ++polls_ > limits_.polls)
        throw std::runtime_error(
            fmt::format("the run was stopped at a lesson's limit of {} events or {} polls; send less, or wait less",
                        limits_.events, limits_.polls));
      return done();
    };
    for (Duration slice = first_slice; simulator_.now() < end;) {
      const std::size_t seen = recorder_.size();
      if (simulator_.run_until(checked, std::min(slice, std::min(end, take_sample()) - simulator_.now()))) return true;
      slice = seen == recorder_.size() ? std::min<Duration>(2 * slice, std::chrono::milliseconds(10)) : first_slice;
    }
    return done();
  }

  /// Returns when the next is due.
  Time take_sample() {
    if (sample_interval_ == Duration{} || sample_count_ >= limits_.events) return never;
    if (simulator_.now() < next_sample_) return next_sample_;
    const std::size_t before = samples_->size();
    hosts_.sample(*samples_);
    sample_count_ += samples_->size() - before;
    return next_sample_ = simulator_.now() + sample_interval_;
  }

  Counters counters() {
    Counters sum;
    for (fabric::NodeId host = 0; host < simulator_.host_count(); ++host)
      sum += simulator_.host(host).device.counters();
    return sum;
  }

  void count_since(const Counters& counters_before, const fabric::PortStatistics& fabric_before, Facts& totals) {
    Counters hosts = counters();
    hosts -= counters_before;
    totals["discards"] = decimal(std::accumulate(hosts.drops.begin(), hosts.drops.end(), std::uint64_t{0}));
    totals["timeouts"] = decimal(hosts.local_ack_timeout_err + hosts.roce_adp_retrans);
    if (const std::uint64_t overflow = hosts.dropped(Drop::buffer_full); overflow != 0)
      recorder_.add_note(fmt::format("Stalled hosts had no room for {}", counted(overflow, "frame")));

    const fabric::PortStatistics after = simulator_.network().totals();
    totals["switch_drops"] = decimal(after.dropped() - fabric_before.dropped());
    totals["watchdogs"] = decimal(after.watchdog_events - fabric_before.watchdog_events);
    for (std::size_t cause = 0; cause < after.drops.size(); ++cause)
      if (const std::uint64_t count = after.drops.at(cause) - fabric_before.drops.at(cause); count != 0)
        recorder_.add_note(fmt::format("The fabric dropped {} in this step ({})", counted(count, "frame"),
                                       fabric::drop_cause_names.at(cause)));
    std::uint64_t peak = 0;
    for (fabric::PortId port = 0; port < lesson_.topology.port_count(); ++port)
      if (!lesson_.topology.is_host(lesson_.topology.node_at(port)))
        peak = std::max(peak, simulator_.network().take_recent_peak(port));
    totals["peak_queue"] = decimal(peak);
  }

  static void count_events(StepRecord& record) {
    std::map<std::string_view, std::uint64_t> counts;
    for (const Event& event : record.events) {
      const std::string_view kind = text_of(event.facts, "kind");
      const auto add = [&](std::string_view total, bool applies) { counts[total] += applies ? 1 : 0; };
      const bool succeeded = text_of(event.facts, "status") == "SUCCESS";
      add("frames", event.is_frame());
      add("packets", kind == "send" || kind == "write" || kind == "read_response");
      add("resends", number_of(event.facts, "resent") != 0);
      add("losses", number_of(event.facts, "lost") != 0);
      add("marks", number_of(event.facts, "marked") != 0);
      add("naks", kind == "nak");
      add("rnr_naks", kind == "rnr_nak");
      add("cnps", kind == "cnp");
      add("pauses", kind == "pause");
      add("successes", succeeded);
      add("failures", kind == "completion" && !succeeded);
      add("receives", succeeded && text_of(event.facts, "operation") == "receive");
      add("system_calls", kind == "system_call");
      add("interrupts", kind == "interrupt");
      counts["copied"] += number_of(event.facts, "copied");
      counts["wire_bytes"] += event.frame.size();
      if (const std::uint64_t took = number_of(event.facts, "elapsed");
          succeeded && (!record.totals.contains("fastest") || took < number_of(record.totals, "fastest")))
        record.totals["fastest"] = time_span(Duration(took));
    }
    for (const auto& [name, count] : counts) record.totals[name] = decimal(count);
    record.totals["kind"] = word("end");
  }

  const Lesson& lesson_;
  RunLimits limits_;
  Recorder recorder_;
  SimulatedHosts hosts_{lesson_, recorder_};
  fabric::Simulator& simulator_ = hosts_.simulator();
  std::size_t polls_ = 0;
  Duration sample_interval_{};
  Time next_sample_{};
  std::vector<Facts>* samples_ = nullptr;
  std::size_t sample_count_ = 0;
};

}  // namespace

Transcript run_lesson(const Lesson& lesson, const RunLimits& limits) { return LessonRunner(lesson, limits).run(); }

void write_capture(const Transcript& transcript, CaptureWriter& writer) {
  for (const StepRecord& record : transcript.steps)
    for (const Event& event : record.events)
      if (event.is_frame()) writer.write(event.frame, event.time);
}

}  // namespace uroce::lessons
