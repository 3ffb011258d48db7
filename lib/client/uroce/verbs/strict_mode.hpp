#pragma once

#include <deque>
#include <map>
#include <set>

#include "objects.hpp"

namespace uroce::verbs {

/// `uroce run --strict`: the device is as late as the specification allows, to show the bugs that a quick one hides.
///
/// A send request is held until the program waits for something, and only then started. Its buffer is hashed when it
/// is posted, when it starts, and when the program could first learn that it has arrived. All shards share one lock
/// in this mode, and each call needs it.
class StrictMode : Pinned {
 public:
  explicit StrictMode(Session& session) : session_(session) {}

  /// In place of posting the request.
  [[gnu::noinline]] PostResult hold(Qp& qp, const SendRequest& request);
  /// Before completions are taken from a CQ. Returns how many may be.
  [[gnu::noinline]] std::size_t on_poll(Cq& cq);
  [[gnu::noinline]] void on_polled(const Completion& completion);
  /// For a program that is about to sleep.
  void start_held();
  /// For a QP that the program has moved to ERR.
  void flush(Qp& qp);
  /// For a QP that is reset or destroyed.
  void forget(const Qp& qp);

 private:
  /// What a SEND or a WRITE had in its buffer when it was posted.
  struct Watch {
    std::uint64_t id = 0;
    std::vector<Sge> sges{};
    std::optional<std::size_t> hash{};
    /// Its place among the QP's requests.
    std::uint64_t serial = 0;
    /// The QP's `arrivals` when it started.
    std::uint64_t arrivals = 0;
    /// How many receives the process had polled by then, on any device.
    std::uint64_t receives = 0;
  };
  /// A request, with copies of all that it points to.
  struct Held {
    SendRequest request;
    Watch watch{};
    std::vector<std::uint8_t> inline_bytes{};
    std::optional<WindowBinding> binding{};
    std::optional<AddressHandle> address{};
  };
  struct Sends {
    Qp* qp = nullptr;
    std::vector<Held> held{};
    std::deque<Watch> started{};
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    /// How many had been posted after the last READ or atomic.
    std::uint64_t fetches_end = 0;
  };

  void start(Sends& sends);
  /// Checks, and stops watching, the requests that have started and come before `end`.
  void finish_watches(Sends& sends, std::uint64_t end);
  void report(const Qp& qp, const Watch& watch, const char* what);

  Session& session_;
  /// By QP number.
  std::map<std::uint32_t, Sends> sends_;
  std::vector<std::uint32_t> holding_;
  std::set<std::uint32_t> watching_;
  unsigned vain_polls_ = 0;
  bool has_timer_ = false;
  unsigned reports_ = 0;
};

}  // namespace uroce::verbs
