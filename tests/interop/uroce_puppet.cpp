// A puppet on uroce's C++ API: uroce_puppet INTERFACE ADDRESS/LENGTH VLAN
#include <poll.h>

#include <iostream>

#include <uroce/base/text.hpp>
#include <uroce/host/host.hpp>
#include <uroce/link/impaired_link.hpp>
#include <uroce/wire/packet.hpp>

#include "puppet.hpp"

namespace uroce::test {
namespace {

class UrocePuppet : public Puppet {
 public:
  UrocePuppet(const std::string& interface, const Subnet& address, std::uint16_t vlan)
      : host_({.link = LinkSpec::parse("iface:" + interface),
               .addresses = {address},
               .vlan = {vlan, 0},
               .wrap_link = [this](std::unique_ptr<Link> link) {
                 return std::make_unique<ImpairedLink>(std::move(link), Impairment{},
                                                       [this](Bytes frame, Direction) { return loses(frame); });
               }}) {}

  void run() {
    for (std::string line;; obey(line)) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      host_.run([](Time) { return never; }, [&] { return poll(&input, 1, 0) != 0; });
      if (!std::getline(std::cin, line)) return;
    }
  }

 private:
  static constexpr std::chrono::seconds patience{patience_seconds};

  struct Session {
    Session(Device& device, QpType type)
        : domain(device),
          cq(device),
          region(domain, region_bytes, Access::local_write | Access::window_bind | every_remote_access),
          qp(domain, cq, {.type = type}) {}

    ProtectionDomain domain;
    CompletionQueue cq;
    MemoryRegion region;
    std::optional<MemoryWindow> window;
    QueuePair qp;
    std::optional<Listener> listener;
    std::optional<ConnectionRequest> request;
    std::optional<Connection> connection;
    ConnectionState reported = ConnectionState::connecting;
    std::optional<AddressHandle> group;
  };

  static auto& present(auto& optional) {
    if (!optional) throw std::logic_error("the orders are out of sequence");
    return *optional;
  }

  std::string open(const Order& order) override {
    static const std::map<std::string, QpType> types{{"rc", QpType::rc}, {"uc", QpType::uc}, {"ud", QpType::ud}};
    own_ = std::make_unique<Session>(host_.device(), types.at(order.text("type")));
    randomise(own_->region.bytes());
    return "";
  }

  std::string listen(const Order& order) override {
    static const std::map<QpType, PortSpace> spaces{
        {QpType::rc, PortSpace::tcp}, {QpType::uc, PortSpace::ib}, {QpType::ud, PortSpace::udp}};
    own_->listener.emplace(host_.device(), order.number("port"), ListenOptions{spaces.at(own_->qp.type())}).wait();
    return "";
  }

  std::string request(const Order& /*order*/) override {
    return "data=" + hex(own_->request.emplace(present(own_->listener).next(patience)).private_data());
  }

  std::string accept(const Order& order) override {
    own_->connection = std::move(present(own_->request)).accept(own_->qp, {.private_data = Bytes(order.bytes("data"))});
    return "";
  }

  std::string reject(const Order& order) override {
    std::move(present(own_->request)).reject(Bytes(order.bytes("data")));
    return "";
  }

  std::string connect(const Order& order) override {
    own_->connection.emplace(own_->qp, IpAddress::parse(order.text("address")), order.number("port"),
                             ConnectOptions{.path_mtu = static_cast<std::uint32_t>(order.number("mtu")),
                                            .private_data = Bytes(order.bytes("data"))});
    return "";
  }

  std::string outcome(const Order& /*order*/) override {
    const Connection& connection = present(own_->connection);
    const auto has_changed = [&] {
      return connection.state() != own_->reported && connection.state() != ConnectionState::closing;
    };
    if (!host_.device().wait_until(has_changed, patience)) throw std::runtime_error("the connection stays as it is");
    own_->reported = connection.state();
    if (connection.reject_reason() == 0 && !connection.error().empty()) throw std::runtime_error(connection.error());
    const char* closed = connection.reject_reason() != 0 ? "rejected" : "closed";
    return fmt::format("state={} reason={} mtu={} data={}",
                       own_->reported == ConnectionState::established ? "established" : closed,
                       connection.reject_reason(), own_->qp.attributes().path_mtu, hex(connection.private_data()));
  }

  std::string close(const Order& /*order*/) override {
    present(own_->connection).close();
    return "";
  }

  std::string join(const Order& order) override {
    const IpAddress group = IpAddress::parse(order.text("group"));
    const PathLookup lookup(host_.device(), group);
    lookup.wait();
    own_->group.emplace(lookup.path());
    own_->qp.attach(group);
    return "";
  }

  std::string region(const Order& /*order*/) override {
    return fmt::format("address={} rkey={} qp={} data={}", own_->region.address(), own_->region.rkey(),
                       own_->qp.number(), hex(own_->region.bytes()));
  }

  std::string receive(const Order& order) override {
    own_->qp.post_receive({.local = slice(order)});
    return "";
  }

  std::string post(const Order& order) override {
    static const std::map<std::string, Opcode> opcodes{{"send", Opcode::send},
                                                       {"send_immediate", Opcode::send_with_immediate},
                                                       {"send_invalidate", Opcode::send_with_invalidate},
                                                       {"write", Opcode::write},
                                                       {"write_immediate", Opcode::write_with_immediate},
                                                       {"read", Opcode::read},
                                                       {"compare_swap", Opcode::compare_swap},
                                                       {"fetch_add", Opcode::fetch_add},
                                                       {"atomic_write", Opcode::atomic_write},
                                                       {"flush", Opcode::flush}};
    const auto word = [&](const char* key) { return static_cast<std::uint32_t>(order.number(key)); };
    SendRequest request{.opcode = opcodes.at(order.text("op")),
                        .remote = {order.number("address"), word("rkey")},
                        .immediate = word("immediate"),
                        .invalidate = word("invalidate"),
                        .operand = order.number("operand"),
                        .compare = order.number("compare"),
                        .flush = {.length = word("length")}};
    if (request.opcode != Opcode::flush && word("length") != 0) request.local = slice(order);
    if (own_->qp.type() == QpType::ud)
      request.target = own_->group ? DatagramTarget{&present(own_->group), wire::multicast_qp, wire::rdma_cm_qkey}
                                   : present(own_->connection).target();
    own_->qp.post_send(request);
    return "";
  }

  std::string bind(const Order& order) override {
    const WindowBinding binding = own_->window.emplace(own_->domain, static_cast<WindowType>(order.number("type")))
                                      .binding(slice(order), Access::remote_write | Access::remote_read);
    own_->qp.post_send({.opcode = Opcode::bind_window, .binding = &binding});
    return fmt::format("rkey={}", binding.new_key);
  }

  std::string wait(const Order& /*order*/) override {
    Completion done;
    if (!host_.device().wait_until([&] { return own_->cq.poll({&done, 1}) == 1; }, patience))
      throw std::runtime_error("nothing completes");
    return fmt::format("status={} length={} source_qp={} immediate={} invalidated={}", static_cast<int>(done.status),
                       done.byte_length, done.source_qp, done.has_immediate ? done.immediate : 0,
                       done.has_invalidated ? done.immediate : 0);
  }

  std::string lose(const Order& order) override {
    loss_percent_ = order.number("percent");
    doomed_kind_ = order.text("kind");
    return fmt::format("lost={}", lost_);
  }

  Sge slice(const Order& order) const { return own_->region.slice(order.number("offset"), order.number("length")); }

  bool loses(Bytes frame) {
    wire::Packet packet;
    if (wire::parse_frame(frame, packet)) return false;
    const auto message = packet.headers.dest_qp == wire::cm_qp ? wire::parse_cm(packet.payload) : std::nullopt;
    // The first is certain, so that even a short exchange has a loss.
    const bool lost = message ? name_of(message->kind) == doomed_kind_
                              : loss_percent_ != 0 && (lost_ == 0 || random_() % 100 < loss_percent_);
    if (lost && message) doomed_kind_.clear();
    lost_ += lost ? 1 : 0;
    return lost;
  }

  std::minstd_rand random_;
  std::uint64_t loss_percent_ = 0;
  std::string doomed_kind_;
  std::uint64_t lost_ = 0;
  Host host_;
  std::unique_ptr<Session> own_;
};

}  // namespace
}  // namespace uroce::test

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: uroce_puppet INTERFACE ADDRESS/LENGTH VLAN");
  uroce::test::UrocePuppet(argv[1], uroce::Subnet::parse(argv[2]), uroce::parse_integer(argv[3])).run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
