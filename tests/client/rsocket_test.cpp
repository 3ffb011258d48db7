#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <rdma/rsocket.h>

#include <array>
#include <future>
#include <numeric>
#include <vector>

namespace uroce::rsocket_test {
namespace {

class Rsockets : public testing::Test {
 protected:
  void TearDown() override {
    for (const int socket : sockets) EXPECT_EQ(rclose(socket), 0);
  }

  int open(int type = SOCK_STREAM) { return sockets.emplace_back(rsocket(AF_INET, type, 0)); }
  void close(int socket) {
    EXPECT_EQ(rclose(socket), 0);
    std::erase(sockets, socket);
  }

  /// Sets `address`.
  int bound(int type = SOCK_STREAM) {
    const int socket = open(type);
    address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    EXPECT_EQ(rbind(socket, name(), size), 0);
    EXPECT_EQ(rgetsockname(socket, name(), &size), 0);
    return socket;
  }

  /// Each end has these values for `SOL_RDMA`'s options.
  void connect(std::initializer_list<std::pair<int, int>> options = {}) {
    const int listener = bound();
    caller = open();
    for (const auto& [option, value] : options)
      for (const int socket : {listener, caller})
        ASSERT_EQ(rsetsockopt(socket, SOL_RDMA, option, &value, sizeof value), 0);
    ASSERT_EQ(rlisten(listener, 1), 0);
    EXPECT_EQ(events_of(listener, POLLIN, 0), 0);
    ASSERT_EQ(rconnect(caller, name(), sizeof address), 0);
    callee = sockets.emplace_back(raccept(listener, nullptr, nullptr));
  }

  static int events_of(int socket, short wanted, int timeout_ms = -1) {
    pollfd entry{socket, wanted, 0};
    EXPECT_GE(rpoll(&entry, 1, timeout_ms), 0);
    return entry.revents;
  }

  static int option(int socket, int level, int name) {
    int value = -1;
    socklen_t size = sizeof value;
    return rgetsockopt(socket, level, name, &value, &size) == 0 ? value : -errno;
  }

  static std::string read(int socket, std::size_t most = 100, int flags = 0) {
    std::string text(most, '\0');
    const ssize_t count = rrecv(socket, text.data(), most, flags);
    return count < 0 ? strerrorname_np(errno) : text.substr(0, count);
  }

  static int error_of(ssize_t result) { return result < 0 ? errno : 0; }
  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address); }

  std::vector<int> sockets;
  sockaddr_in address{};
  int caller = -1;
  int callee = -1;
};

TEST_F(Rsockets, CarryAStreamWithNoBoundaries) {
  connect();
  EXPECT_EQ(read(callee, 100, MSG_DONTWAIT), "EAGAIN");
  std::array<char, 8> text{"one two"};
  const std::array<iovec, 3> pieces{{{&text[4], 3}, {nullptr, 0}, {text.data(), 3}}};
  EXPECT_EQ(rwritev(caller, pieces.data(), pieces.size()), 6);
  EXPECT_EQ(rwrite(caller, "three", 5), 5);
  EXPECT_EQ(read(callee, 2, MSG_PEEK), "tw");
  EXPECT_EQ(read(callee, 8, MSG_WAITALL), "twooneth");
  EXPECT_EQ(rreadv(callee, pieces.data(), pieces.size()), 3);
  EXPECT_STREQ(text.data(), "one ree");

  socklen_t size = sizeof address;
  const in_port_t port = address.sin_port;
  EXPECT_EQ(rgetpeername(caller, name(), &size), 0);
  EXPECT_EQ(address.sin_port, port);
}

TEST_F(Rsockets, AReaderAndAWriterShareEachSocket) {
  connect({{RDMA_SQSIZE, 16}, {RDMA_RQSIZE, 16}});
  std::vector<std::uint32_t> numbers(1 << 18);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::size_t total = numbers.size() * sizeof numbers[0];
  const auto write_all = [&](int socket) {
    const auto* bytes = reinterpret_cast<const char*>(numbers.data());
    for (std::size_t at = 0, step = 1; at < total; at += step, step = step * 7 % 2999)
      ASSERT_GT(rsend(socket, bytes + at, std::min(step, total - at), 0), 0);
  };
  const auto read_all = [&](int socket) {
    std::vector<std::uint32_t> arrived(numbers.size());
    return rrecv(socket, arrived.data(), total, MSG_WAITALL) == static_cast<ssize_t>(total) && arrived == numbers;
  };
  const std::array writers{std::async(std::launch::async, write_all, caller),
                           std::async(std::launch::async, write_all, callee)};
  std::future<bool> other = std::async(std::launch::async, read_all, caller);
  EXPECT_TRUE(read_all(callee));
  EXPECT_TRUE(other.get());
}

TEST_F(Rsockets, ASenderStopsWhenThePeersBufferIsFull) {
  connect();
  ASSERT_EQ(rfcntl(caller, F_SETFL, O_NONBLOCK), 0);
  const std::string block(option(callee, SOL_SOCKET, SO_RCVBUF), 'x');
  for (std::size_t sent = 0; sent < block.size();) {
    ASSERT_EQ(events_of(caller, POLLOUT), POLLOUT);
    sent += rwrite(caller, block.data(), block.size());
  }
  EXPECT_EQ(error_of(rwrite(caller, "y", 1)), EAGAIN);
  EXPECT_EQ(events_of(caller, POLLOUT, 1), 0);
  EXPECT_EQ(read(callee, block.size(), MSG_WAITALL), block);
  EXPECT_EQ(events_of(caller, POLLOUT), POLLOUT);
}

TEST_F(Rsockets, ShutDownOneWayAndThenTheOther) {
  connect();
  EXPECT_EQ(rwrite(caller, "question", 8), 8);
  ASSERT_EQ(rshutdown(caller, SHUT_WR), 0);
  EXPECT_EQ(error_of(rwrite(caller, "more", 4)), EPIPE);
  EXPECT_EQ(read(callee, 100, MSG_WAITALL), "question");
  EXPECT_EQ(read(callee), "");
  EXPECT_EQ(rwrite(callee, "answer", 6), 6);
  close(callee);
  EXPECT_EQ(events_of(caller, POLLRDHUP), POLLRDHUP);
  EXPECT_EQ(read(caller), "answer");
  EXPECT_EQ(events_of(caller, 0), POLLHUP);
  EXPECT_EQ(read(caller), "");
  EXPECT_EQ(read(callee), "EBADF");
}

TEST_F(Rsockets, ClosingWakesAThreadThatWaits) {
  connect();
  std::future<std::string> reader = std::async(std::launch::async, [this] { return read(callee); });
  close(callee);
  const std::string seen = reader.get();
  EXPECT_TRUE(seen.empty() || seen == "EBADF") << seen;
  EXPECT_EQ(read(caller), "");
  EXPECT_EQ(error_of(rwrite(caller, "late", 4)), ECONNRESET);
}

TEST_F(Rsockets, ConnectInTheBackgroundAndSelectWithOtherDescriptors) {
  const int listener = bound();
  ASSERT_EQ(rlisten(listener, 1), 0);
  caller = open();
  rfcntl(caller, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(error_of(rconnect(caller, name(), sizeof address)), EINPROGRESS);
  EXPECT_EQ(events_of(listener, POLLIN), POLLIN);
  EXPECT_EQ(events_of(caller, POLLOUT), POLLOUT);
  EXPECT_EQ(option(caller, SOL_SOCKET, SO_ERROR), 0);

  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ::close(ends[1]);
  fd_set readable{};
  for (const int descriptor : {listener, caller, ends[0]}) FD_SET(descriptor, &readable);
  EXPECT_EQ(rselect(FD_SETSIZE, &readable, nullptr, nullptr, nullptr), 2);
  EXPECT_FALSE(FD_ISSET(caller, &readable));
  ::close(ends[0]);
}

TEST_F(Rsockets, RefuseACallerThatIsNoRsocket) {
  const int listener = bound();
  ASSERT_EQ(rlisten(listener, 1), 0);
  rdma_addrinfo target{};
  target.ai_port_space = RDMA_PS_TCP;
  target.ai_dst_addr = name();
  ibv_qp_init_attr queues{nullptr, nullptr, nullptr, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
  rdma_cm_id* id = nullptr;
  ASSERT_EQ(rdma_create_ep(&id, &target, nullptr, &queues), 0);
  EXPECT_EQ(error_of(rdma_connect(id, nullptr)), ECONNREFUSED);
  rdma_destroy_ep(id);
  EXPECT_EQ(events_of(listener, POLLIN, 0), 0);

  close(listener);
  EXPECT_EQ(error_of(rconnect(open(), name(), sizeof address)), ECONNREFUSED);
}

TEST_F(Rsockets, WriteOnlyIntoWhatThePeerHasMapped) {
  connect({{RDMA_IOMAPSIZE, 1}});
  std::array<char, 9> room{"........"};
  ASSERT_EQ(riomap(callee, room.data(), 6, PROT_WRITE, 0, 1000), 1000);
  EXPECT_EQ(error_of(riomap(callee, &room[6], 2, PROT_WRITE, 0, 2000)), ENOMEM);
  const auto pass_word = [](int from, int to) { return rwrite(from, "go", 2) == 2 && read(to) == "go"; };
  ASSERT_TRUE(pass_word(callee, caller));
  EXPECT_EQ(riowrite(caller, "abcdef", 6, 1002, 0), 4U);
  EXPECT_EQ(error_of(riowrite(caller, "z", 1, 999, 0)), EINVAL);
  ASSERT_TRUE(pass_word(caller, callee));
  EXPECT_STREQ(room.data(), "..abcd..");

  ASSERT_EQ(riounmap(callee, room.data(), 6), 0);
  riowrite(caller, "late", 4, 1000, 0);
  EXPECT_EQ(read(caller), "ECONNRESET");
  EXPECT_STREQ(room.data(), "..abcd..");
}

TEST_F(Rsockets, HaveTheOptionsOfLibrdmacm) {
  const int socket = open();
  const auto set = [&](int level, int name, int value) {
    return rsetsockopt(socket, level, name, &value, sizeof value) == 0 ? option(socket, level, name) : -errno;
  };
  EXPECT_EQ(set(SOL_SOCKET, SO_RCVBUF, 10000), 20000);
  EXPECT_EQ(set(SOL_SOCKET, SO_KEEPALIVE, 5), 1);
  EXPECT_EQ(set(SOL_RDMA, RDMA_IOMAPSIZE, 600), 512);
  EXPECT_EQ(set(IPPROTO_TCP, TCP_KEEPIDLE, 0), -EINVAL);
  EXPECT_EQ(set(SOL_SOCKET, SO_RCVTIMEO, 1), -ENOTSUP);
  EXPECT_EQ(error_of(rsocket(AF_UNIX, SOCK_STREAM, 0)), ENOTSUP);
}

TEST_F(Rsockets, DatagramsKeepTheirBoundariesAndSenders) {
  const int server = bound(SOCK_DGRAM);
  const int client = open(SOCK_DGRAM);
  // The first goes through UDP, and later ones between the QPs.
  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(rsendto(client, "request", 7, 0, name(), sizeof address), 7);
    sockaddr_in sender{};
    socklen_t size = sizeof sender;
    std::array<char, 4> start{};
    ASSERT_EQ(rrecvfrom(server, start.data(), 3, 0, reinterpret_cast<sockaddr*>(&sender), &size), 3);
    EXPECT_STREQ(start.data(), "req");
    ASSERT_EQ(rsendto(server, "reply", 5, 0, reinterpret_cast<sockaddr*>(&sender), size), 5);
    EXPECT_EQ(read(client), "reply");
  }
  EXPECT_EQ(read(server, 100, MSG_DONTWAIT), "EAGAIN");
  const std::string too_long(2048, 'x');
  EXPECT_EQ(error_of(rsendto(client, too_long.data(), too_long.size(), 0, name(), sizeof address)), EMSGSIZE);
  EXPECT_EQ(error_of(rwrite(client, "x", 1)), EDESTADDRREQ);
}

}  // namespace
}  // namespace uroce::rsocket_test
