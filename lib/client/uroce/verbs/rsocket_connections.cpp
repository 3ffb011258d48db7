// How stream sockets listen, connect and end.
#include "call.hpp"
#include "rsocket_service.hpp"
#include "rsocket_stream.hpp"

namespace uroce::verbs::rsockets {
namespace {

constexpr int resolve_timeout_ms = 2000;
/// Requests beyond the backlog wait unanswered, up to this many.
constexpr std::size_t most_unanswered = 1024;
/// How long a request waits for a program that listens to begin accepting. Some set options in between.
constexpr Duration options_grace = std::chrono::milliseconds(100);
/// Control messages take receives, but no credits.
constexpr std::uint32_t spare_receives = 16;

sockaddr* as_address(const sockaddr_storage& address) {
  return reinterpret_cast<sockaddr*>(const_cast<sockaddr_storage*>(&address));
}

}  // namespace

std::shared_ptr<StreamSocket> StreamSocket::create(Service& service, int family) {
  auto socket = std::make_shared<StreamSocket>(service, family);
  socket->id_ = service.new_id(*socket);
  return socket;
}

void StreamSocket::on_option(int level, int name) {
  const auto pass_on = [&](int option, std::uint32_t& value) {
    if (state_ == State::idle && !is_bound_)
      check(rdma_set_option(id_.get(), RDMA_OPTION_ID, option, &value, sizeof value), "cannot set the ID's option");
  };
  if (level == SOL_SOCKET && name == SO_REUSEADDR) pass_on(RDMA_OPTION_ID_REUSEADDR, options_.reuses_address);
  if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY) pass_on(RDMA_OPTION_ID_AFONLY, options_.only_v6);
  plan_keepalive();
}

void StreamSocket::bind(const sockaddr_storage& address) {
  require(address.ss_family == family_, "the address is not of the socket's family", EAFNOSUPPORT);
  check(rdma_bind_addr(id_.get(), as_address(address)), "cannot bind the socket");
  is_bound_ = true;
}

sockaddr_storage StreamSocket::name(bool of_peer) {
  require(!of_peer || state_ == State::connected || state_ == State::ended, "the socket is not connected", ENOTCONN);
  sockaddr_storage address{};
  // The library's own thread fills these in.
  locked(service_.devices(),
         [&](DeviceSet&) { address = of_peer ? id_->route.addr.dst_storage : id_->route.addr.src_storage; });
  address.ss_family = family_;
  return address;
}

void StreamSocket::listen(int backlog) {
  require(state_ == State::idle || state_ == State::listening, "the socket is connected");
  backlog_ = std::clamp(backlog, 0, SOMAXCONN) + 1;
  if (state_ == State::listening) return;
  sockaddr_storage anywhere{};
  anywhere.ss_family = family_;
  if (!is_bound_) bind(anywhere);
  check(rdma_listen(id_.get(), 0), "cannot listen");
  state_ = State::listening;
}

void StreamSocket::on_listeners_event(const CmNews& news) {
  if (news.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    Request request{{news.id, rdma_destroy_id}, news.private_data};
    if (requests_.size() < most_unanswered) requests_.push_back(std::move(request));
    service_.set_timer(*this, is_awaited_ ? Duration() : options_grace);
  } else if (news.id == id_.get()) {
    end(ENODEV);
  } else {
    std::erase_if(requests_, [&](const Request& request) { return request.id.get() == news.id; });
  }
}

/// Only on the service's thread, which reads the `context` that this changes.
void StreamSocket::answer_requests() {
  std::erase_if(connections_, [](const auto& connection) { return connection->state_ == State::failed_to_connect; });
  while (!requests_.empty() && connections_.size() < backlog_) {
    Request request = std::move(requests_.front());
    requests_.pop_front();
    // A failure destroys the ID, which refuses the caller.
    guarded([&] { answer(std::move(request)); }, "raccept");
  }
}

void StreamSocket::answer(Request request) {
  const auto connection = std::make_shared<StreamSocket>(service_, family_);
  connection->options_ = options_;
  connection->listener_ = weak_from_this();
  connection->state_ = State::connecting;
  connection->id_ = std::move(request.id);
  connection->id_->context = static_cast<Socket*>(connection.get());
  const Stream::Greeting greeting = connection->open_stream();
  connection->take_greeting(request.greeting);
  rdma_conn_param reply = connection->parameters_with(greeting);
  check(rdma_accept(connection->id_.get(), &reply), "cannot accept");
  connections_.push_back(connection);
}

StreamSocket::Connections::iterator StreamSocket::first_made() {
  if (!std::exchange(is_awaited_, true)) service_.set_timer(*this, {});
  return std::ranges::find_if(
      connections_, [](const auto& each) { return each->state_ == State::connected || each->state_ == State::ended; });
}

std::shared_ptr<StreamSocket> StreamSocket::accept() {
  require(state_ == State::listening, "the socket is not listening");
  const auto made = first_made();
  if (made == connections_.end()) return nullptr;
  std::shared_ptr<StreamSocket> connection = std::move(*made);
  connections_.erase(made);
  if (!requests_.empty()) service_.set_timer(*this, {});
  return connection;
}

bool StreamSocket::connect(const sockaddr_storage& address) {
  require(state_ != State::connecting, "the socket is still connecting", EALREADY);
  require(state_ != State::connected && state_ != State::ended, "the socket is connected", EISCONN);
  require(state_ != State::listening, "the socket is listening");
  require(address.ss_family == family_, "the address is not of the socket's family", EAFNOSUPPORT);
  if (state_ == State::failed_to_connect)
    refuse(error_ != 0 ? take_error() : ECONNABORTED, "the socket has failed; make a new one");
  check(rdma_resolve_addr(id_.get(), nullptr, as_address(address), resolve_timeout_ms), "cannot resolve the address");
  state_ = State::connecting;
  return true;
}

void StreamSocket::on_cm_event(const CmNews& news) {
  if (backlog_ != 0) {
    on_listeners_event(news);
    return;
  }
  if (const int error = guarded([&] { on_own_event(news); }, "rconnect")) end(error);
  // The listener's lock comes before this one, so it is told through its timer.
  if (const std::shared_ptr<Socket> listener = std::exchange(listener_, {}).lock()) service_.set_timer(*listener, {});
}

void StreamSocket::on_own_event(const CmNews& news) {
  if (state_ != State::connecting && state_ != State::connected) return;
  switch (news.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      check(rdma_resolve_route(id_.get(), resolve_timeout_ms), "cannot resolve the route");
      break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: {
      const Stream::Greeting greeting = open_stream();
      rdma_conn_param request = parameters_with(greeting);
      check(rdma_connect(id_.get(), &request), "cannot connect");
      break;
    }
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      take_greeting(news.private_data);
      check(rdma_establish(id_.get()), "cannot confirm the connection");
      [[fallthrough]];
    case RDMA_CM_EVENT_ESTABLISHED:
      state_ = State::connected;
      plan_keepalive();
      poll();
      break;
    case RDMA_CM_EVENT_DISCONNECTED:
      state_ = State::connected;  // even if the peer's confirmation was lost
      poll();
      end(0);
      break;
    case RDMA_CM_EVENT_REJECTED:
      end(ECONNREFUSED);
      break;
    default:
      end(news.status < 0 ? -news.status : ECONNABORTED);
  }
}

Stream::Greeting StreamSocket::open_stream() {
  const StreamSizes& sizes = options_.sizes;
  stream_ = std::make_unique<Stream>(sizes, [this](const Stream::Write& write) { post_write(write); });
  create_queues(id_->verbs, IBV_QPT_RC, sizes.send_queue, sizes.receive_queue + spare_receives);
  send_region_ = register_memory(stream().send_buffer(), 0);
  exposed_region_ = register_memory(stream().exposed(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  move_qp_to(IBV_QPS_INIT);
  for (std::uint32_t count = 0; count < sizes.receive_queue + spare_receives; ++count) post_receive();
  return stream().greeting(exposed_region_->rkey);
}

void StreamSocket::take_greeting(Bytes greeting) {
  require(stream().on_greeting(greeting), "the peer is no rsocket", EPROTO);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) move_qp_to(state);
}

rdma_conn_param StreamSocket::parameters_with(const Stream::Greeting& greeting) const {
  return {greeting.data(), sizeof greeting, 0, 0, 1, 7, 7, 0, qp_->qp_num};
}

void StreamSocket::move_qp_to(ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  int mask = IBV_QP_STATE;
  if (state != IBV_QPS_ERR) check(rdma_init_qp_attr(id_.get(), &attributes, &mask), "cannot set up the QP");
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  // A peer that is slow to repost its receives should not stall the stream for long.
  attributes.min_rnr_timer = 12;
  check(ibv_modify_qp(qp_.get(), &attributes, mask), "cannot set up the QP");
}

/// What has arrived can still be read.
void StreamSocket::end(int error) {
  if (state_ == State::ended || state_ == State::failed_to_connect) return;
  const bool was_connected = state_ == State::connected;
  error_ = was_connected || error != 0 ? error : ECONNRESET;
  state_ = was_connected ? State::ended : State::failed_to_connect;
  if (qp_) guarded([&] { move_qp_to(IBV_QPS_ERR); }, "an rsocket");
  if (was_connected) rdma_disconnect(id_.get());
  wake_waiters();
}

void StreamSocket::close() {
  id_.reset();
  requests_.clear();
  for (const auto& connection : std::exchange(connections_, {})) {
    const std::scoped_lock lock(connection->mutex);
    connection->close();
  }
  qp_.reset();
  mapped_.clear();
  send_region_.reset();
  exposed_region_.reset();
  stream_.reset();
  service_.cancel_timer(*this);
  Socket::close();
}

void StreamSocket::plan_keepalive() {
  if (options_.keeps_alive != 0 && state_ == State::connected)
    service_.set_timer(*this, std::chrono::seconds(options_.keepalive_seconds));
}

void StreamSocket::on_timer() {
  if (state_ == State::listening) answer_requests();
  if (state_ == State::connected) poll();
  if (state_ == State::connected && options_.keeps_alive != 0) stream().send_keepalive();
  plan_keepalive();
}

}  // namespace uroce::verbs::rsockets
