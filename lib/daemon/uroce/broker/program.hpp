#pragma once

#include <deque>
#include <map>
#include <set>

#include <uroce/attach/protocol.hpp>
#include <uroce/shm/shm_link.hpp>

namespace uroce::broker {

/// What the daemon knows of a program that has attached.
struct Program : Pinned {
  enum class Use : std::uint8_t { lookup, listener, connection, datagram_service };

  /// The rings of one of its shards.
  struct Uplink {
    /// A copy, because the program can change it at any time.
    attach::UplinkMemo memo() const { return load<attach::UplinkMemo>(link.reader()->memo()); }

    shm::ShmLink link{{}};
    /// Taken from its ring, and waiting for room on the wire.
    std::span<const Frame> unsent;
    /// Its delayed ACK at the last look, and the last one that the daemon sent for it.
    udp::DelayedAck::Copy seen_ack;
    udp::DelayedAck::Copy sent_ack;
    /// From the wire, and waiting for room in its ring.
    std::deque<std::vector<std::uint8_t>> backlog;
    /// By MAC and IP address.
    std::map<std::pair<std::uint64_t, IpAddress>, MulticastGroup> groups;
  };

  explicit Program(shm::MessageSocket from) : socket(std::move(from)) {}

  bool owns(std::uint32_t qp) const { return attach::block_of(qp) == block; }
  /// The first shard's also serves those that have none. The program must have a block.
  Uplink& uplink_of(attach::ShardIndex shard) {
    const auto found = uplinks.find(shard);
    return (found != uplinks.end() ? found : uplinks.begin())->second;
  }
  void send(const attach::Message& message, shm::RingFiles ring = {}) {
    attach::send(socket, message, std::move(ring));
  }

  shm::MessageSocket socket;
  /// Not reused for a long time, unlike its block.
  std::uint16_t serial = 0;
  Time connected_at{};
  bool has_sent_hello = false;
  /// It has broken the protocol, or has been refused.
  bool must_disconnect = false;
  /// `block_count` for one that has no device.
  attach::Block block = attach::block_count;
  attach::AddressList addresses;
  /// It is in another network namespace, whose addresses are its GID table.
  bool brings_addresses = false;
  /// It is offered sockets on the wire, and may hand back frames that it read there for other programs.
  bool reads_wire = false;

  std::map<attach::ShardIndex, Uplink> uplinks;
  attach::ShardIndex last_forwarded = 0;
  /// They take effect once the frames before them have left.
  std::vector<attach::RemoteQp> releases;
  /// How many of its QPs are connected to each.
  std::map<attach::RemoteQp, std::uint32_t> claims;
  /// The programs that it has sent rings to, each with the shards that write and read them.
  std::map<attach::Block, std::set<std::pair<attach::ShardIndex, attach::ShardIndex>>> ring_peers;
  /// Keyed by the handles that the program chose.
  std::map<control::Handle, Use> handles;
};

/// Null where a block is free.
using ProgramsByBlock = std::array<Program*, attach::block_count>;

struct BrokerCounters {
  std::uint64_t attached = 0;
  std::uint64_t forwarded_frames = 0;
  std::uint64_t delivered_frames = 0;
  std::uint64_t refused_frames = 0;
  std::uint64_t overruns = 0;
};

}  // namespace uroce::broker
