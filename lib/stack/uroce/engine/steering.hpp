#pragma once

#include <cstdint>

#include <uroce/wire/path.hpp>

namespace uroce::engine {

/// Chooses links for an engine that has one to each process that it talks to. Such a link is trusted only with what
/// was steered to it: a connected QP takes frames from its own link alone, and a datagram must come from a QP at the
/// link's other end.
class Steering {
 public:
  /// The link that leads to the QP `peer_qp` at the end of `path`. It may add one to the engine.
  virtual std::uint16_t link_to(const Path& path, std::uint32_t peer_qp) = 0;
  virtual bool leads_to(std::uint16_t link, std::uint32_t peer_qp) const = 0;

  /// An RC or UC QP uses `path` and its link from now on.
  virtual void on_connected(std::uint32_t qp, const Path& path, std::uint32_t peer_qp) = 0;
  /// It has sent its last frame there, if it was connected at all.
  virtual void on_disconnected(std::uint32_t qp) = 0;

 protected:
  ~Steering() = default;
};

}  // namespace uroce::engine
