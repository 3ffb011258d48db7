#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <uroce/api/connect_options.hpp>
#include <uroce/flows/sizes.hpp>
#include <uroce/link/aimed_fault.hpp>
#include <uroce/transport/work_request.hpp>

// What a run does. Every host is given the same plan, and works out its own part. Times count from the common start.
namespace uroce::flows {

enum class Operation : std::uint8_t { write, read, send, atomic };
inline constexpr std::array<std::string_view, 4> operation_names{"write", "read", "send", "atomic"};

/// What the flows of a `[[flow]]` or `[[storage]]` table each send.
struct Load {
  static constexpr std::uint32_t max_qps = 4096;
  static constexpr std::uint32_t max_depth = 8192;
  static constexpr std::uint32_t max_burst = 1 << 16;
  static constexpr std::uint64_t max_count = std::uint64_t{1} << 53;
  static constexpr std::uint32_t max_size = 1 << 30;

  /// By `Operation`. They add up to 1.
  std::array<double, 4> shares{1, 0, 0, 0};
  Sizes sizes{65536};
  std::uint32_t qps = 1;
  /// Messages outstanding on each QP.
  std::uint32_t depth = 64;
  /// Bits of payload per second. With 0, a message is due as soon as there is room for it.
  double rate = 0;
  bool poisson = false;
  /// Under a rate, so many messages fall due together.
  std::uint32_t burst = 1;
  /// 0 is no limit.
  std::uint64_t count = 0;
  Time end = never;
  bool verify = false;
  /// Each size that is drawn is rounded up to a multiple of this.
  std::uint32_t size_step = 1;

  /// Its flows send the `Plan::messages` that they name, each message alone on a QP. `qps` is the most that one has.
  bool is_listed = false;
  QpType transport = QpType::rc;

  // The rest is what perftest can do. Only `bench` sets it.
  /// Every WRITE and SEND has immediate data.
  bool immediate = false;
  bool srq = false;
  /// Instead of fetch-and-add.
  bool compare_swap = false;
  /// The destination sends the same to the source, on the same QPs.
  bool both_ways = false;
  /// The destination sends each message back.
  bool ping_pong = false;
  /// Each QP sends the same share of `count`.
  bool even_qps = false;
  /// A checked WRITE has no immediate data. An empty SEND follows it, and tells the destination to check it.
  bool plain_writes = false;
  /// Up to so many messages are posted together, and timed from then. With 0, each is timed from when it was due.
  std::uint32_t batch = 0;
  /// Posted on each of the destination's QPs. With 0, twice the depth.
  std::uint32_t receives = 0;

  bool uses(Operation operation) const { return shares[static_cast<std::size_t>(operation)] > 0; }
  bool uses_only(Operation operation) const { return shares[static_cast<std::size_t>(operation)] == 1; }
  bool pushes() const { return uses(Operation::write) || uses(Operation::send); }
  bool fetches() const { return uses(Operation::read) || uses(Operation::atomic); }
  bool all_alike() const { return sizes.is_fixed() && std::ranges::max(shares) == 1; }
  bool is_reliable() const { return uroce::is_reliable(transport); }
  /// An unreliable source waits after each `depth` messages, so that it overwrites nothing that is still unchecked.
  bool has_rounds() const { return verify && !is_reliable() && !ping_pong; }
  /// How many messages have one completion time: a burst, or all of a counted flow.
  std::uint64_t transfer_length() const {
    if (is_listed) return 1;
    return rate > 0 ? burst : std::max<std::uint64_t>(count, 1);
  }
};

struct Collective {
  enum class Kind : std::uint8_t { all_reduce, all_gather, reduce_scatter, broadcast, all_to_all };
  enum class Algorithm : std::uint8_t { ring, halving_doubling, tree, direct };
  static constexpr std::array<std::string_view, 5> kind_names{"all-reduce", "all-gather", "reduce-scatter", "broadcast",
                                                              "all-to-all"};
  static constexpr std::array<std::string_view, 4> algorithm_names{"ring", "halving-doubling", "tree", "direct"};

  Kind kind = Kind::all_reduce;
  Algorithm algorithm = Algorithm::ring;
  /// Each `ranks` of them in turn are a communicator, which runs the collective by itself. Its first is a broadcast's
  /// root.
  std::vector<std::uint32_t> hosts{};
  std::uint32_t ranks = 0;
  /// Of the whole buffer, which holds 32-bit integers.
  std::uint32_t size = 1 << 20;
  /// 0 is no limit.
  std::uint64_t iterations = 0;
  /// A rank waits for this long before each iteration.
  Duration compute{};
  /// Earlier groups. A rank starts once its host has finished those that it is in.
  std::vector<std::uint32_t> after{};
  /// Whether buffers are filled, added and checked. By default they are, if they fit into memory.
  std::optional<bool> verify{};

  bool is_verified() const { return ranks != 0 && verify.value_or(true); }
};

class Copy;

/// An NVMe over Fabrics target that is not one of the plan's hosts.
struct OutsideTarget {
  /// By default, that of the flow's destination.
  std::optional<IpAddress> address{};
  /// If it is empty, discovery finds the only subsystem.
  std::string subsystem{};
  /// By default, a random one.
  std::string host{};
  /// With 0, the first.
  std::uint32_t nsid = 0;
  /// Where several plans run at once, each uses its own part of the namespace.
  std::uint32_t share = 0;
  std::uint32_t shares = 1;
};

/// One table of a scenario, whose flows share their settings.
struct Group {
  enum class Kind : std::uint8_t { flow, storage, collective };
  static constexpr std::array<std::string_view, 3> kind_names{"flow", "storage", "collective"};

  std::string name{};
  Kind kind = Kind::flow;
  Time start{};
  /// For a collective, only the defaults.
  Load load{};
  Collective collective{};
  ConnectOptions connection{};
  /// Of a flow's first QP. The others count up from it.
  std::optional<std::uint16_t> source_port{};
  /// With `connection.fixed`: the number of this end's first QP, and the memory behind the fixed QPs.
  std::optional<std::uint32_t> first_qp{};
  RemoteAddress fixed_memory{};
  /// With this, the flow copies data to or from a daemon's region.
  Copy* copy = nullptr;
  /// For storage. In a scenario, such a flow has its source as its destination.
  std::optional<OutsideTarget> target{};
  /// How long the user will wait for a peer that is silent.
  std::optional<Duration> timeout{};

  /// How long connecting may make no progress.
  Duration connect_timeout() const { return timeout.value_or(std::chrono::seconds(30)); }
  /// Whether the destination runs this plan too.
  bool has_planned_peer() const { return !connection.fixed && copy == nullptr && !target; }
};

struct Arrival {
  Operation operation = Operation::write;
  std::uint32_t size = 0;
  Time due{};
};

/// How long a message takes from its post to its completion, if it has the fabric to itself.
struct IdealTime {
  bool is_known() const { return slowest_link > 0; }
  double nanoseconds_for(std::uint32_t size, std::uint32_t mtu) const {
    const double packets = size == 0 ? 1 : (size - 1) / mtu + 1;
    return fixed + (size + packets * header_bytes) * slowest_link + (std::min(size, mtu) + header_bytes) * other_links;
  }

  /// The delays both ways, and the ACK's time on each link.
  float fixed = 0;
  /// Nanoseconds for each byte. Only one packet's time on the other links adds to the total.
  float slowest_link = 0;
  float other_links = 0;
  float header_bytes = 0;
};

/// Traffic that one host starts towards another. A collective has one for each rank that a rank writes to.
struct Flow {
  std::uint32_t group = 0;
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
  /// If its load is listed: its part of `Plan::messages`, and the largest size there.
  std::uint32_t first_message = 0;
  std::uint32_t message_count = 0;
  std::uint32_t largest = 0;
  IdealTime ideal{};
};

/// A host that misbehaves on purpose.
struct Disturbance {
  enum class Kind : std::uint8_t { stall, pause };

  Kind kind = Kind::stall;
  std::uint32_t host = 0;
  /// Of a pause.
  std::uint8_t priority = 3;
  Time start{};
  Duration length{};
  /// From one start to the next. With 0 there is only one.
  Duration period{};
};

struct PlannedFault {
  std::uint32_t host() const { return at_source ? flow.source : flow.destination; }

  /// The flow's place in `Plan::flows`, and the QP's among the flow's.
  std::uint32_t index = 0;
  std::uint32_t qp_index = 0;
  Flow flow{};
  AimedFault harm{};
  /// Which end makes it.
  bool at_source = true;
  /// "FILE:LINE".
  std::string origin{};
};

struct PlannedHost {
  std::string name;
  IpAddress address{};
  /// From the plan's port. It tells apart hosts that have one address.
  std::uint16_t port_offset = 0;
};

struct Plan {
  std::vector<PlannedHost> hosts{};
  std::vector<Group> groups{};
  /// In the order of their groups.
  std::vector<Flow> flows{};
  /// By flow, and then by time.
  std::vector<Arrival> messages{};
  std::vector<Disturbance> disturbances{};
  std::vector<PlannedFault> faults{};
  /// What is unfinished at this time is abandoned. With `never`, the run ends when its flows have.
  Time end = never;
  /// What completes earlier is left out of rates and latencies.
  Time warmup{};
  std::uint64_t seed = 1;
  /// Of the connection manager.
  std::uint16_t port = 18516;
  /// Hosts refuse a peer whose plan has another.
  std::uint64_t fingerprint = 0;
  /// All hosts read the same clock, as in a simulation, so each can time the packets that it receives.
  bool has_one_clock = true;
  /// False in a simulation that moves no payload, so that memory must stay untouched.
  bool carries_payloads = true;
  /// Each source keeps a record of every message.
  bool logs_messages = false;
  /// Its flows only probe their paths.
  bool is_preflight = false;
  /// The run is a command's one flow. Its failure is thrown by `HostRun::step`, and no series or counters are kept.
  bool is_single_flow = false;

  const Group& group_of(std::uint32_t flow) const { return groups[flows[flow].group]; }
  std::span<const Arrival> messages_of(const Flow& flow) const {
    return std::span(messages).subspan(flow.first_message, flow.message_count);
  }
  std::string destination_name(const Flow& flow) const {
    const std::optional<OutsideTarget>& target = groups[flow.group].target;
    return target && target->address ? target->address->to_string() : hosts[flow.destination].name;
  }
};

/// A plan for one flow from host 0 to host 1.
inline Plan single_flow_plan(const Group& group, const IpAddress& source, const IpAddress& destination,
                             std::uint16_t port, std::uint64_t seed) {
  return {.hosts = {{"the client", source}, {"the server", destination}},
          .groups = {group},
          .flows = {{.source = 0, .destination = 1}},
          .warmup = Duration(-1),
          .seed = seed,
          .port = port,
          .fingerprint = seed,
          .is_single_flow = true};
}

}  // namespace uroce::flows
