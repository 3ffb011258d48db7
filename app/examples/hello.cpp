// One process lends memory, and another writes a greeting into it. Run `hello serve` and `hello write`, in any order.
#include <iostream>

#include <uroce/host/host.hpp>

using namespace uroce;

int main(int argc, char** argv) try {
  const bool serves = argc > 1 && std::string_view(argv[1]) == "serve";
  Host host({.link = {.name = "hello"}, .addresses = {Subnet::parse(serves ? "192.0.2.1/24" : "192.0.2.2/24")}});
  host.device().wait_until([&] { return host.link().up(); }, std::chrono::seconds(30));

  const ProtectionDomain domain(host.device());
  CompletionQueue cq(host.device());
  QueuePair qp(domain, cq);
  const MemoryRegion region(domain, 4096, Access::local_write | Access::remote_write);

  if (serves) {
    qp.post_receive({});  // a WRITE with immediate data uses a receive, and so tells us that it has landed
    Listener listener(host.device(), 7471);
    std::array<std::uint8_t, sizeof(std::uint64_t) + sizeof(std::uint32_t)> key{};
    store_be64(key.data(), region.address());
    store_be32(&key[8], region.rkey());
    const Connection connection = listener.next(std::chrono::seconds(30)).accept(qp, {.private_data = Bytes(key)});
    const Bytes greeting = region.bytes().first(cq.wait().byte_length);
    std::cout << std::string(greeting.begin(), greeting.end()) << '\n';
  } else {
    const Connection connection(qp, IpAddress::parse("192.0.2.1"), 7471);
    connection.wait();
    const Bytes key = connection.private_data();
    const std::string_view greeting = "Hello over RDMA";
    std::ranges::copy(greeting, region.bytes().begin());
    qp.post_send({.opcode = Opcode::write_with_immediate,
                  .local = region.slice(0, greeting.size()),
                  .remote = {load_be64(key.data()), load_be32(&key[8])}});
    cq.wait();
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
