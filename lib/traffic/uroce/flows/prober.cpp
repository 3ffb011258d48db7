#include "prober.hpp"

#include <uroce/wire/packet.hpp>

namespace uroce::flows {
namespace {

constexpr std::array<std::uint32_t, 5> probe_sizes{256, 512, 1024, 2048, 4096};
/// So that a chance loss is not taken for a small MTU.
constexpr unsigned probe_rounds = 4;
constexpr std::uint32_t probe_count = probe_rounds * probe_sizes.size();
constexpr std::uint32_t probe_room = datagram_header_bytes + probe_sizes.back();
constexpr auto time_between_rounds = std::chrono::milliseconds(2);
/// Datagrams may take a slower path than the connection.
constexpr auto wait_for_late_datagrams = std::chrono::milliseconds(20);

/// What a request is for.
enum ProbeValue : std::uint8_t { probe_ready, probe_done, probe_datagram };

std::optional<std::uint8_t> traffic_class_in(const std::uint8_t* header) {
  // Over IPv4 the first half is not defined, so the second is tried first. There an IPv6 header has address bytes.
  const std::uint8_t* ipv4 = header + datagram_header_bytes / 2;
  std::uint32_t sum = 0;
  for (std::size_t offset = 0; offset < datagram_header_bytes / 2; offset += 2) sum += load_be16(ipv4 + offset);
  const bool is_ipv6 = header[0] >> 4 == 6;
  if (ipv4[0] == 0x45 && (!is_ipv6 || sum % 0xFFFF == 0)) return ipv4[1];
  return is_ipv6 ? std::optional<std::uint8_t>(load_be16(header) >> 4) : std::nullopt;
}

}  // namespace

Needs Prober::needs() {
  constexpr std::uint32_t depth = probe_count + 2;
  return {.capacity = {.send_depth = depth, .receive_depth = depth},
          .bytes = probe_room,
          .outgoing_bytes = probe_sizes.back()};
}

Prober::Prober(HostResources& shared, std::uint32_t flow, bool is_source)
    : FlowEndpoint(shared),
      control_(*add_end(flow, is_source, needs()).qps.front()),
      memory_(shared.allocate(probe_room)),
      datagrams_(shared.add_datagram_endpoint(needs().capacity)),
      probe_{.flow = flow, .is_reverse = is_source} {
  // No memory is opened to the peer, so the key's place carries the QP's number.
  control_.own_memory.rkey = datagrams_->number();
  control_.expect(probe_ready);
  control_.expect(probe_done);
  const ReceiveRequest request{.id = control_.receive_id(probe_datagram), .local = memory_.local(probe_room)};
  datagrams_->post(std::vector(probe_count, request));
}

Time Prober::advance(Time now) {
  if (!std::exchange(has_begun_, true)) {
    datagrams_->follow(*control_.endpoint, control_.peer_memory.rkey);
    probe_.path_mtu = control_.endpoint->path_mtu();
    control_.post({.id = control_.send_id(probe_ready),
                   .opcode = Opcode::send_with_immediate,
                   .immediate = resources.provider().chooses_ecn() ? 1U : 0U});
  }
  if (now >= next_round_) {
    send_round();
    next_round_ = ++rounds_sent_ < probe_rounds ? now + time_between_rounds : never;
    if (rounds_sent_ == probe_rounds) control_.post({.id = control_.send_id(probe_done)});
  }
  if (now < ends_at_) return std::min(next_round_, ends_at_);
  finished_ = is_acknowledged_;
  return next_round_;
}

void Prober::send_round() const {
  for (const std::uint32_t size : probe_sizes) {
    const SendRequest request{.id = control_.send_id(probe_datagram),
                              .local = resources.outgoing().local(size),
                              .target = datagrams_->target()};
    if (size <= probe_.path_mtu) datagrams_->post(std::span(&request, 1));
  }
}

void Prober::on_completion(FlowQp& /*qp*/, const Completion& completion, Time now) {
  const std::uint32_t value = FlowQp::value_in(completion);
  if (!FlowQp::is_receive(completion)) {
    is_acknowledged_ = is_acknowledged_ || value == probe_done;
  } else if (value == probe_ready) {
    probe_.sent_ecn_is_known = completion.immediate != 0;
    next_round_ = now;
  } else if (value == probe_done) {
    ends_at_ = now + wait_for_late_datagrams;
  } else {
    note_datagram(completion);
  }
}

void Prober::note_datagram(const Completion& completion) {
  probe_.largest = std::max(probe_.largest, completion.byte_length - datagram_header_bytes);
  const std::optional<std::uint8_t> seen = traffic_class_in(memory_.data);
  // CE on only some datagrams is congestion, so it does not replace a traffic class that was already seen.
  if (!seen || (probe_.has_class && (*seen & wire::ecn_mask) == wire::ecn_congested)) return;
  probe_.has_class = true;
  probe_.traffic_class = *seen;
}

void Prober::complete_report(HostResult& result, Time /*now*/) const {
  if (finished_) result.probes.push_back(probe_);
}

}  // namespace uroce::flows
