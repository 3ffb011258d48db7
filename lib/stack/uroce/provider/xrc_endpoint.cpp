// The connection manager joins the connecting end's initiator to the accepting end's target. The private data of each
// end opens with the numbers of its SRQ and of its other QP, and the two ends join those QPs themselves.
#include <stdexcept>

#include "native_parts.hpp"

namespace uroce::provider {
namespace {

class XrcEndpoint : public Endpoint {
 public:
  XrcEndpoint(QueuePair initiator, QueuePair target, SharedReceiveQueue srq)
      : srq_(std::move(srq)), initiator_(std::move(initiator)), target_(std::move(target)) {}

  void connect(const IpAddress& peer, std::uint16_t port, const ConnectOptions& options) override {
    connection_.emplace(initiator_, peer, port, with_prefix(options, target_));
    awaits_answer_ = true;
  }

  void accept(std::unique_ptr<Incoming> request, const ConnectOptions& options) override {
    connection_ =
        std::move(dynamic_cast<NativeIncoming&>(*request).request).accept(target_, with_prefix(options, initiator_));
    join_way_back(initiator_, target_.attributes());
  }

  void follow(const Endpoint& /*guide*/, std::uint32_t /*peer_qp*/) override {
    throw std::logic_error("an XRC endpoint connects or accepts");
  }

  /// The connecting end learns of the answer only here, and so finishes its set-up here.
  ConnectionState state() const override {
    const ConnectionState state = connection_ ? connection_->state() : ConnectionState::connecting;
    if (state == ConnectionState::established && std::exchange(awaits_answer_, false))
      join_way_back(target_, initiator_.attributes());
    return state;
  }

  std::string error() const override { return connection_ ? connection_->error() : ""; }
  /// That of the QP which receive completions name.
  std::uint32_t number() const override { return target_.number(); }
  std::uint32_t path_mtu() const override { return initiator_.attributes().path_mtu; }
  Bytes private_data() const override { return peer_data().subspan(xrc_prefix_bytes); }
  double congestion_rate() const override { return initiator_.congestion_rate(); }
  std::uint64_t arrived_bytes() const override { return initiator_.arrived_bytes() + target_.arrived_bytes(); }

  Counts counts() const override {
    Counts counts = counts_of(initiator_.counters());
    add_counts(counts, counts_of(target_.counters()));
    return counts;
  }

  void post(std::span<const SendRequest> requests) override {
    for (SendRequest request : requests) {
      request.remote_srq = peer_srq_;
      initiator_.post_send(request);
    }
  }

  void post(std::span<const ReceiveRequest> requests) override {
    for (const ReceiveRequest& request : requests) srq_.post(request);
  }

 private:
  ConnectOptions with_prefix(const ConnectOptions& options, const QueuePair& way_back) {
    options_ = options;
    std::vector<std::uint8_t> data(xrc_prefix_bytes + options.private_data.size());
    store_be32(data.data(), srq_.number());
    store_be32(&data[4], way_back.number());
    std::ranges::copy(options.private_data.bytes(), data.begin() + xrc_prefix_bytes);
    options_.private_data = Bytes(data);
    return options_;
  }

  Bytes peer_data() const {
    const Bytes data = connection_ ? connection_->private_data() : Bytes();
    if (data.size() < xrc_prefix_bytes) throw std::runtime_error("the XRC connection has not been made");
    return data;
  }

  /// `joined` describes the QP that the connection manager has set up.
  void join_way_back(QueuePair& qp, const QpAttributes& joined) const {
    const Bytes peer = peer_data();
    peer_srq_ = load_be32(peer.data());
    const Psn first = options_.first_psn.value_or(Psn{});
    qp.modify({.state = QpState::rtr,
               .path = joined.path,
               .path_mtu = joined.path_mtu,
               .dest_qp = load_be32(&peer[4]),
               .receive_psn = first,
               .max_dest_rd_atomic = options_.responder_resources,
               .min_rnr_timer = options_.min_rnr_timer,
               .congestion = options_.congestion});
    qp.modify({.state = QpState::rts,
               .send_psn = first,
               .timeout = options_.timeout,
               .retry_count = options_.retry_count,
               .rnr_retry = options_.rnr_retry,
               .max_rd_atomic = options_.initiator_depth,
               .adaptive_retransmit = options_.adaptive_retransmit});
  }

  SharedReceiveQueue srq_;
  QueuePair initiator_;
  mutable QueuePair target_;
  std::optional<Connection> connection_;
  ConnectOptions options_;
  mutable std::uint32_t peer_srq_ = 0;
  mutable bool awaits_answer_ = false;
};

}  // namespace

std::unique_ptr<Endpoint> make_xrc_endpoint(QueuePair initiator, QueuePair target, SharedReceiveQueue srq) {
  return std::make_unique<XrcEndpoint>(std::move(initiator), std::move(target), std::move(srq));
}

}  // namespace uroce::provider
