#pragma once

#include <atomic>

#include "rsocket_socket.hpp"

namespace uroce::verbs::rsockets {

/// A listener, or one end of a connection over an RC QP.
class StreamSocket final : public Socket {
 public:
  static std::shared_ptr<StreamSocket> create(Service& service, int family);
  using Socket::Socket;
  ~StreamSocket() override { StreamSocket::close(); }

  void bind(const sockaddr_storage& address) override;
  void listen(int backlog);
  /// Null if no connection is waiting.
  std::shared_ptr<StreamSocket> accept();
  bool connect(const sockaddr_storage& address) override;
  sockaddr_storage name(bool of_peer) override;
  int send(IoCursor& from, const sockaddr_storage* to) override;
  int receive(IoCursor& into, int flags, msghdr& shown) override;
  void shut_down(int how) override;
  void close() override;

  void map(MutableBytes buffer, bool for_peer, std::uint64_t offset);
  void unmap(MutableBytes buffer);
  int write_mapped(IoCursor& from, std::uint64_t offset);

  void on_cm_event(const CmNews& news) override;
  void on_timer() override;

 private:
  enum class State : std::uint8_t { idle, listening, connecting, connected, ended, failed_to_connect };

  using Connections = std::deque<std::shared_ptr<StreamSocket>>;

  struct Request {
    Owned<rdma_cm_id> id;
    std::vector<std::uint8_t> greeting;
  };

  struct Mapped {
    MutableBytes buffer;
    /// These two only if the peer may write there.
    Owned<ibv_mr> region{nullptr, nullptr};
    std::optional<std::uint32_t> slot{};
  };

  void on_completion(const ibv_wc& completion) override;
  Events readiness() override;
  void on_option(int level, int name) override;

  void on_listeners_event(const CmNews& news);
  /// For a program that wants to accept.
  Connections::iterator first_made();
  void answer_requests();
  void answer(Request request);
  void on_own_event(const CmNews& news);
  Stream::Greeting open_stream();
  void take_greeting(Bytes greeting);
  rdma_conn_param parameters_with(const Stream::Greeting& greeting) const;
  void move_qp_to(ibv_qp_state state);
  void end(int error);

  Stream& stream() { return *stream_; }
  int error_for_sending();
  void post_receive();
  void post_write(const Stream::Write& write);
  void plan_keepalive();

  Owned<rdma_cm_id> id_{nullptr, nullptr};
  /// A listener reads those of its connections without their locks.
  std::atomic<State> state_ = State::idle;
  bool is_bound_ = false;
  bool reads_no_more_ = false;
  bool writes_no_more_ = false;
  std::unique_ptr<Stream> stream_;
  Owned<ibv_mr> send_region_{nullptr, nullptr};
  Owned<ibv_mr> exposed_region_{nullptr, nullptr};
  std::vector<Mapped> mapped_;
  std::weak_ptr<Socket> listener_;

  std::size_t backlog_ = 0;
  /// Answered, and not yet taken by the program.
  Connections connections_;
  std::deque<Request> requests_;
  /// The program has begun to accept, so it has set the options that its connections inherit.
  bool is_awaited_ = false;
};

}  // namespace uroce::verbs::rsockets
