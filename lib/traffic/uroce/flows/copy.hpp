#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include <uroce/flows/region_offer.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::flows {

/// What `put` or `get` copies.
struct CopyRequest {
  /// WRITE or READ.
  Opcode opcode = Opcode::write;
  /// Empty for a fixed QP. Its flow's connection must carry the same as private data.
  std::string region{};
  std::uint64_t offset = 0;
  /// By default, a WRITE goes on to the end of its input, and a READ to where the last `put` ended.
  std::optional<std::uint64_t> length{};
  /// A READ with no `length` goes on to the region's end instead.
  bool reads_all = false;
  /// A WRITE changes a part of what the region holds, and does not replace it.
  bool is_partial = false;
  /// Makes it one WRITE, so that the peer's completion tells of all the data.
  std::optional<std::uint32_t> immediate{};
  /// Ends with a persistent FLUSH, as a WRITE to a named region that offers one does anyway.
  bool flush = false;
  /// Fills the start of `bytes` with the next data to be written, or takes the next that was read. It returns how much
  /// it has moved, which is 0 if it would have to wait, and nothing at the input's end. It is called on any lcore.
  std::function<std::optional<std::size_t>(MutableBytes bytes)> exchange = [](MutableBytes bytes) {
    return bytes.size();
  };
};

/// A copy that one or more QPs make together, on any lcores. Each claims pieces as it has room for them, and those of a
/// QP that fails go to the others.
class Copy : Pinned {
 public:
  static constexpr std::uint32_t pieces_per_qp = 8;

  struct Piece {
    /// The others have no data. `begin_notice` precedes it all, and the last two follow it all, in this order.
    enum class Kind : std::uint8_t { data, begin_notice, end_notice, flush };

    Kind kind = Kind::data;
    std::uint64_t position = 0;
    /// Within `memory`.
    MutableBytes bytes{};
  };

  explicit Copy(CopyRequest request, std::size_t qps = 1);

  /// Only its `length` changes once a QP has been admitted.
  const CopyRequest& request() const { return request_; }
  /// Where the pieces are. The first call allocates it.
  MutableBytes memory(provider::Provider& provider);

  /// How many QPs share the rate. Each counts itself in and out.
  std::atomic<unsigned> active_qps = 0;

  // If these throw, the whole copy has failed.
  /// Before a QP to a named region claims a piece.
  void admit(const RegionOffer& offer);
  /// Nothing while there is no piece to be had.
  std::optional<Piece> claim();
  void complete(const Piece& piece);
  /// What to send for either kind of notice.
  PutNotice notice_for(const Piece& piece) const;

  /// For a piece that may not have arrived, and whose QP is gone.
  void give_back(const Piece& piece);
  /// Whether another QP can take over from one that has failed.
  bool can_go_on() const;

  struct Progress {
    std::uint64_t completed_bytes = 0;
    std::uint64_t total_bytes = 0;
    bool is_done = false;
  };
  Progress progress() const;

 private:
  std::uint64_t total_bytes() const { return request_.length.value_or(0); }
  std::uint64_t piece_count() const;
  Piece piece_numbered(std::uint64_t number) const;
  /// False if the piece's data has not all come, or the input has ended before it.
  bool fill(std::uint64_t number);
  void retire_completed();
  void take_first_offer(const RegionOffer& offer);
  auto attempt(const auto& action);

  CopyRequest request_;
  std::uint64_t piece_bytes_;
  std::size_t slots_;
  mutable std::mutex mutex_;
  Buffer memory_;
  std::optional<RegionOffer> offer_;
  const std::uint32_t id_;
  enum class BeginNotice : std::uint8_t { none, due, claimed } begin_notice_ = BeginNotice::none;
  /// What follows the data.
  std::vector<Piece::Kind> last_steps_;
  /// How much of one piece `exchange` has filled or taken.
  std::size_t exchanged_ = 0;
  /// Pieces that have completed, with all before them, and whose slots are free again.
  std::uint64_t retired_ = 0;
  /// Whether each of the pieces that have been claimed after those has completed.
  std::deque<bool> has_completed_;
  std::vector<Piece> given_back_;
  std::uint64_t completed_bytes_ = 0;
  bool has_failed_ = false;
};

}  // namespace uroce::flows
