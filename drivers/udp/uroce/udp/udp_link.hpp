#pragma once

#include <map>
#include <set>

#include <uroce/udp/delayed_ack.hpp>
#include <uroce/udp/receiver.hpp>
#include <uroce/udp/sender.hpp>

namespace uroce::udp {

/// Carries RoCEv2 frames through an ordinary UDP socket, so it needs no privilege, and the kernel's routes and firewall
/// apply. Any other frame is discarded.
class UdpLink final : public Link {
 public:
  struct Setup {
    /// From `open_port`.
    std::shared_ptr<const FileDescriptor> socket{};
    Settings settings{};
    /// From `describe_port`.
    control::Interface port{};
    /// Each of a port's lcores has a link. All send, and only the first receives.
    std::size_t lcore = 0;
    std::size_t lcores = 1;
    /// Takes sentences for the user.
    std::function<void(std::string_view)> on_note = [](std::string_view) {};
    /// See `Sources`. Nothing then announces an ICMP error, so call `read_errors` when one would matter.
    Sources::ProcessOf process_of{};
    /// See `DelayedAck`. It must outlive the link.
    DelayedAck::Copy* ack_backup = nullptr;
  };

  explicit UdpLink(Setup setup);

  MacAddress mac() const override { return setup_.port.mac; }
  std::uint32_t mtu() const override { return setup_.port.mtu; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  /// Datagrams then reach their full size at a small MTU, and one ACK answers more of them.
  std::size_t bursts_per_poll() const override { return 4; }
  void expect_more() override { expects_more_ = true; }
  Time deadline() const override;
  void prepare_to_sleep(SleepPlan& plan) override;
  std::uint64_t window_bytes() const override { return window_bytes_; }
  LinkLosses losses() const override;
  void accept_multicast(const MulticastGroup& group) override;
  void leave_multicast(const MulticastGroup& group) override;
  void observe_unreachable(const OnUnreachable& observer) override { on_unreachable_ = observer; }
  /// Reads the ICMP errors that have answered our datagrams.
  void read_errors();
  void send_delayed_ack(Time now);

 private:
  bool flush(Time now);
  void read_errors_of(int socket);
  void on_error(const IpAddress& destination, int error);
  /// Whether this is the first time that it goes wrong in this way. The user hears of each way once.
  bool is_news(int error) { return reported_.insert(error).second; }

  Setup setup_;
  int socket_;
  std::uint64_t window_bytes_;
  AllowList allowed_;
  Sources sources_;
  Sender sender_;
  Receiver receiver_;
  DelayedAck delayed_ack_{setup_.ack_backup};
  StagingBuffers buffers_;
  Time retry_at_ = never;
  bool expects_more_ = false;
  /// The sender holds frames that it has not tried to send yet.
  bool is_gathering_ = false;
  bool may_have_errors_ = false;
  struct Membership {
    group_req request{};
    std::size_t users = 0;
  };
  std::map<IpAddress, Membership> groups_;
  std::set<int> reported_;
  OnUnreachable on_unreachable_ = [](const IpAddress&) {};
};

}  // namespace uroce::udp
