#pragma once

#include <variant>

#include <uroce/attach/address_list.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/engine/settings.hpp>
#include <uroce/shm/message_socket.hpp>
#include <uroce/transport/counters.hpp>
#include <uroce/udp/delayed_ack.hpp>

// The messages between a program and its daemon. A message is its index in `Message`, and then its bytes.
namespace uroce::attach {

inline constexpr std::uint32_t protocol_version = 7;

/// Each of a daemon's ports has a socket of its own, and is a device of its own to programs.
using PortIndex = std::uint8_t;
inline constexpr PortIndex max_ports = 4;

/// A program's share of the QP numbers, so that a number tells which program has the QP.
using Block = std::uint16_t;
inline constexpr std::uint32_t block_qps = 1 << 14;
/// The one after these holds the multicast QP.
inline constexpr Block block_count = 511;

constexpr std::uint32_t first_qp_of(Block block) { return control::first_attached_qp + block * block_qps; }
/// At least `block_count` for a QP that no program can have.
constexpr std::uint32_t block_of(std::uint32_t qp) { return (qp - control::first_attached_qp) / block_qps; }

/// A program may run several engines, so that its threads need not share one. Each has a shard of the program's block,
/// and rings of its own, so a QP's number also tells which ring its frames go into. The first shard is the largest.
using ShardIndex = std::uint8_t;
inline constexpr ShardIndex shard_count = 16;

/// Where a shard starts within a block. `shard_count` gives the block's end.
constexpr std::uint32_t shard_start(std::uint32_t shard) {
  return shard == 0 ? 0 : block_qps - (shard_count - shard) * 512;
}
constexpr ShardIndex shard_of(std::uint32_t qp) {
  const std::uint32_t offset = qp % block_qps;
  return offset < shard_start(1) ? 0 : 1 + (offset - shard_start(1)) / (shard_start(2) - shard_start(1));
}
static_assert(control::first_attached_qp % block_qps == 0);

/// The same in every version.
enum class Denial : std::uint8_t { other_version, forbidden, full };

/// A program's first message, with its ring to the daemon. With no ring, it only learns about the port, and keeps a
/// private daemon running.
struct Hello {
  std::uint32_t version = protocol_version;
  /// Its network namespace, and the addresses there.
  std::uint64_t network = 0;
  AddressList addresses{};
};

/// In the `Welcome`, and again whenever it changes.
struct LinkState {
  bool is_up = true;
  /// 0 for a link that has no rate of its own.
  std::uint32_t megabits_per_second = 0;

  bool operator==(const LinkState&) const = default;
};

/// The answer, with the ring from the daemon.
struct Welcome {
  PortIndex index = 0;
  PortIndex port_count = 1;
  std::uint64_t guid = 0;
  LinkState link{};
  MacAddress mac{};
  Vlan vlan{};
  std::uint32_t mtu = 0;
  Block block = 0;
  /// The program's QP numbers must be multiples of this, for their frames to reach the lcore that serves programs.
  std::uint8_t qp_stride = 1;
  /// The daemon cannot see the program's addresses, so the program must report their changes.
  bool wants_addresses = false;
  /// The GID table.
  AddressList addresses{};
  /// The first of the subnets that the port is on, by which a program chooses among the ports. Zeros fill the rest.
  std::array<Subnet, 16> subnets{};
  CongestionProfile congestion{};
};

/// Comes with a ring: to the daemon, for the program that has `block`; from the daemon, from that program.
struct DirectRing {
  std::uint64_t job = 0;
  Block block = 0;
  ShardIndex writer = 0;
  ShardIndex reader = 0;
};

/// Comes with a ring between a further shard and the daemon, which answers with the ring for the other direction.
struct UplinkRing {
  ShardIndex shard = 0;
};

struct ProgramGone {
  Block block = 0;
};

/// A QP of another host.
struct RemoteQp {
  IpAddress address{};
  std::uint32_t number = 0;

  auto operator<=>(const RemoteQp&) const = default;
};

/// The program's connected QP `qp` is about to send to `peer`.
struct Claim {
  /// In a refusal: all of the program's QPs that have this peer.
  static constexpr std::uint32_t every_qp = 0;

  std::uint32_t qp = 0;
  RemoteQp peer{};
};
struct Release {
  RemoteQp peer{};
};
/// Another program, or the daemon itself, has the peer.
struct ClaimRefused {
  Claim claim{};
};

/// The network has answered a frame with an error, so no RoCE device is at this address now.
struct HostUnreachable {
  IpAddress address{};
};

/// A private daemon on a udp link gives each shard a socket on its port, so that unicast frames need not pass through
/// the daemon. The program answers with `SocketTaken`, and only from then on does the kernel give it the shard's
/// frames.
struct SocketOffer {
  static constexpr std::size_t max_allowed = 64;

  ShardIndex shard = 0;
  /// As in `udp::Settings`. Zeros fill the rest of the name.
  std::array<char, 16> interface{};
  std::array<Subnet, max_allowed> allow{};
  std::uint8_t allowed_count = 0;
};
struct SocketTaken {
  ShardIndex shard = 0;
};

/// A sentence for the user, from a daemon that has no log of its own.
struct Note {
  /// Zeros fill the rest.
  std::array<char, 256> text{};
};

struct JoinGroup {
  MulticastGroup group{};
  ShardIndex shard = 0;
};

/// To the daemon: the addresses that the program now sees. From the daemon: the new GID table.
struct AddressesChanged {
  AddressList addresses{};
};

/// A client with no ring may send this too. The daemon answers with `AddressesChanged`, `LinkState` and then
/// `PortCounters`.
struct QueryPort {};
/// The sum over all programs that the daemon has served.
struct PortCounters {
  Counters counters{};
};

/// What each shard keeps for the daemon in the memo of its uplink's ring.
struct UplinkMemo {
  Counters counters;
  /// The daemon sends it if the program does not.
  udp::DelayedAck::Copy delayed_ack;
};
static_assert(sizeof(UplinkMemo) <= sizeof shm::FrameRing::Header::memo);

using Message = std::variant<Denial, Hello, Welcome, DirectRing, ProgramGone, Claim, Release, ClaimRefused, JoinGroup,
                             control::Request, control::Notice, UplinkRing, AddressesChanged, QueryPort, PortCounters,
                             HostUnreachable, Note, SocketOffer, SocketTaken, LinkState>;

void send(shm::MessageSocket& socket, const Message& message, shm::RingFiles ring = {}, FileDescriptor udp_socket = {});
/// It checks only the kind and the size.
std::optional<Message> decode(Bytes bytes);

struct Greeting {
  Welcome welcome{};
  shm::RingFiles ring{};
};

/// Blocks until the daemon answers. Throws std::runtime_error if it refuses, or does not.
Greeting greet(shm::MessageSocket& daemon, shm::RingFiles ring = {});

/// From the socket of the first port.
inline std::filesystem::path socket_of_port(const std::filesystem::path& first, std::size_t port) {
  return port == 0 ? first.native() : first.native() + '.' + std::to_string(port);
}
/// Where programs attach to a port of the uroced that has this control socket.
inline std::filesystem::path program_socket_of(const std::filesystem::path& control_socket, std::size_t port = 0) {
  return socket_of_port(control_socket.native() + ".programs", port);
}
/// Of this user's uroced, or else the system's. Empty if neither takes a connection.
std::filesystem::path find_program_socket();
/// If `first` is empty, it looks for a uroced. Throws std::runtime_error.
shm::MessageSocket connect_to_port(std::filesystem::path first, PortIndex port);

}  // namespace uroce::attach
