#pragma once

#include <deque>

#include <uroce/fabric/network.hpp>
#include <uroce/lessons/frame_reader.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce::lessons {

/// Keeps each frame once, as it leaves the last switch, and follows it into its host. Pause frames cross one link only,
/// and are kept there.
class Recorder : Pinned {
 public:
  void watch(fabric::Network& network);
  /// For the tap on a host's link.
  void on_received(fabric::NodeId host, Bytes frame);
  /// These two concern the frame that the host has just received.
  void on_lost(fabric::NodeId host);
  void on_discarded(fabric::NodeId host, const DropRecord& drop);
  void end_poll(fabric::NodeId host) { arrivals_[host].just_received.reset(); }
  /// Records an event in a host. The host's name is put in front of `text`.
  void add(fabric::NodeId host, std::string_view kind, const std::string& text, Facts facts = {});
  void add_note(const std::string& text);

  std::size_t size() const { return events_.size(); }
  std::vector<Event>& events() { return events_; }

 private:
  struct Arrivals {
    std::deque<std::size_t> on_the_way{};
    std::optional<std::size_t> just_received{};
  };

  void on_cable(const fabric::Cable& cable, Bytes frame, Time now);

  const fabric::Network* network_ = nullptr;
  FrameReader reader_;
  std::vector<Event> events_;
  std::vector<Arrivals> arrivals_;
};

}  // namespace uroce::lessons
