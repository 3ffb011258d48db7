#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <uroce/base/time.hpp>
#include <uroce/wire/path.hpp>

namespace uroce::engine {

/// Chooses links for an engine that has one to each process that it talks to. Such a link is trusted only with what
/// was steered to it: a connected QP takes frames from its peer's process alone, and a datagram must come from a QP at
/// the link's other end.
class Steering {
 public:
  /// The link that leads to the QP `peer_qp` at the end of `path`. It may add one to the engine.
  virtual std::uint16_t link_to(const Path& path, std::uint32_t peer_qp) = 0;
  virtual bool leads_to(std::uint16_t link, std::uint32_t peer_qp) const = 0;
  /// Whether two links lead to one process.
  virtual bool have_same_peer(std::uint16_t link, std::uint16_t other) const = 0;
  /// The links on which there is something to receive. The engine reads no other, unless it has work for it.
  virtual std::span<const std::uint16_t> links_to_read() = 0;
  /// The time before which all frames on this path have been read, and any answers to them have been received. For a
  /// peer that is gone, it is `now`. Nothing if there is no telling.
  virtual std::optional<Time> peer_read_until(const Path& path, Time now) = 0;

  /// An RC or UC QP uses `path` and its link from now on.
  virtual void on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) = 0;
  /// It has sent its last frame there, if it was connected at all.
  virtual void on_disconnected(std::uint32_t qp) = 0;

 protected:
  ~Steering() = default;
};

}  // namespace uroce::engine
