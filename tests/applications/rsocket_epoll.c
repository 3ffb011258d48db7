// Built with the headers of rdma-core 65. One epoll set watches rsockets and a pipe.
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <rdma/rsocket.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static int set, client;
static struct sockaddr_in address = {.sin_family = AF_INET};

static int change(int operation, int descriptor, uint32_t events) {
  return repoll_ctl(set, operation, descriptor, &(struct epoll_event){events, {.fd = descriptor}});
}

/// The descriptor of the next event, or -1.
static int next(int timeout) {
  struct epoll_event event;
  const int count = repoll_wait(set, &event, 1, timeout);
  REQUIRE(count >= 0);
  return count == 1 ? event.data.fd : -1;
}

/// The other thread may be waiting already when the listener joins the set.
static void *watch_and_call(void *listener) {
  REQUIRE(change(EPOLL_CTL_ADD, *(int *)listener, EPOLLIN) == 0);
  REQUIRE(rconnect(client, (struct sockaddr *)&address, sizeof address) == 0);
  return NULL;
}

int main(void) {
  int listener = rsocket(AF_INET, SOCK_STREAM, 0), ends[2];
  socklen_t size = sizeof address;
  address.sin_addr.s_addr = inet_addr("192.0.2.1");
  client = rsocket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(rbind(listener, (struct sockaddr *)&address, size) == 0 && rlisten(listener, 1) == 0);
  REQUIRE(rgetsockname(listener, (struct sockaddr *)&address, &size) == 0);
  REQUIRE((set = repoll_create(0)) >= 0 && next(0) == -1 && next(5) == -1);

  pthread_t caller;
  pthread_create(&caller, NULL, watch_and_call, &listener);
  REQUIRE(next(-1) == listener);
  const int server = raccept(listener, NULL, NULL);
  pthread_join(caller, NULL);
  REQUIRE(change(EPOLL_CTL_MOD, server, EPOLLIN) == -1 && errno == ENOENT);
  REQUIRE(change(EPOLL_CTL_ADD, server, EPOLLIN) == 0 && next(0) == -1);
  REQUIRE(change(EPOLL_CTL_ADD, server, EPOLLIN) == -1 && errno == EEXIST);
  REQUIRE(rsend(client, "it arrived", 11, 0) == 11 && next(-1) == server);

  // With room for one event, two ready descriptors both get a turn.
  REQUIRE(pipe(ends) == 0 && write(ends[1], "", 1) == 1 && change(EPOLL_CTL_ADD, ends[0], EPOLLIN) == 0);
  int from_pipe = 0;
  for (int turn = 0; turn < 6; ++turn) from_pipe += next(0) == ends[0];
  REQUIRE(from_pipe > 0 && from_pipe < 6 && change(EPOLL_CTL_DEL, ends[0], 0) == 0);

  REQUIRE(change(EPOLL_CTL_MOD, server, EPOLLIN | EPOLLONESHOT) == 0 && next(0) == server && next(0) == -1);
  REQUIRE(change(EPOLL_CTL_MOD, server, EPOLLIN) == 0 && next(0) == server);
  char text[11];
  REQUIRE(rrecv(server, text, sizeof text, 0) == 11 && next(0) == -1);
  REQUIRE(rclose(client) == 0 && next(-1) == server && rclose(server) == 0 && next(0) == -1);
  REQUIRE(rclose(set) == 0 && repoll_wait(set, &(struct epoll_event){0}, 1, 0) == -1 && errno == EBADF);
  puts(text);
}
