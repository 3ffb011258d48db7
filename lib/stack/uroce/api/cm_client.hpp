#pragma once

#include <map>
#include <memory>

#include <uroce/api/cm_id.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce::api {

/// The device's half of setting up connections: it talks to the control plane, and moves QPs through their states.
class CmClient final : control::Channel::Receiver, Pinned {
 public:
  CmClient(engine::Engine& engine, control::Channel& channel, Entropy entropy)
      : engine_(engine), channel_(channel), entropy_(std::move(entropy)) {}

  std::shared_ptr<CmId> look_up(const IpAddress& peer, const PathOptions& options);
  std::shared_ptr<CmId> listen(PortSpace space, std::uint16_t port, std::uint32_t backlog, bool shared);
  std::shared_ptr<CmId> connect(std::uint32_t qp, const IpAddress& peer, std::uint16_t port,
                                const ConnectOptions& options);
  /// Takes a request off a listener's queue, so that it can be accepted or rejected.
  std::shared_ptr<CmId> take_request(CmId& listener);
  void accept(CmId& cm_id, std::uint32_t qp, const ConnectOptions& options);
  void reject(CmId& cm_id, const PrivateData& private_data);
  void close(CmId& cm_id);
  void close_connection_of(std::uint32_t qp);

  Time poll(Time now) {
    submitted_ = false;
    if (!engine_.environment().newly_established.empty()) [[unlikely]]
      establish_by_data();
    return channel_.poll(now, *this);
  }
  /// Whether the channel was given a request since it was last polled.
  bool has_submitted() const { return submitted_; }
  bool settled() const { return closing_ == 0; }

 private:
  void on_notice(const control::Notice& notice) override;
  bool on_frame(std::uint16_t link, Bytes frame) override { return engine_.send_control_frame(link, frame); }

  void on_resolved(CmId& cm_id, const Path& path);
  void join_fixed_peer(CmId& cm_id, const FixedPeer& fixed);
  void on_accepted(CmId& cm_id, const control::Notice& notice);
  void on_closed(CmId& cm_id, const control::Notice& notice);
  void on_unknown_handle(const control::Notice& notice);
  void establish_by_data();

  std::shared_ptr<CmId> add(CmId cm_id);
  void submit(const control::Request& request);
  control::Offer offer_for(std::uint32_t qp, const ConnectOptions& options, wire::CmKind message);
  bool is_mrc(std::uint32_t qp) const { return engine_.find_qp(qp)->type() == QpType::mrc; }
  void start_receiving(const CmId& cm_id);
  void start_sending(CmId& cm_id);
  void release_qp(CmId& cm_id);

  engine::Engine& engine_;
  control::Channel& channel_;
  Entropy entropy_;
  std::map<control::Handle, std::shared_ptr<CmId>> by_handle_;
  /// RC and UC connections that have not begun to close.
  std::map<std::uint32_t, CmId*> by_qp_;
  std::uint64_t last_handle_ = 0;
  std::size_t closing_ = 0;
  bool submitted_ = false;
};

}  // namespace uroce::api
