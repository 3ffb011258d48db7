/* Small programs on two connected QPs, most of them with a bug that a quick device hides. The argument names one. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), exit(3)))

enum { size = 4096 };
static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_cq* cq;
static struct ibv_qp *sender, *receiver;
static struct ibv_mr *source_mr, *target_mr;
static char *source, *target;

static void connect_qp(struct ibv_qp* qp, struct ibv_qp* peer) {
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                             .path_mtu = IBV_MTU_1024,
                             .dest_qp_num = peer->qp_num,
                             .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                             .ah_attr = {.is_global = 1, .port_num = 1},
                             .max_rd_atomic = 1,
                             .max_dest_rd_atomic = 1,
                             .port_num = 1,
                             .timeout = 20,
                             .retry_cnt = 7};
  REQUIRE(ibv_query_gid(context, 1, 0, &attr.ah_attr.grh.dgid) == 0);
  REQUIRE(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS) == 0);
  attr.qp_state = IBV_QPS_RTR;
  REQUIRE(ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
  attr.qp_state = IBV_QPS_RTS;
  REQUIRE(ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                            IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

static void set_up(void) {
  const int rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  struct ibv_device** devices = ibv_get_device_list(NULL);
  REQUIRE((context = ibv_open_device(devices[0])) != NULL);
  ibv_free_device_list(devices);
  pd = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 16, NULL, NULL, 0);
  struct ibv_qp_init_attr asked = {.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 16}, .qp_type = IBV_QPT_RC};
  REQUIRE((sender = ibv_create_qp(pd, &asked)) != NULL && (receiver = ibv_create_qp(pd, &asked)) != NULL);
  connect_qp(sender, receiver);
  connect_qp(receiver, sender);
  /* Left uninitialised beyond the text, as a NIC allows. */
  source_mr = ibv_reg_mr(pd, source = malloc(size), size, rights);
  target_mr = ibv_reg_mr(pd, target = calloc(1, size), size, rights);
  strcpy(source, "first");
  printf("%#x\n", sender->qp_num);
}

static void tear_down(void) {
  REQUIRE(ibv_destroy_qp(sender) == 0 && ibv_destroy_qp(receiver) == 0 && ibv_destroy_cq(cq) == 0);
  REQUIRE((source_mr == NULL || ibv_dereg_mr(source_mr) == 0) && ibv_dereg_mr(target_mr) == 0);
  REQUIRE(ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
  free(source);
  free(target);
}

static void post(uint64_t id, enum ibv_wr_opcode opcode, unsigned flags) {
  struct ibv_sge sge = {(uintptr_t)source, (flags & IBV_SEND_INLINE) != 0 ? 16 : size, source_mr->lkey};
  struct ibv_send_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = flags}, *bad;
  wr.wr.rdma.remote_addr = (uintptr_t)target;
  wr.wr.rdma.rkey = target_mr->rkey;
  REQUIRE(ibv_post_send(sender, &wr, &bad) == 0);
}

static void post_receive(void) {
  struct ibv_sge sge = {(uintptr_t)target, size, target_mr->lkey};
  struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;
  REQUIRE(ibv_post_recv(receiver, &wr, &bad) == 0);
}

static struct ibv_wc await_completion(void) {
  struct ibv_wc wc;
  while (ibv_poll_cq(cq, 1, &wc) == 0) continue;
  return wc;
}

/* Makes no verbs call. */
static void await_target(void) {
  while (((volatile char*)target)[0] == 0) usleep(100);
}

static void is_correct(void) {
  post(1, IBV_WR_RDMA_WRITE, IBV_SEND_INLINE);
  strcpy(source, "second");
  await_target();
  REQUIRE(target[0] == 'f');
  post(2, IBV_WR_RDMA_WRITE, 0);
  post(3, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
  REQUIRE(await_completion().wr_id == 3 && strcmp(target, "second") == 0);
  /* The fence makes the WRITE wait for what the READ puts in its buffer. */
  strcpy(target, "third");
  post(4, IBV_WR_RDMA_READ, 0);
  post(5, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED | IBV_SEND_FENCE);
  REQUIRE(await_completion().wr_id == 5 && strcmp(target, "third") == 0);
  /* The receive proves that the buffer has been read. */
  post_receive();
  post(6, IBV_WR_SEND, 0);
  REQUIRE(await_completion().opcode == IBV_WC_RECV);
  strcpy(source, "fourth");
  post(7, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
  REQUIRE(await_completion().wr_id == 7 && strcmp(target, "fourth") == 0);
}

static void reuses_at_once(void) {
  post(42, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
  strcpy(source, "second");
  await_completion();
}

static void reuses_unsignalled(void) {
  post(42, IBV_WR_RDMA_WRITE, 0);
  strcpy(source, "second");
  post(43, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
  await_completion();
}

static void reuses_later(void) {
  post_receive();
  post(42, IBV_WR_SEND, IBV_SEND_SIGNALED);
  await_target();
  strcpy(source, "second");
  await_completion();
}

/* Each round would be enough, unless the program loses its CPU just after the post. */
static void deregisters_at_once(void) {
  for (int round = 0; round < 100; ++round) {
    post(42, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
    ibv_dereg_mr(source_mr);
    const struct ibv_wc wc = await_completion();
    source_mr = ibv_reg_mr(pd, source, size, 0);
    if (wc.status != IBV_WC_SUCCESS) break;
  }
}

static void polls_once(void) {
  struct ibv_wc wc;
  post(42, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
  await_target();
  usleep(10000);
  REQUIRE(ibv_poll_cq(cq, 1, &wc) == 1);
}

static void destroys_twice(void) {
  ibv_dereg_mr(source_mr);
  ibv_dereg_mr(source_mr);
  source_mr = NULL;
}

int main(int argc, char** argv) {
#define CASE(name) \
  if (argc == 2 && strcmp(argv[1], #name) == 0) run = name
  void (*run)(void) = NULL;
  CASE(is_correct);
  CASE(reuses_at_once);
  CASE(reuses_unsignalled);
  CASE(reuses_later);
  CASE(deregisters_at_once);
  CASE(polls_once);
  CASE(destroys_twice);
  REQUIRE(run != NULL);
  set_up();
  run();
  tear_down();
  return 0;
}
