// Lets `uroce conform` test any verbs device: run it with "respond" for --reset, and with "request" for --start.
// "respond FILE" overwrites that file with its region, for --memory to print. It must be in memory, as in /dev/shm.
// Build it with: cc conform_device.c -o conform_device -libverbs
#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { region_bytes = 1 << 16, receives = 8, most_requests = 64 };

static struct ibv_context *context;
static struct ibv_pd *domain;
static struct ibv_cq *cq;

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "conform_device: %s failed: %m\n", what);
  exit(2);
}

static const char *text(const char *name) {
  require(getenv(name) != NULL, name);
  return getenv(name);
}

static uint64_t number(const char *name) { return strtoull(text(name), NULL, 0); }

static union ibv_gid gid_of(const char *address) {
  union ibv_gid gid = {.raw = {[10] = 0xff, 0xff}};
  require(inet_pton(AF_INET, address, &gid.raw[12]) == 1 || inet_pton(AF_INET6, address, gid.raw) == 1, address);
  return gid;
}

// Opens the device that has the address, and returns the index of its RoCEv2 GID.
static int open_device(void) {
  const union ibv_gid own = gid_of(text("CONFORM_DEVICE_IP"));
  for (struct ibv_device **device = ibv_get_device_list(NULL); device != NULL && *device != NULL; ++device) {
    context = ibv_open_device(*device);
    struct ibv_gid_entry entry;
    for (int index = 0; context != NULL && index < 64; ++index)
      if (ibv_query_gid_ex(context, 1, index, &entry, 0) == 0 && entry.gid_type == IBV_GID_TYPE_ROCE_V2 &&
          memcmp(&entry.gid, &own, sizeof own) == 0)
        return index;
  }
  require(0, "finding a device with that address");
  return -1;
}

static struct ibv_mr *new_region(const char *path, int access) {
  const int file = path != NULL ? open(path, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600) : -1;
  require(path == NULL || (file >= 0 && ftruncate(file, region_bytes) == 0), path);
  void *bytes = mmap(NULL, region_bytes, PROT_READ | PROT_WRITE, path != NULL ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
  require(bytes != MAP_FAILED, "mmap");
  struct ibv_mr *region = ibv_reg_mr(domain, bytes, region_bytes, IBV_ACCESS_LOCAL_WRITE | access);
  require(region != NULL, "ibv_reg_mr");
  return region;
}

static struct ibv_qp *connect_qp(int is_requester) {
  const int gid_index = open_device();
  const int is_rc = strcmp(text("CONFORM_TRANSPORT"), "rc") == 0;
  domain = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 2 * most_requests, NULL, NULL, 0);
  struct ibv_qp_init_attr init = {.send_cq = cq, .recv_cq = cq, .cap = {most_requests, receives, 1, 1, 0},
                                  .qp_type = is_rc ? IBV_QPT_RC : IBV_QPT_UC, .sq_sig_all = 1};
  struct ibv_qp *qp = ibv_create_qp(domain, &init);
  require(qp != NULL, "ibv_create_qp");

  struct ibv_qp_attr attributes = {
      .qp_state = IBV_QPS_INIT, .port_num = 1,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | (is_rc ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0),
      .path_mtu = __builtin_ctz(number("CONFORM_MTU")) - 7, .dest_qp_num = number("CONFORM_TESTER_QP"),
      .rq_psn = number("CONFORM_PSN"), .sq_psn = number("CONFORM_PSN"), .max_dest_rd_atomic = 16, .min_rnr_timer = 1,
      .ah_attr = {.is_global = 1, .port_num = 1,
                  .grh = {.dgid = gid_of(text("CONFORM_TESTER_IP")), .sgid_index = gid_index, .hop_limit = 64}}};
  require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0, "INIT");
  attributes.qp_state = IBV_QPS_RTR;
  require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                             (is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0)) == 0, "RTR");
  attributes.qp_state = IBV_QPS_RTS;
  if (is_requester) {
    attributes.timeout = number("CONFORM_ACK_TIMEOUT");
    attributes.retry_cnt = number("CONFORM_RETRIES");
    attributes.rnr_retry = number("CONFORM_RNR_RETRIES");
    attributes.max_rd_atomic = number("CONFORM_READS");
  }
  const int of_rc = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | (is_rc ? of_rc : 0)) == 0, "RTS");
  return qp;
}

// uroce closes the standard input when it is done with this process.
static int is_dismissed(int milliseconds) { return poll(&(struct pollfd){.events = POLLIN}, 1, milliseconds) > 0; }

static int respond(const char *path) {
  struct ibv_qp *qp = connect_qp(0);
  struct ibv_mr *open = new_region(path, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
  struct ibv_mr *readable = new_region(NULL, IBV_ACCESS_REMOTE_READ), *writable = new_region(NULL, IBV_ACCESS_REMOTE_WRITE);
  struct ibv_mr *inbox = new_region(NULL, 0);
  struct ibv_sge buffer = {(uintptr_t)inbox->addr, region_bytes, inbox->lkey};
  struct ibv_recv_wr receive = {.sg_list = &buffer, .num_sge = 1}, *refused;
  for (int count = 0; count < receives; ++count) require(ibv_post_recv(qp, &receive, &refused) == 0, "ibv_post_recv");
  printf("ready peer-qp=%u psn=%s rkey=%u remote-address=%p length=%d read-only=%u@%p write-only=%u@%p receives=%d\n",
         qp->qp_num, text("CONFORM_PSN"), open->rkey, open->addr, region_bytes, readable->rkey, readable->addr,
         writable->rkey, writable->addr, receives);
  fflush(stdout);
  while (!is_dismissed(-1)) continue;
  return 0;
}

static int request(void) {
  static const char *const names[] = {
      [IBV_WR_RDMA_WRITE] = "write", [IBV_WR_RDMA_WRITE_WITH_IMM] = "write-imm", [IBV_WR_SEND] = "send",
      [IBV_WR_SEND_WITH_IMM] = "send-imm", [IBV_WR_RDMA_READ] = "read", [IBV_WR_ATOMIC_CMP_AND_SWP] = "compare-swap",
      [IBV_WR_ATOMIC_FETCH_AND_ADD] = "fetch-add"};
  struct ibv_qp *qp = connect_qp(1);
  struct ibv_mr *own = new_region(NULL, 0);
  for (int at = 0; at < region_bytes; ++at) ((unsigned char *)own->addr)[at] = at % 251;
  struct ibv_sge buffer = {(uintptr_t)own->addr, number("CONFORM_SIZE"), own->lkey};
  struct ibv_send_wr send = {.sg_list = &buffer, .num_sge = buffer.length != 0}, *refused;
  while (send.opcode < IBV_WR_ATOMIC_FETCH_AND_ADD && strcmp(names[send.opcode], text("CONFORM_OPERATION")) != 0)
    ++send.opcode;
  send.wr.rdma.remote_addr = number("CONFORM_REMOTE_ADDRESS");
  *(send.opcode > IBV_WR_RDMA_READ ? &send.wr.atomic.rkey : &send.wr.rdma.rkey) = number("CONFORM_RKEY");
  printf("ready peer-qp=%u\n", qp->qp_num);
  fflush(stdout);

  int left = number("CONFORM_COUNT");
  for (int count = 0; count < left; ++count) require(ibv_post_send(qp, &send, &refused) == 0, "ibv_post_send");
  for (struct ibv_wc done; left > 0;)
    if (ibv_poll_cq(cq, 1, &done) == 1) {
      if (done.status != IBV_WC_SUCCESS) return 1;
      --left;
    } else if (is_dismissed(1)) {
      return 2;
    }
  return 0;
}

int main(int argc, char **argv) {
  if ((argc == 2 || argc == 3) && strcmp(argv[1], "respond") == 0) return respond(argv[2]);
  if (argc == 2 && strcmp(argv[1], "request") == 0) return request();
  fprintf(stderr, "usage: conform_device respond [FILE] | request\n");
  return 2;
}
