#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/provider/provider.hpp>

// What the two kinds of endpoint on a uroce device share.
namespace uroce::provider {

struct NativeIncoming : Incoming {
  explicit NativeIncoming(ConnectionRequest taken) : request(std::move(taken)) {}
  IpAddress peer() const override { return request.peer(); }
  Bytes private_data() const override;
  void refuse(std::string_view reason) override { std::move(request).reject(refusal_saying(reason)); }

  ConnectionRequest request;
};

Counts counts_of(const QpCounters& counters);

/// An XRC endpoint's private data opens with this much of its own.
inline constexpr std::size_t xrc_prefix_bytes = 8;

/// XRC carries requests one way, so this endpoint has both an initiator and a target, as perftest's has with -b.
std::unique_ptr<Endpoint> make_xrc_endpoint(QueuePair initiator, QueuePair target, SharedReceiveQueue srq);

}  // namespace uroce::provider
