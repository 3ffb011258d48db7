// usage: fabric msg|shared|rdm|dgram spin|sleep ADDRESS
// Two processes try each operation that libfabric's verbs provider has for that kind of endpoint, and check every byte.
// "shared" is a connected endpoint with a shared receive queue. The first process prints the name of each step that passed.
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition, 0))
#define CALL(call)                                                        \
  do {                                                                    \
    long result;                                                          \
    while ((result = (call)) == -FI_EAGAIN) fi_cq_read(send_cq, NULL, 0); \
    if (result < 0) fail(__LINE__, #call, result);                        \
  } while (0)

enum { largest = 1 << 20 };

static int side, sleeps, other_process;
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_eq *events;
static struct fid_cq *send_cq, *receive_cq;
static struct fid_ep *endpoint, *receiver;
static struct fid_av *addresses;
static struct fid_mr *region;
static fi_addr_t peer;
static struct fi_context2 contexts[2];
static struct {
  unsigned char out[largest], in[largest + 64];
  uint64_t counter, operand, expected, fetched;
} memory;
static struct {
  uint64_t key, base;
} remote;
static void *keys;

static void fail(int line, const char *what, long error) {
  fprintf(stderr, "process %d, line %d: %s: %s\n", side, line, what, error ? fi_strerror(-error) : "false");
  exit(1);
}

static void passed(const char *step) {
  if (side == 0) printf("%s\n", step);
}

/// The provider moves data only while it is called.
static void exchange(void *bytes, size_t size) {
  REQUIRE(write(other_process, bytes, size) == (ssize_t)size);
  while (recv(other_process, bytes, size, MSG_DONTWAIT) != (ssize_t)size) {
    if (send_cq) fi_cq_read(send_cq, NULL, 0);
    usleep(100);
  }
}

static void barrier(void) { exchange(&(char){0}, 1); }

static struct fi_cq_tagged_entry completion(struct fid_cq *queue) {
  struct fi_cq_tagged_entry entry;
  long count;
  do count = sleeps ? fi_cq_sread(queue, &entry, 1, NULL, -1) : fi_cq_read(queue, &entry, 1);
  while (count == -FI_EAGAIN || count == -FI_EINTR);
  struct fi_cq_err_entry error = {0};
  if (count == -FI_EAVAIL && fi_cq_readerr(queue, &error, 0) == 1) count = -error.err;
  if (count != 1) fail(__LINE__, "a completion", count);
  return entry;
}

static unsigned char byte_of(int from, size_t size, size_t index) { return from + size + index * 7 + (index >> 8); }

static void fill(size_t size) {
  for (size_t index = 0; index < size; ++index) memory.out[index] = byte_of(side, size, index);
}

static void check_arrival(size_t size) {
  for (size_t index = 0; index < size; ++index) REQUIRE(memory.in[index] == byte_of(!side, size, index));
  memset(memory.in, 0, size);
}

static void open_domain(void) {
  struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = sleeps ? FI_WAIT_FD : FI_WAIT_NONE};
  if (!(info->caps & FI_TAGGED)) attributes.format = FI_CQ_FORMAT_DATA;
  CALL(fi_domain(fabric, info, &domain, NULL));
  CALL(fi_cq_open(domain, &attributes, &send_cq, NULL));
  CALL(fi_cq_open(domain, &attributes, &receive_cq, NULL));
  const uint64_t rights = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
  CALL(fi_mr_reg(domain, &memory, sizeof memory, rights, 0, 1, 0, &region, NULL));
  keys = fi_mr_desc(region);
  if (info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT) CALL(fi_srx_context(domain, info->rx_attr, &receiver, NULL));
  if (info->ep_attr->type != FI_EP_MSG) CALL(fi_av_open(domain, &(struct fi_av_attr){0}, &addresses, NULL));
}

static void open_endpoint(struct fi_info *description) {
  CALL(fi_endpoint(domain, description, &endpoint, NULL));
  CALL(fi_ep_bind(endpoint, addresses ? &addresses->fid : &events->fid, 0));
  CALL(fi_ep_bind(endpoint, &send_cq->fid, FI_TRANSMIT));
  CALL(fi_ep_bind(endpoint, &receive_cq->fid, FI_RECV));
  if (info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT)
    CALL(fi_ep_bind(endpoint, &receiver->fid, 0));
  else
    receiver = endpoint;
  CALL(fi_enable(endpoint));
}

/// Returns the description of a request. The event must carry `data`.
static struct fi_info *await_event(uint32_t wanted, const char *data) {
  uint64_t room[64] = {0};
  struct fi_eq_cm_entry *entry = (struct fi_eq_cm_entry *)room;
  uint32_t type;
  CALL(fi_eq_sread(events, &type, room, sizeof room, -1, 0));
  REQUIRE(type == wanted && !strcmp((char *)entry->data, data));
  return entry->info;
}

static void connect_endpoints(void) {
  static const char longest[] = "as much private data as a request of the provider holds";
  char name[64] = {0};
  size_t size = sizeof name;
  struct fid_pep *listener;
  if (side == 1) {
    CALL(fi_passive_ep(fabric, info, &listener, NULL));
    CALL(fi_pep_bind(listener, &events->fid, 0));
    CALL(fi_listen(listener));
    CALL(fi_getname(&listener->fid, name, &size));
  }
  exchange(name, sizeof name);
  if (side == 1) {
    CALL(fi_reject(listener, await_event(FI_CONNREQ, "first")->handle, "not yet", 8));
    open_endpoint(await_event(FI_CONNREQ, longest + 1));
    CALL(fi_accept(endpoint, "welcome", 8));
    await_event(FI_CONNECTED, "");
    CALL(fi_close(&listener->fid));
    return;
  }
  info->dest_addr = memcpy(malloc(sizeof name), name, sizeof name);
  info->dest_addrlen = info->src_addrlen;
  open_endpoint(info);
  CALL(fi_connect(endpoint, name, "first", 6));
  struct fi_eq_err_entry error = {0};
  REQUIRE(fi_eq_sread(events, &(uint32_t){0}, (uint64_t[64]){0}, 512, -1, 0) == -FI_EAVAIL);
  CALL(fi_eq_readerr(events, &error, 0));
  REQUIRE(error.err == FI_ECONNREFUSED && error.err_data_size >= 8 && !strcmp(error.err_data, "not yet"));
  passed("reject");
  CALL(fi_close(&endpoint->fid));
  open_endpoint(info);
  CALL(fi_connect(endpoint, name, longest + 1, sizeof longest - 1));
  await_event(FI_CONNECTED, "welcome");
  passed("connect");
}

static void learn_address(void) {
  char name[64] = {0};
  size_t size = sizeof name;
  open_endpoint(info);
  CALL(fi_getname(&endpoint->fid, name, &size));
  exchange(name, sizeof name);
  REQUIRE(fi_av_insert(addresses, name, 1, &peer, 0, NULL) == 1);
}

/// A received datagram starts with its header. The provider sends whatever it is given, so a sent one has no such prefix.
static void messages(void) {
  const size_t prefix = info->ep_attr->msg_prefix_size;
  for (size_t size = 1; size <= largest && size + prefix <= info->ep_attr->max_msg_size; size *= 4)
    for (int is_injected = 0; is_injected <= (size <= info->tx_attr->inject_size); ++is_injected) {
      fill(size);
      CALL(fi_recv(receiver, memory.in, size + prefix, keys, FI_ADDR_UNSPEC, &contexts[0]));
      barrier();
      for (int turn = 0; turn < 2; ++turn)
        if (turn != side) {
          const struct fi_cq_tagged_entry entry = completion(receive_cq);
          REQUIRE(entry.len == size + prefix && (entry.flags & FI_REMOTE_CQ_DATA) && entry.data == size);
        } else if (is_injected) {
          CALL(fi_injectdata(endpoint, memory.out, size, size, peer));
        } else {
          CALL(fi_senddata(endpoint, memory.out, size, keys, size, peer, &contexts[1]));
          completion(send_cq);
        }
      memmove(memory.in, memory.in + prefix, size);
      check_arrival(size);
    }
  passed("send");
}

/// Each is sent before its receive is posted.
static void tagged_messages(void) {
  for (size_t size = 1; size <= largest; size *= 4) {
    fill(size);
    CALL(fi_tsend(endpoint, memory.out, size, keys, peer, size, &contexts[1]));
    barrier();
    CALL(fi_trecv(endpoint, memory.in, size, keys, FI_ADDR_UNSPEC, size, 0, &contexts[0]));
    REQUIRE(completion(receive_cq).tag == size);
    completion(send_cq);
    check_arrival(size);
  }
  passed("tagged");
}

static uint64_t remote_address(void *own) { return remote.base + ((char *)own - (char *)&memory); }

static void reads_and_writes(void) {
  for (size_t size = 1; size <= largest; size *= 4) {
    fill(size);
    barrier();
    CALL(fi_write(endpoint, memory.out, size, keys, peer, remote_address(memory.in), remote.key, &contexts[1]));
    completion(send_cq);
    barrier();
    check_arrival(size);
    CALL(fi_read(endpoint, memory.in, size, keys, peer, remote_address(memory.out), remote.key, &contexts[1]));
    completion(send_cq);
    check_arrival(size);
    barrier();
  }
  passed("rma");
}

static void atomics(void) {
  const uint64_t counter = remote_address(&memory.counter);
  for (int turn = 0; turn < 2; ++turn, barrier())
    for (uint64_t round = 0; turn == side && round < 10; ++round) {
      memory.operand = 3;
      CALL(fi_fetch_atomic(endpoint, &memory.operand, 1, keys, &memory.fetched, keys, peer, counter, remote.key,
                           FI_UINT64, FI_SUM, &contexts[1]));
      completion(send_cq);
      REQUIRE(memory.fetched == round * 10);
      memory.expected = round * 10 + 3;
      memory.operand = round * 10 + 10;
      CALL(fi_compare_atomic(endpoint, &memory.operand, 1, keys, &memory.expected, keys, &memory.fetched, keys, peer,
                             counter, remote.key, FI_UINT64, FI_CSWAP, &contexts[1]));
      completion(send_cq);
      REQUIRE(memory.fetched == memory.expected);
    }
  REQUIRE(memory.counter == 100);
  passed("atomic");
}

static void find_provider(const char *kind, const char *address) {
  struct fi_info *hints = fi_allocinfo();
  const int is_rdm = !strcmp(kind, "rdm"), is_dgram = !strcmp(kind, "dgram");
  hints->fabric_attr->prov_name = strdup(is_rdm ? "verbs;ofi_rxm" : "verbs");
  hints->ep_attr->type = is_rdm ? FI_EP_RDM : is_dgram ? FI_EP_DGRAM : FI_EP_MSG;
  if (!strcmp(kind, "shared")) hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  hints->caps = FI_MSG | (is_dgram ? 0 : FI_RMA | FI_ATOMIC) | (is_rdm ? FI_TAGGED : 0);
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA | FI_MSG_PREFIX;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  hints->domain_attr->cq_data_size = 4;
  CALL(fi_getinfo(FI_VERSION(1, 17), is_dgram ? NULL : address, NULL, is_dgram ? 0 : FI_SOURCE, hints, &info));
  CALL(fi_fabric(info->fabric_attr, &fabric, NULL));
  CALL(fi_eq_open(fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &events, NULL));
}

int main(int count, char **words) {
  int sockets[2], status = 0;
  REQUIRE(count == 4 && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
  side = fork() == 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(30);
  setlinebuf(stdout);
  other_process = sockets[side];
  sleeps = !strcmp(words[2], "sleep");
  find_provider(words[1], words[3]);
  open_domain();
  addresses ? learn_address() : connect_endpoints();
  remote.key = fi_mr_key(region);
  remote.base = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)&memory : 0;
  exchange(&remote, sizeof remote);

  messages();
  if (info->caps & FI_TAGGED) tagged_messages();
  if (info->caps & FI_RMA) reads_and_writes();
  // In libfabric 1.17 the provider gives the device its operands' addresses in place of their values.
  if ((info->caps & FI_ATOMIC) && (addresses || FI_MAJOR(fi_version()) > 1)) atomics();
  barrier();
  if (!addresses) {
    if (side == 1) CALL(fi_shutdown(endpoint, 0));
    if (side == 0) await_event(FI_SHUTDOWN, "");
    passed("shutdown");
    barrier();
  }

  CALL(fi_close(&endpoint->fid));
  if (receiver != endpoint) CALL(fi_close(&receiver->fid));
  if (addresses) CALL(fi_close(&addresses->fid));
  struct fid *const rest[] = {&region->fid, &send_cq->fid, &receive_cq->fid, &domain->fid, &events->fid, &fabric->fid};
  for (size_t index = 0; index < sizeof rest / sizeof *rest; ++index) CALL(fi_close(rest[index]));
  passed("close");
  if (side == 0) wait(&status);
  return status != 0;
}
