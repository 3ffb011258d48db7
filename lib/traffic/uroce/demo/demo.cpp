#include "demo.hpp"

#include <fmt/format.h>

#include <uroce/base/entropy.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/bench_runner/report.hpp>
#include <uroce/bench_runner/run.hpp>
#include <uroce/bench_runner/serve.hpp>
#include <uroce/flows/pattern.hpp>
#include <uroce/ports/native_port.hpp>

#include "ladder_link.hpp"

namespace uroce::demo {
namespace {

using Print = std::function<void(const std::string&)>;

constexpr std::uint16_t demo_port = 7471;
/// Small, so that a few kilobytes show how a message is split.
constexpr std::uint32_t demo_mtu = 1024;

/// A part of the server's region. The client keeps what the whole should hold, and at the end reads it back.
struct Part {
  std::size_t offset;
  std::size_t length;
};
constexpr Part counter_part{0, 8};
constexpr Part sent_part{8, 56};
constexpr Part written_part{64, 2500};
constexpr Part rewritten_part{2564, 2500};
constexpr std::size_t region_bytes = 5064;
constexpr std::uint64_t first_count = 40;

/// Runs each operation once, and prints a sentence and its packets.
class Walkthrough {
 public:
  Walkthrough(Host& host, LadderLink& ladder, const Print& print) : host_(host), ladder_(ladder), print_(print) {}

  void run(const IpAddress& server) {
    if (!host_.device().wait_until([&] { return host_.link().up() || stop_requested != 0; }, std::chrono::seconds(10)))
      throw std::runtime_error("the peer process did not come up");
    print_("Two DPDK processes, joined by a memory link, exchange real RoCEv2 frames.\n");
    print_(
        LadderLink::heading("client " + host_.addresses().front().address.to_string(), "server " + server.to_string()));
    Connection connection(qp_, server, demo_port, {.path_mtu = demo_mtu});
    connection.wait();
    host_.device().wait_until([] { return false; }, std::chrono::milliseconds(2));  // for the RTU to be drawn here
    remote_ = {load_be64(connection.private_data().data()), load_be32(&connection.private_data()[8])};
    print_step("Connect through the connection manager. Its answer carries a region's key.");

    change_memory();
    perform({.opcode = Opcode::read, .local = found_.whole(), .remote = remote_});
    print_step("READ the whole region back.");
    if (!std::ranges::equal(found_.bytes(), expected_.bytes()))
      throw std::runtime_error("the server's memory holds wrong data");

    connection.close();
    host_.device().wait_until([&] { return connection.state() == ConnectionState::closed; });
    print_step("Disconnect.");
    print_(fmt::format("\nAll {} bytes are right, and {} packets were sent again.", region_bytes,
                       host_.device().counters().retransmitted_packets));
  }

 private:
  void change_memory() {
    flows::Pattern(system_entropy()(), 0, 0).fill(expected_.bytes());
    perform({.opcode = Opcode::send, .local = expected(sent_part)});
    print_step("SEND into a receive that the server has posted.");
    perform({.opcode = Opcode::write, .local = expected(written_part), .remote = remote_ + written_part.offset});
    print_step("WRITE straight into the server's memory, in packets of the path MTU.");

    constexpr std::uint64_t addend = 2;
    perform({.opcode = Opcode::fetch_add,
             .local = found_.slice(0, 8),
             .remote = remote_ + counter_part.offset,
             .operand = addend});
    print_step("Add to a counter there, atomically.");
    if (load<std::uint64_t>(found_.bytes().data()) != first_count)
      throw std::runtime_error("the atomic returned a wrong value");
    store(&expected_.bytes()[counter_part.offset], first_count + addend);

    ladder_.lose_next(wire::op::write_middle);
    perform({.opcode = Opcode::write, .local = expected(rewritten_part), .remote = remote_ + rewritten_part.offset});
    print_step("Lose a packet. The server names the gap, and the client goes back to it.");
  }

  Sge expected(Part part) const { return expected_.slice(part.offset, part.length); }

  void perform(const SendRequest& request) {
    qp_.post_send(request);
    cq_.wait();
  }

  void print_step(std::string_view step) {
    print_(fmt::format("\n{}. {}", ++steps_, step));
    for (const std::string& rung : ladder_.take_rungs()) print_(rung);
  }

  Host& host_;
  LadderLink& ladder_;
  const Print& print_;
  int steps_ = 0;
  ProtectionDomain domain_{host_.device()};
  CompletionQueue cq_{host_.device()};
  MemoryRegion expected_{domain_, region_bytes};
  MemoryRegion found_{domain_, region_bytes};
  QueuePair qp_{domain_, cq_};
  RemoteAddress remote_;
};

void measure(Host& host, const IpAddress& server, const Print& print, Json& object) {
  print("\nSpeed, on one core each, with no NIC or wire:");
  ports::NativePort port(host);
  for (const auto& [name, size, depth] :
       {std::tuple{"bandwidth", 65536U, 128U}, {"message_rate", 8, 128}, {"latency", 8, 1}}) {
    if (stop_requested != 0) return;
    const flows::Load load{.sizes = flows::Sizes(size), .depth = depth, .end = std::chrono::milliseconds(300)};
    ports::PathSet path(port.local_ports(), {&server, 1}, {});
    const bench::BenchResult result = bench::run_bench(port, path, {.flow = {.load = load}, .latency = depth == 1});
    object[name] = result_json(result);
    print(fmt::format("  {:<36}{}", describe_run(result), describe_speed(result)));
  }
}

}  // namespace

void run_server(Host& host) {
  const ProtectionDomain domain(host.device());
  const CompletionQueue cq(host.device());
  const MemoryRegion region(domain, region_bytes, Access::full);
  store(region.bytes().data(), first_count);
  QueuePair qp(domain, cq);
  qp.post_receive({.local = region.slice(sent_part.offset, sent_part.length)});

  std::array<std::uint8_t, 12> private_data{};
  store_be64(private_data.data(), region.address());
  store_be32(&private_data[8], region.rkey());
  Listener listener(host.device(), demo_port);
  std::optional<Connection> connection;
  const auto accept = [&] {
    if (connection) return;
    if (auto request = listener.poll())
      connection = std::move(*request).accept(qp, {.private_data = Bytes(private_data)});
  };
  ports::NativePort port(host);
  bench::serve(port, {.step = accept});
}

Json run_client(HostOptions options, const IpAddress& server, const Print& print) {
  LadderLink* ladder = nullptr;
  options.wrap_link = [&](std::unique_ptr<Link> port) {
    auto link = std::make_unique<LadderLink>(std::move(port));
    ladder = link.get();
    return link;
  };
  Host host(options);
  Walkthrough(host, *ladder, print).run(server);
  ladder->stop_drawing();
  host.end_capture();
  Json result{
      {"ok", true}, {"verified", true}, {"retransmitted_packets", host.device().counters().retransmitted_packets}};
  measure(host, server, print, result);
  return result;
}

}  // namespace uroce::demo
