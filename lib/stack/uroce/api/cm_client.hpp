#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include <uroce/api/connect_options.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce::api {

/// The state behind a path lookup, a listener or a connection.
struct Exchange {
  enum class Kind : std::uint8_t { lookup, listener, connection };

  Kind kind = Kind::connection;
  control::Handle handle{};
  ConnectionState state = ConnectionState::connecting;
  /// Whether the control plane has it as a listener or connection, and must be told when it closes.
  bool registered = false;
  bool incoming = false;
  std::uint16_t port = 0;
  Path path{};
  ConnectOptions options{};
  control::Offer own{};
  control::Offer peer{};
  std::optional<AddressHandle> peer_address{};
  /// Why it closed, unless one end simply closed it.
  std::string error{};
  std::uint16_t reject_reason = 0;
  std::list<control::Notice> requests{};
};

/// The device's half of setting up connections: it talks to the control plane, and moves QPs through their states.
class Exchanges final : control::Channel::Receiver, Pinned {
 public:
  Exchanges(engine::Engine& engine, control::Channel& channel, Entropy entropy)
      : engine_(engine), channel_(channel), entropy_(std::move(entropy)) {}

  std::shared_ptr<Exchange> look_up(const IpAddress& peer, const PathOptions& options);
  std::shared_ptr<Exchange> listen(PortSpace space, std::uint16_t port, std::uint32_t backlog, bool shared);
  std::shared_ptr<Exchange> connect(std::uint32_t qp, const IpAddress& peer, std::uint16_t port,
                                    const ConnectOptions& options);
  /// Takes a request off a listener's queue, so that it can be accepted or rejected.
  std::shared_ptr<Exchange> take_request(Exchange& listener);
  void accept(Exchange& exchange, std::uint32_t qp, const ConnectOptions& options);
  void reject(Exchange& exchange, const PrivateData& private_data);
  void close(Exchange& exchange);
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

  void on_resolved(Exchange& exchange, const Path& path);
  void join_fixed_peer(Exchange& exchange, const FixedPeer& fixed);
  void on_accepted(Exchange& exchange, const control::Notice& notice);
  void on_closed(Exchange& exchange, const control::Notice& notice);
  void on_unknown_handle(const control::Notice& notice);
  void establish_by_data();

  std::shared_ptr<Exchange> add(Exchange exchange);
  void submit(const control::Request& request);
  control::Offer offer_for(std::uint32_t qp, const ConnectOptions& options, wire::CmKind message);
  void start_receiving(const Exchange& exchange);
  void start_sending(Exchange& exchange);
  void release_qp(Exchange& exchange);

  engine::Engine& engine_;
  control::Channel& channel_;
  Entropy entropy_;
  std::map<control::Handle, std::shared_ptr<Exchange>> by_handle_;
  /// RC and UC connections that have not begun to close.
  std::map<std::uint32_t, Exchange*> by_qp_;
  std::uint64_t last_handle_ = 0;
  std::size_t closing_ = 0;
  bool submitted_ = false;
};

}  // namespace uroce::api
