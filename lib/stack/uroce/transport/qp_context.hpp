#pragma once

#include <bit>
#include <memory>
#include <utility>

#include <uroce/congestion/flight_budget.hpp>
#include <uroce/congestion/pacer.hpp>
#include <uroce/transport/cq.hpp>
#include <uroce/transport/environment.hpp>
#include <uroce/transport/qp_attributes.hpp>
#include <uroce/transport/receive_queue.hpp>
#include <uroce/wire/frame.hpp>
#include <uroce/wire/frame_builder.hpp>

namespace uroce::transport {

class XrcDomain;

struct QpSetup {
  std::uint32_t number = 0;
  QpType type = QpType::rc;
  /// An XRC target has none of its own, and takes on that of the SRQ that each request names.
  memory::DomainId domain{};
  std::shared_ptr<Cq> send_cq{};
  std::shared_ptr<Cq> receive_cq{};
  std::shared_ptr<ReceiveQueue> srq{};
  QpCapacity capacity{};
  /// For an XRC target, in place of CQs and an SRQ.
  std::shared_ptr<XrcDomain> xrc_domain{};
};

/// What the two directions of a QP share.
struct QpContext : QpSetup {
  QpContext(Environment& shared, QpSetup setup) : QpSetup(std::move(setup)), environment(shared) {}

  std::uint32_t mtu() const { return attributes.path_mtu; }
  /// An empty message takes one packet.
  std::uint32_t packets_for(std::uint32_t length) const {
    return length <= mtu() ? 1 : ((length - 1) >> std::countr_zero(mtu())) + 1;
  }
  /// The opcode for an operation in this QP's transport.
  std::uint8_t opcode(std::uint8_t operation) const { return wire::opcode_in(service_of(type), operation); }
  bool shares_receives() const { return srq || is_xrc(type); }
  memory::Accessor accessor() const { return {domain, number}; }

  void complete(Cq& cq, const auto& make_completion, bool solicited = false) {
    if (cq.emplace(make_completion, solicited) || attributes.state == QpState::error) return;
    if (!std::exchange(failed, true)) environment.raise(EventKind::qp_fatal, number);
  }

  /// Seals the frame that `builder.begin` started in the burst's next buffer, and charges it to the pacer.
  void send_paced(const wire::FrameBuilder& with, FrameBurst& burst, std::uint8_t* payload_end, Time now) {
    commit_paced(burst, with.seal(burst.next(), payload_end), now);
  }
  void commit_paced(FrameBurst& burst, std::uint32_t size, Time now) {
    burst.commit(size);
    pacer.on_sent(size, now);
  }

  /// Call it after `rate_control` has been told something.
  void follow_rate_control() {
    const double rate = rate_control ? rate_control->rate() : 0;
    if (std::exchange(congestion_rate, rate) != rate) set_pace();
  }
  void set_pace() {
    const auto [lower, higher] = std::minmax(congestion_rate, attributes.rate_limit);
    pacer.set_rate(lower > 0 ? lower : higher);
  }

  void count_retransmission() {
    ++environment.counters.retransmitted_packets;
    ++counters.retransmitted_packets;
  }

  Environment& environment;
  /// Set by whichever part meets a fatal error; the QP then moves to ERR before it does anything else.
  bool failed = false;
  QpAttributes attributes;
  wire::FrameBuilder builder;
  congestion::Pacer pacer;
  /// Bits per second that congestion control allows; 0 is no limit.
  double congestion_rate = 0;
  /// Null with no congestion control, and for UD: that takes packets from anyone, and so could not tell a stranger's
  /// CNP.
  std::unique_ptr<congestion::RateControl> rate_control;
  const congestion::Algorithm* algorithm = congestion::all_algorithms().data();
  QpCounters counters;
};

}  // namespace uroce::transport
