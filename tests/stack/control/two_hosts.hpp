#pragma once

#include <gmock/gmock.h>

#include <uroce/api/uroce.hpp>

#include "support/cm_frames.hpp"

namespace uroce::wire {
inline std::ostream& operator<<(std::ostream& out, CmKind kind) { return out << name_of(kind); }
}  // namespace uroce::wire

namespace uroce::test {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using wire::CmKind;
using wire::CmMessage;
using Cm = control::ConnectionManager;

inline constexpr std::uint16_t port = 7174;

inline auto is_misuse(const std::string& words) {
  return testing::ThrowsMessage<std::invalid_argument>(HasSubstr(words));
}
inline auto fails_with(const std::string& words) {
  return testing::ThrowsMessage<std::runtime_error>(HasSubstr(words));
}

/// Up to the first zero.
inline std::string text_of(Bytes bytes) { return {bytes.begin(), std::ranges::find(bytes, 0)}; }

/// A host with what most programs make first.
struct Host {
  explicit Host(Lan::Node& on) : node(on) {}

  QueuePair make_qp(const QpOptions& options = {}) const { return {domain, cq, options}; }
  Sge put(std::string_view text) const {
    std::ranges::copy(text, memory.bytes().begin());
    return memory.slice(0, text.size());
  }
  std::size_t connection_count() const { return node.plane.connections().connection_count(); }
  std::vector<Event> events() {
    std::vector<Event> all;
    while (const auto event = device.take_event()) all.push_back(*event);
    return all;
  }

  Lan::Node& node;
  Device& device = node.device;
  ProtectionDomain domain{device};
  CompletionQueue cq{device};
  MemoryRegion memory{domain, 1 << 16, Access::full | Access::window_bind};
};

/// Both ends of a connection.
struct Ends {
  QueuePair client_qp;
  QueuePair server_qp;
  std::unique_ptr<Connection> client{};
  std::unique_ptr<Connection> server{};
};

/// A server at 192.0.2.1 that listens for RC, a client at 192.0.2.2, and a record of what they send.
struct TwoHosts {
  explicit TwoHosts(const control::Interface& of_server = {.mtu = 4200},
                    const control::Interface& of_client = {.mtu = 4200})
      : server(lan.add_host({"192.0.2.1/24", "2001:db8::1/64"}, of_server)),
        client(lan.add_host({"192.0.2.2/24", "2001:db8::2/64"}, of_client)) {
    lan.fate = [this](FrameBytes& frame) {
      sent.push_back(frame);
      return fate(frame);
    };
  }

  Ends make_ends(QpType type = QpType::rc) const {
    return {client.make_qp({.type = type}), server.make_qp({.type = type})};
  }

  void dial(Ends& ends, const ConnectOptions& options = {}) const {
    ends.client.reset();
    ends.client = std::make_unique<Connection>(ends.client_qp, server_ip, port, options);
  }
  void answer(Ends& ends, const ConnectOptions& options = {}) const {
    ends.server = std::make_unique<Connection>(listener->next(10s).accept(ends.server_qp, options));
  }
  void join(Ends& ends, const ConnectOptions& options = {}) const {
    dial(ends, options);
    answer(ends);
    ends.client->wait();
    ends.server->wait();
  }
  Ends connect(const ConnectOptions& options = {}) const {
    Ends ends = make_ends();
    join(ends, options);
    return ends;
  }
  void listen_in(PortSpace space, std::uint32_t backlog = 128) {
    listener.reset();
    listener = std::make_unique<Listener>(server.device, port, ListenOptions{space, backlog});
  }

  /// Whether a SEND gets across, each way.
  bool carries_data(Ends& ends) {
    const auto crosses = [](Host& from, QueuePair& sender, Host& to, QueuePair& receiver, const std::string& text) {
      receiver.post_receive({.local = to.memory.whole()});
      sender.post_send({.local = from.put(text)});
      from.cq.wait();
      return text_of(to.memory.bytes().first(to.cq.wait().byte_length)) == text;
    };
    return crosses(client, ends.client_qp, server, ends.server_qp, "ping") &&
           crosses(server, ends.server_qp, client, ends.client_qp, "pong");
  }

  /// The CM messages sent since the last call.
  std::vector<CmMessage> take_messages() {
    std::vector<CmMessage> messages;
    for (const FrameBytes& frame : std::exchange(sent, {}))
      if (const auto message = cm_in(frame)) messages.push_back(*message);
    return messages;
  }
  std::vector<CmKind> take_kinds() {
    std::vector<CmKind> kinds;
    for (const CmMessage& message : take_messages()) kinds.push_back(message.kind);
    return kinds;
  }

  /// `copies` arrive of each of the first `times` messages of one kind.
  void alter_count(CmKind kind, int copies, int times) {
    fate = [=](FrameBytes& frame) mutable {
      const auto message = cm_in(frame);
      return message && message->kind == kind && times-- > 0 ? copies : 1;
    };
  }
  void lose(CmKind kind, int times = 1000) { alter_count(kind, 0, times); }

  /// After every retry and time-wait.
  bool forgets_everything() {
    lan.run_for(10s);
    return server.connection_count() + client.connection_count() == 0 && server.device.settled() &&
           client.device.settled();
  }

  Lan lan;
  Host server;
  Host client;
  IpAddress server_ip = ip("192.0.2.1");
  std::unique_ptr<Listener> listener = std::make_unique<Listener>(server.device, port);
  std::vector<FrameBytes> sent;
  std::function<int(FrameBytes&)> fate = [](FrameBytes&) { return 1; };
};

struct TwoHostsTest : testing::Test, TwoHosts {};

}  // namespace uroce::test
