#include "stateless_job.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/bench_runner/report.hpp>

namespace uroce::jobs {

StatelessJob::StatelessJob(const HostOptions& options, const IpAddress& peer, std::optional<MacAddress> next_hop)
    : peer_(peer), next_hop_(next_hop), host_(options) {}

void StatelessJob::emit(stateless::MessagePlan plan, const stateless::Schedule& schedule) {
  wire::check_path_mtu(plan.path_mtu, host_.link().mtu());
  const Path wanted = std::exchange(plan.path, find_path());
  plan.path.traffic_class = wanted.traffic_class;
  plan.path.version = wanted.version;
  stateless::MessageSource source(plan);
  send(source, schedule);
}

void StatelessJob::replay(const stateless::ReplayPlan& plan, const stateless::Schedule& schedule) {
  stateless::ReplaySource source(plan, host_.link().mtu());
  source.send_on(find_path());
  send(source, schedule);
  left_out_ = source.omissions();
}

Path StatelessJob::find_path() {
  Device& device = host_.device();
  if (!device.wait_until([&] { return host_.link().up() || stop_requested != 0; }, std::chrono::seconds(4)))
    throw std::runtime_error("the link is down; check that something is at its other end");
  if (next_hop_) return device.path_to(peer_, *next_hop_);
  const PathLookup lookup(device, peer_);
  device.wait_until([&] { return lookup.state() != ConnectionState::connecting; });
  if (lookup.state() != ConnectionState::established)
    throw std::runtime_error(lookup.error() + "; or give the next hop's address with --peer-mac");
  return lookup.path();
}

void StatelessJob::send(stateless::FrameSource& source, const stateless::Schedule& schedule) {
  stateless::Emitter emitter(host_.device().engine(), source, schedule);
  host_.run([&](Time now) { return emitter.step(now); }, [&] { return emitter.finished() || stop_requested != 0; });
  // The link may still hold the last burst, and the answers to it belong in the capture.
  host_.device().wait_until([] { return false; }, std::chrono::milliseconds(20));
  host_.end_capture();
  sent_ = emitter.emitted();
}

double StatelessJob::per_second(std::uint64_t count) const {
  return sent_.elapsed > Duration{} ? static_cast<double>(count) / to_seconds(sent_.elapsed) : 0;
}

std::string StatelessJob::report_line() {
  return fmt::format("sent {} frames in {:.3f} s: {:.4g} Gb/s of payload, {:.0f} frames/s; received {}", sent_.frames,
                     to_seconds(sent_.elapsed), per_second(sent_.payload_bytes) * 8e-9, per_second(sent_.frames),
                     host_.device().counters().rx_packets);
}

Json StatelessJob::report_json() {
  Json json{{"ok", true},
            {"frames", sent_.frames},
            {"frame_bytes", sent_.frame_bytes},
            {"seconds", to_seconds(sent_.elapsed)},
            {"goodput_gbps", per_second(sent_.payload_bytes) * 8e-9},
            {"frames_per_second", per_second(sent_.frames)},
            {"interrupted", stop_requested != 0}};
  if (left_out_)
    json["left_out"] = {{"not_roce", left_out_->not_roce},
                        {"other_senders", left_out_->other_senders},
                        {"connection_messages", left_out_->connection_messages},
                        {"incomplete", left_out_->incomplete}};
  json.update(bench::counters_json(host_.device().counters()));
  json["link"] = bench::losses_json(host_.link().losses());
  return json;
}

std::vector<std::string> StatelessJob::warnings() {
  std::vector<std::string> warnings;
  if (left_out_ && left_out_->incomplete != 0)
    warnings.push_back(fmt::format("left out {} frames that are malformed, or were cut short by a snap length",
                                   left_out_->incomplete));
  if (const std::uint64_t discarded = host_.link().losses().tx_discarded; discarded != 0)
    warnings.push_back(fmt::format("the link discarded {} frames", discarded));
  return warnings;
}

}  // namespace uroce::jobs
