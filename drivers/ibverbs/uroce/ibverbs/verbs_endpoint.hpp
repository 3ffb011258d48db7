#pragma once

#include <uroce/ibverbs/adapter.hpp>
#include <uroce/ibverbs/cm_channel.hpp>
#include <uroce/ibverbs/work_lists.hpp>

namespace uroce::ibverbs {

/// What a provider's objects share.
struct Shared {
  Adapter adapter;
  CmChannel channel{};
  WorkLists lists{};
  /// Grows with each burst posted, completion and event.
  std::uint64_t activity = 0;
};

/// It moves its QP through the states itself, since one that librdmacm made could take no receive before connecting.
class VerbsEndpoint final : public provider::Endpoint, CmHandler {
 public:
  VerbsEndpoint(Shared& shared, Owned<ibv_qp> qp);

  void connect(const IpAddress& peer, std::uint16_t port, const ConnectOptions& options) override;
  void accept(std::unique_ptr<provider::Incoming> request, const ConnectOptions& options) override;
  void follow(const Endpoint& guide, std::uint32_t peer_qp) override;

  ConnectionState state() const override { return state_; }
  std::string error() const override { return error_; }
  std::uint32_t number() const override { return qp_->qp_num; }
  std::uint32_t path_mtu() const override { return 128U << receiving_.path_mtu; }
  Bytes private_data() const override { return answer_.bytes(); }
  DatagramTarget target() const override { return target_; }

  void post(std::span<const SendRequest> requests) override;
  void post(std::span<const ReceiveRequest> requests) override;

 private:
  void on_event(const CmEvent& event) override;
  void advance(const CmEvent& event);
  void dial();
  void on_address_resolved();
  void on_route_resolved();
  void on_rejected(std::uint16_t reason);
  void close(std::string error);

  rdma_conn_param offer() const;
  void bind_to_port(std::uint8_t port, std::uint16_t pkey_index);
  /// To RTS, with what the connection manager has agreed and `own` offers.
  void start_qp(const rdma_conn_param& own);
  void modify(ibv_qp_attr attributes, ibv_qp_state state, int mask);

  Shared& shared_;
  Owned<ibv_qp> qp_;
  Owned<ibv_ah> address_;
  Owned<rdma_cm_id> id_;
  ConnectionState state_ = ConnectionState::connecting;
  std::string error_;
  IpAddress peer_;
  std::uint16_t port_ = 0;
  ConnectOptions options_;
  PrivateData answer_;
  /// The kernel's path with a smaller MTU, where one is wanted.
  std::optional<ibv_sa_path_rec> narrowed_;
  /// How the QP was brought to RTR.
  ibv_qp_attr receiving_{};
  DatagramTarget target_;
};

}  // namespace uroce::ibverbs
