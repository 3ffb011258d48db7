#include "replay_source.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::stateless {
namespace {

bool is_request(const wire::Headers& headers) { return headers.info().operation < wire::Operation::cnp; }

}  // namespace

ReplaySource::ReplaySource(ReplayPlan plan, std::uint32_t link_mtu) : plan_(std::move(plan)), reader_(plan_.file) {
  if (!std::filesystem::is_regular_file(plan_.file))
    throw std::invalid_argument("a replay reads its capture more than once; save it to a file first");
  find_sender_and_mtu(link_mtu);
}

/// Also finds damage and frames that are too long, before anything is sent.
void ReplaySource::find_sender_and_mtu(std::uint32_t link_mtu) {
  std::map<IpAddress, std::size_t> longest;
  inspect::CaptureReader reader(plan_.file);
  while (const std::optional<inspect::CapturedFrame> frame = reader.next()) {
    const inspect::Dissection dissection(*frame);
    const wire::Packet& packet = dissection.packet();
    if (!dissection.is_roce() || dissection.cut() || dissection.fault() || packet.headers.dest_qp == wire::cm_qp)
      continue;
    if (!plan_.sender && is_request(packet.headers)) plan_.sender = packet.ip.source;
    if (!packet.headers.info().last) path_mtu_ = std::max<std::uint32_t>(path_mtu_, packet.payload.size());
    longest[packet.ip.source] = std::max(longest[packet.ip.source], packet.payload.size());
  }
  if (!reader.warning().empty())
    throw std::invalid_argument(reader.warning() + ", and `uroce craft --from FILE --capture NEW` saves that part");
  if (!plan_.sender || !longest.contains(*plan_.sender))
    throw std::invalid_argument(fmt::format("{} has no whole RoCE {}; `uroce decode` shows what it has",
                                            printable(plan_.file),
                                            plan_.sender ? "frame from " + plan_.sender->to_string() : "request"));
  if (const std::size_t needed = longest[*plan_.sender]; needed > wire::largest_path_mtu(link_mtu))
    throw std::invalid_argument(
        fmt::format("the capture has packets of {} bytes, and the link's MTU of {} carries {}; raise it", needed,
                    link_mtu, wire::largest_path_mtu(link_mtu)));
  if (path_mtu_ == 0) path_mtu_ = wire::max_path_mtu;
}

std::optional<FrameSource::Next> ReplaySource::peek() {
  while (!next_) {
    const std::optional<inspect::CapturedFrame> frame = reader_.next();
    if (!frame && !start_next_pass()) return std::nullopt;
    if (!frame || !take(*frame) || !current_) continue;
    if (captured_start_ == never) captured_start_ = frame->time;
    const double seconds = plan_.speed > 0 ? to_seconds(frame->time - captured_start_) / plan_.speed : 0;
    latest_ = std::max(latest_, pass_start_ + from_seconds(std::clamp(seconds, 0.0, 1e8)));
    const wire::Packet& packet = current_->packet();
    next_ = {latest_, static_cast<std::uint32_t>(packet.payload.size()), path_of(packet).priority()};
  }
  return next_;
}

bool ReplaySource::take(const inspect::CapturedFrame& frame) {
  const inspect::Dissection& dissection = current_.emplace(frame);
  const wire::Packet& packet = dissection.packet();
  std::uint64_t* omitted = nullptr;
  if (!dissection.is_roce())
    omitted = &omissions_.not_roce;
  else if (dissection.cut() || dissection.fault() || packet.payload.size() > wire::max_path_mtu)
    omitted = &omissions_.incomplete;
  else if (packet.ip.source != plan_.sender)
    omitted = &omissions_.other_senders;
  else if (packet.headers.dest_qp == wire::cm_qp)
    omitted = &omissions_.connection_messages;
  if (omitted != nullptr && pass_ == 0) ++*omitted;
  return omitted == nullptr;
}

bool ReplaySource::start_next_pass() {
  // A pass with no frame means that the file has changed.
  if (pass_ + 1 == plan_.passes || captured_start_ == never) return false;
  ++pass_;
  reader_ = inspect::CaptureReader(plan_.file);
  captured_start_ = never;
  pass_start_ = latest_;
  for (auto& [key, stream] : streams_) stream.used += stream.span;
  return true;
}

std::uint32_t ReplaySource::build(std::uint8_t* frame) {
  next_.reset();
  if (!current_) return 0;
  const wire::Packet& packet = current_->packet();
  const wire::Headers headers = rewritten(packet);
  return wire::FrameBuilder(path_of(packet), headers.source_qp, headers.dest_qp).build(frame, headers, packet.payload);
}

wire::Headers ReplaySource::rewritten(const wire::Packet& packet) {
  wire::Headers headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  const std::uint32_t new_qp = plan_.first_qp ? *plan_.first_qp + streams_.size() : headers.dest_qp;
  Stream& stream = streams_.try_emplace({packet.ip.destination, headers.dest_qp}, Stream{new_qp}).first->second;
  if (streams_.size() > ReplayPlan::max_qps)
    throw std::invalid_argument(fmt::format("the capture has more than {} QPs; filter it", ReplayPlan::max_qps));
  headers.dest_qp = stream.qp & wire::multicast_qp;
  if (!is_request(headers)) return headers;

  if (!stream.first) stream.first = headers.psn;
  const std::int32_t distance = headers.psn - *stream.first;
  const std::uint32_t responses =
      info.operation == wire::Operation::read ? (headers.length + path_mtu_ - 1) / path_mtu_ : 0;
  if (distance >= 0) stream.span = std::max(stream.span, distance + std::max(responses, 1U));
  headers.psn = plan_.first_psn.value_or(*stream.first) + stream.used + distance;
  if (info.deth != 0) {
    headers.source_qp = plan_.source_qp.value_or(headers.source_qp);
    headers.qkey = plan_.qkey.value_or(headers.qkey);
  }
  if (info.reth != 0 || info.atomic_eth != 0) {
    if (!captured_address_) captured_address_ = headers.address;
    headers.address += plan_.first_address.value_or(*captured_address_) - *captured_address_;
    headers.rkey = plan_.rkey.value_or(headers.rkey);
  }
  return headers;
}

Path ReplaySource::path_of(const wire::Packet& packet) const {
  Path path = path_;
  const bool is_v1 = packet.encapsulation == wire::Encapsulation::grh;
  path.version = is_v1 ? RoceVersion::v1 : RoceVersion::v2;
  path.traffic_class = packet.ip.traffic_class;
  if (plan_.dscp) path.traffic_class = (*plan_.dscp << 2) | (path.traffic_class & wire::ecn_mask);
  path.hop_limit = packet.ip.hop_limit;
  path.flow_label = is_v1 ? packet.ip.flow_label : wire::flow_label_for_port(packet.udp_source_port);
  return path;
}

}  // namespace uroce::stateless
