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

  void complete(Cq& cq, const Completion& completion, bool solicited = false) {
    if (cq.push(completion, solicited) || attributes.state == QpState::error) return;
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
  QpCounters counters;
};

}  // namespace uroce::transport
