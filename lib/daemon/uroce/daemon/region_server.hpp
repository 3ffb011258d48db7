#pragma once

#include <unordered_map>

#include <uroce/daemon/exports.hpp>

namespace uroce::daemon {

/// Gives regions, by name, to peers that ask through the connection manager: see `flows::RegionOffer`.
class RegionServer : Pinned {
 public:
  explicit RegionServer(Context& context);
  ~RegionServer();

  /// Connections stay, unless their region is gone or replaced, or their peer is no longer allowed. `settings` must
  /// outlive its use.
  void apply(const Settings& settings);
  /// Returns when it next needs a step.
  Time step(Time now);
  /// For a QP of any service that has had an asynchronous event.
  void close_if_failed(std::uint32_t qp);
  void report_traffic();

  bool is_starting() const { return listener_ && listener_->state() == ConnectionState::connecting; }
  std::size_t connection_count() const { return clients_.size(); }
  /// Null for a QP that is not one of this server's.
  const std::string* region_of(std::uint32_t qp) const;

 private:
  /// What a client of `uroce ls` reads.
  struct Listing {
    Listing(Device& device, std::string_view text);

    ProtectionDomain domain;
    MemoryRegion memory;
  };

  struct Client {
    IpAddress peer;
    std::string region;
    PeerQuotas::Lease lease;
    std::unique_ptr<Listing> listing;
    QueuePair qp;
    Connection connection;
    /// When the unanswered keepalive left.
    Time probed_at = never;
    QpTraffic traffic{};
    std::uint64_t notice_bytes = 0;
    /// The `put` that it began, and its region's length, which may outlast the region.
    std::uint32_t put = 0;
    std::shared_ptr<const StoredLength> stored{};
  };

  const Region* region_for(const IpAddress& peer, std::string_view name) const;
  void answer(ConnectionRequest request);
  void post_receive(std::uint64_t id);
  void take_completions();
  void on_receive(Client& client, const Completion& receive);
  void report_traffic_of(Client& client);
  /// Closes each client for which `result_for` gives a result for the access log.
  void close_clients(const std::function<std::string_view(const Client&)>& result_for);
  void log_end(Client& client, std::string_view result);
  void probe_clients(Time now);

  Context& context_;
  const Settings* settings_ = nullptr;
  CompletionQueue cq_;
  /// The receives are for immediate data, and for `flows::PutNotice`.
  ProtectionDomain receive_domain_;
  MemoryRegion notices_;
  SharedReceiveQueue receives_;
  /// A domain for each region.
  std::map<std::string, Exports> exports_;
  std::unordered_map<std::uint32_t, Client> clients_;
  std::optional<Listener> listener_;
  std::array<Completion, 32> completions_;
  Time next_probe_{};
};

}  // namespace uroce::daemon
