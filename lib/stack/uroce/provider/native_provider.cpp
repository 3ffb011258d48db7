#include "native_provider.hpp"

#include <stdexcept>

#include <uroce/engine/engine.hpp>

#include "native_parts.hpp"

namespace uroce::provider {
namespace {

class NativeAcceptor : public Acceptor {
 public:
  NativeAcceptor(Device& device, std::uint16_t port, PortSpace space)
      : listener_(device, port, {.space = space, .shared = port != 0}) {}

  std::uint16_t port() const override {
    return listener_.state() == ConnectionState::established ? listener_.port() : 0;
  }

  std::unique_ptr<Incoming> poll() override {
    if (listener_.state() == ConnectionState::closed) throw std::runtime_error(listener_.error());
    std::optional<ConnectionRequest> request = listener_.poll();
    return request ? std::make_unique<NativeIncoming>(std::move(*request)) : nullptr;
  }

 private:
  Listener listener_;
};

class NativeEndpoint : public Endpoint {
 public:
  NativeEndpoint(QueuePair qp, SharedReceiveQueue* srq) : qp_(std::move(qp)), srq_(srq) {}

  void connect(const IpAddress& peer, std::uint16_t port, const ConnectOptions& options) override {
    connection_.emplace(qp_, peer, port, options);
  }

  void accept(std::unique_ptr<Incoming> request, const ConnectOptions& options) override {
    connection_ = std::move(dynamic_cast<NativeIncoming&>(*request).request).accept(qp_, options);
  }

  void follow(const Endpoint& guide, std::uint32_t peer_qp) override {
    const QpAttributes& guiding = dynamic_cast<const NativeEndpoint&>(guide).qp_.attributes();
    Path path = guiding.path;
    path.flow_label = wire::flow_label_for(qp_.number(), peer_qp);
    if (qp_.type() == QpType::ud) {
      target_ = {&address_.emplace(path), peer_qp, wire::rdma_cm_qkey};
      return;
    }
    qp_.modify(
        {.state = QpState::rtr, .path = path, .path_mtu = guiding.path_mtu, .dest_qp = peer_qp, .receive_psn = Psn{}});
    qp_.modify({.state = QpState::rts, .send_psn = Psn{}});
  }

  ConnectionState state() const override {
    if (connection_) return connection_->state();
    const bool follows = qp_.type() == QpType::ud ? address_.has_value() : qp_.state() != QpState::init;
    return follows ? ConnectionState::established : ConnectionState::connecting;
  }

  std::string error() const override { return connection_ ? connection_->error() : ""; }
  std::uint32_t number() const override { return qp_.number(); }
  std::uint32_t path_mtu() const override { return qp_.attributes().path_mtu; }
  Recovery recovery() const override { return qp_.attributes().recovery; }
  Bytes private_data() const override { return connection_ ? connection_->private_data() : Bytes(); }
  double congestion_rate() const override { return qp_.congestion_rate(); }
  std::uint64_t arrived_bytes() const override { return qp_.arrived_bytes(); }
  std::optional<std::uint64_t> arrived_uc_messages() const override { return qp_.arrived_uc_messages(); }

  Counts counts() const override { return counts_of(qp_.counters()); }

  void limit_packet_rate(double per_second) override {
    // A QP's limit counts whole frames.
    const QpAttributes& attributes = qp_.attributes();
    const wire::FrameBuilder builder(attributes.path, qp_.number(), attributes.dest_qp);
    std::array<std::uint8_t, max_frame_bytes> frame{};
    const std::uint32_t frame_bytes =
        builder.seal(frame.data(), builder.begin(frame.data(), {}, attributes.path_mtu) + attributes.path_mtu);
    qp_.modify({.state = QpState::rts, .rate_limit = per_second * 8 * frame_bytes});
  }

  void set_timeout(std::uint8_t code) override {
    qp_.modify({.state = QpState::sqd});
    qp_.modify({.state = QpState::sqd, .timeout = code});
    qp_.modify({.state = QpState::rts});
  }

  const FaultOutcome& aim(Direction requests, const AimedFault& fault) override { return qp_.aim(requests, fault); }
  DatagramTarget target() const override {
    return connection_ && qp_.type() == QpType::ud ? connection_->target() : target_;
  }

  void post(std::span<const SendRequest> requests) override { qp_.post_sends(requests); }

  void post(std::span<const ReceiveRequest> requests) override {
    if (srq_ == nullptr)
      qp_.post_receives(requests);
    else
      for (const ReceiveRequest& request : requests) srq_->post(request);
  }

 private:
  QueuePair qp_;
  SharedReceiveQueue* srq_;
  std::optional<Connection> connection_;
  std::optional<AddressHandle> address_;
  DatagramTarget target_;
};

class NativeDomain : public Domain {
 public:
  NativeDomain(Device& device, std::uint32_t cq_depth, std::uint32_t srq_depth)
      : domain_(device), xrc_domain_(device), cq_(device, cq_depth), srq_depth_(srq_depth) {}

  Registration add_region(MutableBytes bytes, Access access) override {
    const MemoryRegion& region = regions_.emplace_back(domain_, bytes, access);
    return {region.lkey(), region.rkey()};
  }

  std::unique_ptr<Endpoint> add_endpoint(QpType type, const QpCapacity& capacity,
                                         std::optional<std::uint32_t> number) override {
    if (is_xrc(type)) return add_xrc_endpoint(capacity);
    if (srq_depth_ != 0 && !srq_) srq_ = std::make_unique<SharedReceiveQueue>(domain_, srq_depth_);
    QueuePair qp(domain_, cq_, {.type = type, .capacity = capacity, .srq = srq_.get(), .number = number});
    return std::make_unique<NativeEndpoint>(std::move(qp), srq_.get());
  }

  std::size_t poll(std::span<Completion> into) override { return cq_.poll(into); }

 private:
  /// Unless the receives are shared, each endpoint has an SRQ to itself.
  std::unique_ptr<Endpoint> add_xrc_endpoint(const QpCapacity& capacity) {
    if (srq_depth_ == 0 || !xrc_srq_)
      xrc_srq_ = std::make_unique<SharedReceiveQueue>(domain_, XrcSrqOptions{xrc_domain_, cq_},
                                                      srq_depth_ != 0 ? srq_depth_ : capacity.receive_depth);
    return make_xrc_endpoint(QueuePair(domain_, cq_, {.type = QpType::xrc_initiator, .capacity = capacity}),
                             QueuePair(xrc_domain_), *xrc_srq_);
  }

  ProtectionDomain domain_;
  XrcDomain xrc_domain_;
  CompletionQueue cq_;
  std::uint32_t srq_depth_;
  std::unique_ptr<SharedReceiveQueue> srq_;
  std::unique_ptr<SharedReceiveQueue> xrc_srq_;
  std::vector<MemoryRegion> regions_;
};

}  // namespace

Bytes NativeIncoming::private_data() const {
  return request.private_data().subspan(is_xrc(request.type()) ? xrc_prefix_bytes : 0);
}

Counts counts_of(const QpCounters& counters) {
  return {{"retransmitted_packets", counters.retransmitted_packets},
          {"naks", counters.naks},
          {"timeouts", counters.timeouts},
          {"rnr_naks", counters.rnr_naks},
          {"rnr_wait_ns", counters.rnr_wait_ns},
          {"ce_marked", counters.ce_marked},
          {"cnps_sent", counters.cnps_sent},
          {"cnps_received", counters.cnps_received}};
}

std::unique_ptr<Domain> NativeProvider::add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) {
  return std::make_unique<NativeDomain>(device_, cq_depth, srq_depth);
}

bool NativeProvider::link_up() const { return device_.engine().link(0).up(); }
void NativeProvider::stall_receiving(Time until) { device_.engine().stall_receiving(until); }
void NativeProvider::send_pause(unsigned priority, Duration length) { device_.engine().send_pause(priority, length); }

Counts NativeProvider::counts() const {
  Counts counts;
  device_.counters().for_each(
      [&](std::string_view name, std::string_view, std::uint64_t value) { counts.emplace(name, value); });
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    if (const std::uint64_t dropped = device_.counters().drops[reason]; dropped != 0)
      counts["dropped_" + std::string(name_of(static_cast<Drop>(reason)))] = dropped;
  return counts;
}

std::unique_ptr<Acceptor> NativeProvider::listen(std::uint16_t port, QpType type) {
  return std::make_unique<NativeAcceptor>(device_, port, is_xrc(type) ? PortSpace::ib : PortSpace::tcp);
}

}  // namespace uroce::provider
