#pragma once

#include <deque>
#include <map>
#include <set>

#include <uroce/analysis/stream.hpp>
#include <uroce/wire/cm_message.hpp>

namespace uroce::analysis {

/// Finds each packet's stream, and pairs streams into connections. A packet does not name its sender's QP, so that
/// takes a CM exchange or a guess.
class StreamTable {
 public:
  static constexpr std::size_t max_streams = 1 << 18;

  /// Null past the limit, or if there is none and `may_add` is false.
  Stream* find(const wire::Packet& packet, bool may_add);
  bool has_overflowed() const { return has_overflowed_; }

  void on_cm(const wire::Packet& packet, const wire::CmMessage& message);
  /// Indexes a stream with no peer by its `last_request_psn`, so that `pair_by_psn` can find it. Call it when that
  /// moves.
  void index_unpaired(Stream& requester);
  /// Pairs a stream with no peer with the requester whose PSN it has answered, if there is one.
  void pair_by_psn(Stream& responder, Psn psn);

  /// Also pairs what is left, where addresses and ports leave no choice.
  std::vector<Connection> connections();

 private:
  using Hosts = std::pair<IpAddress, IpAddress>;
  /// The route, the UDP source port or `any_port`, a block of PSNs, and the stream's index.
  using IndexKey = std::tuple<const Route*, std::uint32_t, std::uint32_t, std::uint32_t>;
  static constexpr std::uint32_t any_port = 1 << 16;

  Stream* open(const Hosts& hosts, std::uint32_t qp);
  Stream* open_by_cm(const wire::Packet& packet, const wire::CmMessage& message);
  void unindex(Stream& stream);
  std::vector<Stream*> requesters_for(const Stream& responder, std::uint32_t port, Psn psn);
  void pair(Stream& one, Stream& other, Pairing pairing);
  void pair_the_rest(bool by_port);

  std::deque<Stream> streams_;
  std::map<std::pair<std::uint32_t, Hosts>, Stream*> current_;
  /// A packet is usually of the same stream as the one before.
  Stream* last_found_ = nullptr;
  std::map<Hosts, Route> routes_;
  /// By the sender of a REQ and its ID: the stream to that sender.
  std::map<std::pair<IpAddress, std::uint32_t>, Stream*> requested_;
  std::set<IndexKey> unpaired_;
  bool has_overflowed_ = false;
};

}  // namespace uroce::analysis
