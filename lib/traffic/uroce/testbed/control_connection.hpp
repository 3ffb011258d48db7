#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <uroce/base/pinned.hpp>

// What the processes of a testbed say to each other. One leads, and takes all hosts through a run together.
namespace uroce::testbed {

struct Message {
  enum class Kind : std::uint8_t {
    alive,
    // From the leader, in this order.
    begin,
    addresses,
    connect,
    start,
    ask,
    stop,
    leave,
    all_done,
    goodbye,
    // To the leader.
    hello,
    opened,
    listening,
    ready,
    finished,
    snapshot,
    result,
    interrupted,
    failed,
    /// The host's settings are wrong.
    refused,
    /// The host's process is gone, and its parent is not.
    died,
    /// The connection's other end will say no more.
    lost,
  };

  Kind kind = Kind::alive;
  std::string body{};
};

/// Carries messages both ways, in order. No call blocks, and what is sent moves on during later calls.
class ControlConnection : Pinned {
 public:
  virtual ~ControlConnection() = default;
  virtual void send(const Message& message) = 0;
  /// Where the connection can tell that its other end has gone, it gives `lost`, once.
  virtual std::optional<Message> receive() = 0;
  virtual bool has_unsent() const = 0;
};

/// A process for each host, started by someone else. That of host 0 leads.
class Peers : Pinned {
 public:
  virtual ~Peers() = default;
  virtual std::uint32_t rank() const = 0;
  virtual std::uint32_t size() const = 0;
  /// Between the leader and any other, or between `successor` and any other.
  virtual ControlConnection& connection_to(std::uint32_t rank) = 0;
  /// Who reports if the leader dies.
  virtual std::uint32_t successor() const = 0;
  /// Whether all write to one standard output.
  virtual bool shares_output() const = 0;
  /// Called when all processes have finished. It may wait for the others.
  virtual void finalize() {}
};

}  // namespace uroce::testbed
