// What the labs share. One program plays both the client and the server, each with a QP and a buffer of its own. They
// still reach each other only by packets, as two hosts would.
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUFFER_BYTES = 8192 };

struct end {
  struct ibv_qp *qp;  // sends and receives
  struct ibv_cq *cq;  // says when a request has finished
  char *buffer;
  struct ibv_mr *mr;  // the buffer, registered. Your own requests name it by mr->lkey, and the peer's by mr->rkey
  union ibv_gid gid;  // the end's address
  uint32_t psn;       // the number of the first packet that it sends
};

static inline void check(int holds, const char *problem) {
  if (holds) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

// Makes an end whose QP is in the state INIT. It has no peer yet.
static inline struct end open_end(uint32_t psn) {
  static struct ibv_pd *pd;
  if (pd == NULL) {
    struct ibv_device **devices = ibv_get_device_list(NULL);
    check(devices != NULL && devices[0] != NULL, "There is no RDMA device. Start this program with `uroce run`.");
    pd = ibv_alloc_pd(ibv_open_device(devices[0]));
    ibv_free_device_list(devices);
  }
  const int access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  struct end end = {.cq = ibv_create_cq(pd->context, 64, NULL, NULL, 0), .buffer = calloc(1, BUFFER_BYTES), .psn = psn};
  end.mr = ibv_reg_mr(pd, end.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE | access);
  struct ibv_qp_init_attr sizes = {
      .send_cq = end.cq, .recv_cq = end.cq, .cap = {16, 16, 1, 1, 0}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  end.qp = ibv_create_qp(pd, &sizes);
  struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = access};
  ibv_modify_qp(end.qp, &init, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  ibv_query_gid(pd->context, 1, 0, &end.gid);
  return end;
}

// What every connection of the labs has in common. It lacks the peer's address and QP, and both PSNs.
static inline struct ibv_qp_attr usual_attributes(void) {
  return (struct ibv_qp_attr){.path_mtu = IBV_MTU_1024, .max_dest_rd_atomic = 4, .max_rd_atomic = 4,
                              .min_rnr_timer = 14, .timeout = 14, .retry_cnt = 2, .rnr_retry = 2,
                              .ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 64}};
}

// Moves the QP to "ready to receive", and then to "ready to send".
static inline void bring_up(struct end *end, struct ibv_qp_attr attributes) {
  attributes.qp_state = IBV_QPS_RTR;
  check(attributes.dest_qp_num != 0 &&
            ibv_modify_qp(end->qp, &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                          IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0,
        "The QP cannot become ready to receive. It needs its peer's address and QP number.");
  attributes.qp_state = IBV_QPS_RTS;
  check(ibv_modify_qp(end->qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                      IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0, "The QP cannot become ready to send.");
}

// A part of the end's own buffer, as a request names it.
static inline struct ibv_sge part_of(const struct end *end, size_t offset, uint32_t length) {
  return (struct ibv_sge){.addr = (uintptr_t)end->buffer + offset, .length = length, .lkey = end->mr->lkey};
}

static inline void post(struct end *end, struct ibv_send_wr *request) {
  struct ibv_send_wr *refused;
  check(ibv_post_send(end->qp, request, &refused) == 0, "ibv_post_send refused the request.");
}

// Waits for the end's next completion, and stops the program if that is an error.
static inline struct ibv_wc await(struct end *end) {
  struct ibv_wc done;
  for (const time_t start = time(NULL); ibv_poll_cq(end->cq, 1, &done) == 0;)
    check(time(NULL) < start + 5, "No completion came. Has the request been posted?");
  if (done.status != IBV_WC_SUCCESS) fprintf(stderr, "A request failed: ");
  check(done.status == IBV_WC_SUCCESS, ibv_wc_status_str(done.status));
  return done;
}
