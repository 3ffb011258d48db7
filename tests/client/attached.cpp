// A C++ program on a daemon's port. With no argument it receives one message; given a peer's address, it sends one.
// The variable PORT chooses among the daemon's ports.
#include <cstdio>

#include <uroce/attach/attachment.hpp>

int main(int argc, char** argv) try {
  using namespace uroce;
  constexpr std::uint16_t port = 7000;
  AttachOptions options = AttachOptions::from_environment();
  if (const char* chosen = std::getenv("PORT")) options.port = std::stoi(chosen);
  Attachment attachment(options);
  const ProtectionDomain domain(attachment.device());
  CompletionQueue cq(attachment.device());
  QueuePair qp(domain, cq);
  const MemoryRegion memory(domain, 100'000);
  if (argc > 1) {
    const Connection connection(qp, IpAddress::parse(argv[1]), port);
    connection.wait();
    std::ranges::fill(memory.bytes(), 'x');
    qp.post_send({.local = memory.whole()});
    cq.wait();
    return 0;
  }
  Listener listener(attachment.device(), port);
  qp.post_receive({.local = memory.whole()});
  const Connection connection = listener.next().accept(qp);
  cq.wait();
  std::printf("%zd bytes are right\n", std::ranges::count(memory.bytes(), 'x'));
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
