#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <uroce/api/connect_options.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/link/aimed_fault.hpp>
#include <uroce/link/link.hpp>
#include <uroce/memory/allocator.hpp>
#include <uroce/provider/counts.hpp>
#include <uroce/transport/completion.hpp>
#include <uroce/transport/counters.hpp>
#include <uroce/transport/qp_attributes.hpp>

// What a workload needs of an RDMA device, be it uroce's or one behind libibverbs. No call blocks, and those on the
// data path take a whole burst, so that the indirection costs nothing per packet. Failures are std::runtime_error.
namespace uroce::provider {

/// A peer's request for an RC or XRC connection. It is rejected if it is destroyed unanswered.
class Incoming : Pinned {
 public:
  virtual ~Incoming() = default;
  virtual IpAddress peer() const = 0;
  virtual Bytes private_data() const = 0;
  /// Tells the peer why it is rejected, where the device can.
  virtual void refuse(std::string_view /*reason*/) {}
};

class Acceptor : Pinned {
 public:
  virtual ~Acceptor() = default;
  /// 0 until it is listening.
  virtual std::uint16_t port() const = 0;
  virtual std::unique_ptr<Incoming> poll() = 0;
};

/// A QP, which takes receives from the start, and its connection. Destroying it disconnects.
class Endpoint : Pinned {
 public:
  virtual ~Endpoint() = default;

  /// RC and XRC, through the connection manager.
  virtual void connect(const IpAddress& peer, std::uint16_t port, const ConnectOptions& options) = 0;
  virtual void accept(std::unique_ptr<Incoming> request, const ConnectOptions& options) = 0;
  /// UC and UD: uses the path and path MTU of `guide`, an established endpoint. Both ends start at PSN 0.
  virtual void follow(const Endpoint& guide, std::uint32_t peer_qp) = 0;

  /// `connecting` also before one of the three above.
  virtual ConnectionState state() const = 0;
  /// Why it closed. Empty if the peer simply closed it.
  virtual std::string error() const = 0;
  virtual std::uint32_t number() const = 0;
  /// Once established.
  virtual std::uint32_t path_mtu() const = 0;
  virtual Recovery recovery() const { return Recovery::go_back_n; }
  /// At the connecting end, once established: what the peer accepted with.
  virtual Bytes private_data() const = 0;
  /// Under the names of `QpCounters`.
  virtual Counts counts() const { return {}; }
  /// Bits per second that congestion control allows; 0 if there is no limit, or the device does not tell.
  virtual double congestion_rate() const { return 0; }
  /// The payload that has been placed at this end, packet by packet; 0 if the device does not tell.
  virtual std::uint64_t arrived_bytes() const { return 0; }
  /// Those that arrived whole, WRITEs that complete no receive included; nothing if the device does not tell.
  virtual std::optional<std::uint64_t> arrived_uc_messages() const { return std::nullopt; }
  /// Once established. See `QueuePair::aim`.
  virtual const FaultOutcome& aim(Direction /*requests*/, const AimedFault& /*fault*/) {
    throw std::runtime_error("only a uroce port can make a fault; have the flow's other end make it, with \"at\"");
  }
  /// Once established.
  virtual void limit_packet_rate(double /*per_second*/) { throw std::runtime_error("only a uroce port can pace a QP"); }
  /// While nothing is outstanding. `code` is as in `ConnectOptions::timeout`.
  virtual void set_timeout(std::uint8_t /*code*/) {}
  /// What a UD request's `target` must be.
  virtual DatagramTarget target() const { return {}; }

  /// Each request has one SGE, or inline data.
  virtual void post(std::span<const SendRequest> requests) = 0;
  /// They go to the domain's shared receive queue, if it has one.
  virtual void post(std::span<const ReceiveRequest> requests) = 0;
};

struct Registration {
  std::uint32_t lkey = 0;
  std::uint32_t rkey = 0;
};

/// A protection domain with one CQ, and perhaps a shared receive queue. It must outlive its endpoints.
class Domain : Pinned {
 public:
  virtual ~Domain() = default;
  /// At the memory's own address, for as long as the domain lives.
  virtual Registration add_region(MutableBytes bytes, Access access) = 0;
  /// Only a uroce port can choose a QP's `number`, and has XRC. An XRC endpoint both sends and receives.
  virtual std::unique_ptr<Endpoint> add_endpoint(QpType type, const QpCapacity& capacity,
                                                 std::optional<std::uint32_t> number) = 0;
  virtual std::size_t poll(std::span<Completion> into) = 0;
};

class Provider : Pinned {
 public:
  virtual ~Provider() = default;
  virtual Buffer allocate(std::size_t bytes) = 0;
  /// With `srq_depth` 0, each endpoint has a receive queue of its own.
  virtual std::unique_ptr<Domain> add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) = 0;
  /// With port 0, on a free one. Any other is shared with the providers on the port's other lcores.
  virtual std::unique_ptr<Acceptor> listen(std::uint16_t port, QpType type) = 0;

  /// False while the device knows that nobody is at the other end of its link.
  virtual bool link_up() const { return true; }
  /// Nothing where the device does not tell.
  virtual std::optional<Counters> counters() const { return std::nullopt; }
  /// Those that the device tells, under the names of `Counters`.
  virtual Counts counts() const { return {}; }
  /// The same, perhaps a little old, where reading them would hold up the traffic.
  virtual Counts recent_counts() const { return counts(); }
  /// Whether packets leave with the ECN bits that were asked for. A NIC may set its own.
  virtual bool chooses_ecn() const { return true; }
  /// Grows whenever the device does something. It is cheap.
  virtual std::uint64_t activity() const = 0;

  // For testing a network. See `Engine`.
  virtual void stall_receiving(Time /*until*/) { throw std::runtime_error("only a uroce port can stall its receiver"); }
  virtual void send_pause(unsigned /*priority*/, Duration /*length*/) {
    throw std::runtime_error("only a uroce port can send pauses on demand");
  }
};

}  // namespace uroce::provider
