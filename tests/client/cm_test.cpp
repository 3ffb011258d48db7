#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

class RdmaCm : public testing::Test {
 protected:
  struct Seen {
    rdma_cm_id* id;
    int status;
    std::string data;
  };

  void TearDown() override {
    for (rdma_cm_id* id : ids) rdma_destroy_ep(id);
    for (rdma_event_channel* channel : {server, client}) rdma_destroy_event_channel(channel);
  }

  sockaddr* at(const char* address, in_port_t port) {
    named = {AF_INET, port, {inet_addr(address)}, {}};
    return reinterpret_cast<sockaddr*>(&named);
  }

  rdma_cm_id* new_id(rdma_event_channel* channel) {
    EXPECT_EQ(rdma_create_id(channel, &ids.emplace_back(), nullptr, RDMA_PS_TCP), 0);
    return ids.back();
  }

  static Seen expect(rdma_event_channel* channel, rdma_cm_event_type type) {
    rdma_cm_event* event = nullptr;
    EXPECT_EQ(rdma_get_cm_event(channel, &event), 0);
    EXPECT_STREQ(rdma_event_str(event->event), rdma_event_str(type));
    const auto* data = static_cast<const char*>(event->param.conn.private_data);
    const Seen seen{event->id, event->status, data != nullptr ? data : ""};
    rdma_ack_cm_event(event);
    return seen;
  }

  static void give_qp(rdma_cm_id* id) {
    ibv_qp_init_attr asked{nullptr, nullptr, nullptr, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
    EXPECT_EQ(rdma_create_qp(id, nullptr, &asked), 0);
  }

  static rdma_conn_param saying(std::string_view text) {
    return {text.data(), static_cast<std::uint8_t>(text.size()), 1, 1, 0, 7, 7, 0, 0};
  }

  rdma_cm_id* bound() {
    rdma_cm_id* id = new_id(server);
    EXPECT_EQ(rdma_bind_addr(id, at("0.0.0.0", 0)), 0);
    return id;
  }

  /// 0, or the error.
  int bind_to(rdma_cm_id* id, const char* address, in_port_t port) {
    sockaddr_in6 six{AF_INET6, port, 0, {}, 0};
    const bool is_six = inet_pton(AF_INET6, address, &six.sin6_addr) == 1;
    return rdma_bind_addr(id, is_six ? reinterpret_cast<sockaddr*>(&six) : at(address, port)) == 0 ? 0 : errno;
  }

  rdma_cm_id* id_with(int option) {
    rdma_cm_id* id = new_id(server);
    int on = 1;
    EXPECT_EQ(rdma_set_option(id, RDMA_OPTION_ID, option, &on, sizeof on), 0);
    return id;
  }

  static bool has_event(const rdma_event_channel* channel) {
    pollfd readable{channel->fd, POLLIN, 0};
    return poll(&readable, 1, 0) == 1;
  }

  rdma_cm_id* call(in_port_t port, const char* address = "127.0.0.1") {
    rdma_cm_id* id = new_id(client);
    EXPECT_EQ(rdma_resolve_addr(id, nullptr, at(address, port), 1000), 0);
    expect(client, RDMA_CM_EVENT_ADDR_RESOLVED);
    EXPECT_EQ(rdma_resolve_route(id, 1000), 0);
    expect(client, RDMA_CM_EVENT_ROUTE_RESOLVED);
    give_qp(id);
    rdma_conn_param too_much = saying(std::string_view(filler.data(), 57));
    EXPECT_EQ(rdma_connect(id, &too_much), -1);
    rdma_conn_param greeting = saying("hello");
    EXPECT_EQ(rdma_connect(id, &greeting), 0);
    return id;
  }

  rdma_event_channel* server = rdma_create_event_channel();
  rdma_event_channel* client = rdma_create_event_channel();
  std::vector<rdma_cm_id*> ids;
  sockaddr_in named{};
  std::array<char, 64> filler{};
};

TEST_F(RdmaCm, ACallerWaitsUntilABoundPortListens) {
  rdma_cm_id* listener = bound();
  rdma_cm_id* caller = call(rdma_get_src_port(listener));
  bound();  // the daemon answers this after it has seen the request
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  const Seen request = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
  ids.push_back(request.id);
  EXPECT_EQ(request.data, "hello");
  EXPECT_EQ(rdma_get_dst_port(request.id), rdma_get_src_port(caller));

  rdma_conn_param answer = saying("welcome");
  EXPECT_EQ(rdma_accept(request.id, &answer), -1);  // it has no QP yet
  give_qp(request.id);
  ASSERT_EQ(rdma_accept(request.id, &answer), 0);
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_ESTABLISHED).data, "welcome");
  expect(server, RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_disconnect(caller), 0);
  expect(server, RDMA_CM_EVENT_DISCONNECTED);
  expect(client, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(caller->qp->state, IBV_QPS_ERR);
  EXPECT_EQ(expect(server, RDMA_CM_EVENT_TIMEWAIT_EXIT).id, request.id);
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_TIMEWAIT_EXIT).id, caller);
}

TEST_F(RdmaCm, AnIdThatIsDestroyedInTimeWaitHearsNoMore) {
  rdma_cm_id* listener = bound();
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  rdma_cm_id* caller = call(rdma_get_src_port(listener));
  rdma_cm_id* accepted = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id;
  give_qp(accepted);
  ASSERT_EQ(rdma_accept(accepted, nullptr), 0);
  expect(client, RDMA_CM_EVENT_ESTABLISHED);
  expect(server, RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_disconnect(caller), 0);
  expect(server, RDMA_CM_EVENT_DISCONNECTED);
  rdma_destroy_ep(accepted);
  expect(client, RDMA_CM_EVENT_DISCONNECTED);
  expect(client, RDMA_CM_EVENT_TIMEWAIT_EXIT);
  EXPECT_FALSE(has_event(server));
}

TEST_F(RdmaCm, GivesTheReasonForARefusal) {
  call(htons(1));
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_REJECTED).status, 8);

  rdma_cm_id* listener = bound();
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  call(rdma_get_src_port(listener));
  ids.push_back(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id);
  ASSERT_EQ(rdma_reject(ids.back(), "busy", 4), 0);
  const Seen refusal = expect(client, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(std::pair(refusal.status, refusal.data), std::pair(28, std::string("busy")));
}

TEST_F(RdmaCm, ALocalCallerWaitsAMomentForTheNextListener) {
  rdma_cm_id* first = bound();
  const in_port_t port = rdma_get_src_port(first);
  call(port);
  rdma_destroy_id(first);
  std::erase(ids, first);
  rdma_cm_id* second = new_id(server);
  ASSERT_EQ(rdma_bind_addr(second, at("0.0.0.0", port)), 0);
  ASSERT_EQ(rdma_listen(second, 1), 0);
  ids.push_back(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id);
}

TEST_F(RdmaCm, EachAddressHasPortsOfItsOwn) {
  const in_port_t port = htons(7001);
  const std::array addresses{"127.0.0.1", "127.0.0.2"};
  for (const char* address : addresses) {
    ASSERT_EQ(bind_to(new_id(server), address, port), 0);
    ids.back()->context = const_cast<char*>(address);
    ASSERT_EQ(rdma_listen(ids.back(), 1), 0);
  }
  EXPECT_EQ(bind_to(new_id(server), "127.0.0.2", port), EADDRINUSE);
  EXPECT_EQ(bind_to(new_id(server), "0.0.0.0", port), EADDRNOTAVAIL);
  EXPECT_EQ(bind_to(new_id(server), "::1", port), 0);

  for (const char* address : addresses) {
    call(port, address);
    rdma_cm_id* callee = ids.emplace_back(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id);
    EXPECT_EQ(callee->context, address);
    EXPECT_EQ(callee->route.addr.src_sin.sin_addr.s_addr, inet_addr(address));
    give_qp(callee);
    ASSERT_EQ(rdma_accept(callee, nullptr), 0);
    expect(client, RDMA_CM_EVENT_ESTABLISHED);
    expect(server, RDMA_CM_EVENT_ESTABLISHED);
  }
  call(port, "127.0.0.3");
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_REJECTED).status, 8);
}

TEST_F(RdmaCm, AnIpv6WildcardTakesIpv4UnlessItIsToldNotTo) {
  const in_port_t port = rdma_get_src_port(bound());
  EXPECT_EQ(bind_to(new_id(server), "::", port), EADDRNOTAVAIL);
  EXPECT_EQ(bind_to(id_with(RDMA_OPTION_ID_AFONLY), "::", port), 0);

  rdma_cm_id* both = new_id(server);
  ASSERT_EQ(bind_to(both, "::", 0), 0);
  ASSERT_EQ(rdma_listen(both, 1), 0);
  call(rdma_get_src_port(both));
  ids.push_back(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id);
  EXPECT_TRUE(IN6_IS_ADDR_V4MAPPED(&ids.back()->route.addr.dst_sin6.sin6_addr));
}

TEST_F(RdmaCm, IdsShareAnAddressOnlyUntilOneListens) {
  const in_port_t port = htons(7002);
  rdma_cm_id* first = id_with(RDMA_OPTION_ID_REUSEADDR);
  ASSERT_EQ(bind_to(first, "127.0.0.1", port), 0);
  EXPECT_EQ(bind_to(new_id(server), "127.0.0.1", port), EADDRINUSE);
  ASSERT_EQ(bind_to(id_with(RDMA_OPTION_ID_REUSEADDR), "127.0.0.1", port), 0);
  EXPECT_EQ(rdma_listen(first, 1), -1);
  EXPECT_EQ(errno, EADDRINUSE);
  rdma_destroy_id(ids.back());
  ids.pop_back();
  EXPECT_EQ(rdma_listen(first, 1), 0);
  EXPECT_EQ(bind_to(id_with(RDMA_OPTION_ID_REUSEADDR), "127.0.0.1", port), EADDRINUSE);
}

TEST_F(RdmaCm, TheBacklogCountsRequestsThatAreNotYetRead) {
  rdma_cm_id* listener = bound();
  ASSERT_EQ(rdma_listen(listener, 2), 0);
  for (int callers = 0; callers < 3; ++callers) call(rdma_get_src_port(listener));
  // None is accepted, and yet the third arrives.
  for (int callers = 0; callers < 3; ++callers) ids.push_back(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).id);
  EXPECT_FALSE(has_event(client));
}

TEST_F(RdmaCm, NegotiatesNoOptionsThroughEce) {
  rdma_cm_id* id = new_id(client);
  ibv_ece options{};
  EXPECT_EQ(rdma_set_local_ece(id, &options), -1);
  options = {0x15B3, 1, 0};
  EXPECT_EQ(rdma_set_local_ece(id, &options), 0);
  EXPECT_EQ(rdma_get_remote_ece(id, &options), 0);
  EXPECT_EQ(std::pair(options.vendor_id, options.options), std::pair(0U, 0U));
}

TEST_F(RdmaCm, AnIdOfRcTakesAnXrcQpButNoDatagramQp) {
  rdma_cm_id* id = new_id(server);
  ASSERT_EQ(rdma_bind_addr(id, at("127.0.0.1", 0)), 0);
  ibv_qp_init_attr asked{nullptr, nullptr, nullptr, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_UD, 0};
  EXPECT_EQ(rdma_create_qp(id, nullptr, &asked), -1);
  asked.qp_type = IBV_QPT_XRC_SEND;
  ASSERT_EQ(rdma_create_qp(id, nullptr, &asked), 0);
  EXPECT_EQ(id->qp->qp_type, IBV_QPT_XRC_SEND);
}

TEST_F(RdmaCm, BindsOnlyFreePortsOfThisHost) {
  const in_port_t taken = rdma_get_src_port(bound());
  rdma_cm_id* id = new_id(server);
  EXPECT_EQ(rdma_bind_addr(id, at("127.0.0.1", taken)), -1);
  EXPECT_EQ(errno, EADDRNOTAVAIL);  // as Linux says where one of the two is a wildcard
  EXPECT_EQ(rdma_bind_addr(id, at("198.51.100.77", 0)), -1);
  EXPECT_EQ(errno, EADDRNOTAVAIL);
  rdma_destroy_id(ids.front());
  ids.erase(ids.begin());
  EXPECT_EQ(rdma_bind_addr(id, at("127.0.0.1", taken)), 0);

  ASSERT_EQ(rdma_resolve_addr(new_id(client), nullptr, at("198.51.100.77", taken), 1000), 0);
  EXPECT_EQ(expect(client, RDMA_CM_EVENT_ADDR_ERROR).status, -ENETUNREACH);
}

}  // namespace
}  // namespace uroce::verbs_test
