#pragma once

#include <uroce/analysis/copy_filter.hpp>
#include <uroce/analysis/pause_clock.hpp>
#include <uroce/analysis/stream_table.hpp>

namespace uroce::analysis {

/// Takes a capture's frames in order. It keeps state for each connection, and none for each frame.
class Analyser {
 public:
  static constexpr double usual_line_rate = 100e9;

  /// A capture does not tell the link's rate, which gives a pause its length.
  explicit Analyser(double line_rate = usual_line_rate) : pauses_(line_rate) { report_.line_rate = line_rate; }

  /// Returns what it finds in that frame, which is valid until the next call.
  std::span<const Finding> add(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection);
  /// For a file that ends inside its next frame.
  const Finding& add_cut_frame();
  Report finish();

 private:
  /// Which of a packet's headers are reliable: none if it was damaged, and only the BTH if the rest is malformed or
  /// cut.
  enum class Trust : std::uint8_t { none, bth, all };

  void add_finding(Kind kind, std::string message, bool repeats = false);
  /// Returns whether the frame only shows an earlier one again.
  bool take_copy(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection);
  Trust check_packet(const inspect::Dissection& dissection);
  void follow(const inspect::Dissection& dissection, Trust trust);
  void count_congestion(Stream& stream, const wire::Packet& packet);
  void on_cnp(Stream& stream);
  void on_request(Stream& stream, const wire::Packet& packet, Trust trust);
  void on_response(Stream& stream, const wire::Packet& packet, Trust trust);
  void on_mrc_packet(Stream& stream, const wire::Packet& packet, Trust trust);
  void note_newest_request(Stream& stream, std::pair<Psn, Psn> first_and_last, bool starts_anew);
  void on_syndrome(Stream& stream, const wire::Headers& headers);
  void check_ack(Stream& stream, const wire::Headers& headers);
  /// Returns the length of the READ that this answers, if that is sure.
  std::optional<std::uint32_t> match_answer(Stream& requester, const wire::Headers& answer);
  void note_step(Stream& stream, PsnSpace& space, const wire::Packet& packet, Sequence::Step step);
  void check_message(PsnSpace& space, const wire::Packet& packet, const MessageChecker::Context& context);

  Report report_;
  StreamTable streams_;
  CopyFilter copies_;
  PauseClock pauses_;
  std::vector<Finding> findings_;
  std::uint64_t frame_ = 0;
  Time now_{};
  Time first_time_ = never;
  Time last_time_{};
  bool has_seen_cut_ = false;
};

}  // namespace uroce::analysis
