#pragma once

#include <map>
#include <vector>

#include <uroce/control/control_plane.hpp>

namespace uroce::control {

/// Lets several devices, its clients, use one control plane. Each has handles and an outbox of its own, and they may
/// share listeners. Like the plane, it does no I/O and reads no clock.
class ControlMultiplexer : Pinned {
 public:
  ControlMultiplexer(ControlPlane& plane, std::size_t clients) : plane_(plane), outboxes_(clients) {}

  void on_request(std::size_t client, Request request, Time now);
  void on_frame(std::size_t client, std::uint16_t link, Bytes frame, Time now);
  /// Call it after the two above, and by the time that it returns.
  Time poll(Time now);

  /// Frames go to the outbox of the client that was active last. That client is awake, and a DREQ that it asked for
  /// then leaves on the same queue as its last ACK, and cannot overtake it.
  Outbox& outbox(std::size_t client) { return outboxes_.at(client); }

 private:
  /// A client, and its name for something.
  struct Owner {
    std::size_t client = 0;
    Handle handle{};

    auto operator<=>(const Owner&) const = default;
  };

  struct Member {
    Owner owner;
    bool had_turn = false;
  };

  struct Listener {
    PortSpace space{};
    std::uint16_t port = 0;
    bool shared = false;
    std::vector<Member> members{};
  };

  struct Incoming {
    Owner listener;
    /// It ends when it is established.
    bool is_lookup = false;
  };

  void listen(const Owner& owner, Request request, Time now);
  /// False if `owner` names no listener.
  bool stop_listening(const Owner& owner, Time now);
  Owner choose_member(Listener& listener) const;
  void distribute_outbox();
  void forward(Notice notice);

  ControlPlane& plane_;
  std::vector<Outbox> outboxes_;
  std::size_t last_active_ = 0;
  /// By the plane's handle, which is that of the first member.
  std::map<Handle, Listener> listeners_;
  std::map<Owner, Handle> memberships_;
  std::map<Handle, Incoming> incoming_;
};

}  // namespace uroce::control
