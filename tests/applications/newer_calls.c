// Built with the headers of rdma-core 65. It tries the calls and the structs that are newer than Debian 12's.
#include <arpa/inet.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static void port_and_device(struct ibv_context *context) {
  struct ibv_port_attr port;
  memset(&port, 0xff, sizeof port);
  REQUIRE(ibv_query_port(context, 1, &port) == 0 && port.state == IBV_PORT_ACTIVE);
  REQUIRE(port.active_speed_ex == 0 || port.active_speed_ex == port.active_speed);
  uint64_t speed;
  REQUIRE(ibv_query_port_speed(context, 1, &speed) == 0);
  printf("%lu Gb/s\n", speed / 10);
  REQUIRE(ibv_query_port_speed(context, 257, &speed) == EINVAL);
  REQUIRE(ibv_query_comp_cntr_caps(context, &(struct ibv_comp_cntr_caps){0}) == EOPNOTSUPP);
  REQUIRE(!ibv_create_comp_cntr(context, &(struct ibv_comp_cntr_init_attr){0}) && errno == EOPNOTSUPP);
  REQUIRE(!ibv_alloc_dmah(context, &(struct ibv_dmah_init_attr){0}) && errno == EOPNOTSUPP);
}

static struct ibv_qp *looped_qp(struct ibv_pd *pd, struct ibv_cq *cq) {
  struct ibv_qp_init_attr_ex asked = {.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC, .pd = pd,
                                      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                      .send_ops_flags = IBV_QP_EX_WITH_FLUSH};
  REQUIRE(!ibv_create_qp_ex(pd->context, &asked) && errno == EOPNOTSUPP);
  asked.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
  struct ibv_qp *qp = ibv_create_qp_ex(pd->context, &asked);
  REQUIRE(qp);
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num, .port_num = 1,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE, .timeout = 18, .retry_cnt = 7,
                           .ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 1}};
  REQUIRE(ibv_query_gid(pd->context, 1, 0, &to.ah_attr.grh.dgid) == 0);
  const int masks[] = {
      IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
  for (int step = 0; step < 3; ++step, ++to.qp_state) REQUIRE(ibv_modify_qp(qp, &to, IBV_QP_STATE | masks[step]) == 0);
  return qp;
}

static void regions(struct ibv_context *context) {
  struct ibv_pd *pd = ibv_alloc_pd(context);
  struct ibv_buf *buffer;
  REQUIRE(!ibv_alloc_buf(pd, 0, &buffer) && errno == EINVAL);
  char *source = ibv_alloc_buf(pd, 100, &buffer), target[100] = {0};
  REQUIRE(source && (uintptr_t)source % 4096 == 0);
  REQUIRE(ibv_export_buf_dmabuf_fd(buffer) == -1 && errno == ENODATA);
  REQUIRE(!ibv_reg_buf_mr(pd, buffer, source + 1, 100, 0) && errno == EINVAL);
  REQUIRE(!ibv_reg_buf_mr(pd, buffer, source - 1, 1, 0) && errno == EINVAL);
  REQUIRE(!ibv_reg_buf_mr(ibv_alloc_pd(context), buffer, source, 100, 0) && errno == EINVAL);
  struct ibv_mr *from = ibv_reg_buf_mr(pd, buffer, source, 100, 0);

  struct ibv_mr_init_attr asked = {.length = 100, .access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
                                   .iova = 0x7000 + (uintptr_t)target % 4096, .addr = target};
  REQUIRE(!ibv_reg_mr_ex(pd, &asked) && errno == EINVAL);
  asked.comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_FD;
  REQUIRE(!ibv_reg_mr_ex(pd, &asked) && errno == EINVAL);
  asked.comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA;
  struct ibv_mr *to = ibv_reg_mr_ex(pd, &asked);
  REQUIRE(from && to);

  struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
  struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(looped_qp(pd, cq));
  strcpy(source, "it arrived");
  ibv_wr_start(qp);
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_rdma_write(qp, to->rkey, asked.iova);
  ibv_wr_set_sge(qp, from->lkey, (uintptr_t)source, 100);
  REQUIRE(ibv_wr_complete(qp) == 0);
  struct ibv_wc done;
  while (ibv_poll_cq(cq, 1, &done) == 0) continue;
  REQUIRE(done.status == IBV_WC_SUCCESS && ibv_dereg_mr(from) == 0);
  ibv_free_buf(buffer);
  puts(target);
}

static struct rdma_cm_event next_event(struct rdma_event_channel *channel) {
  struct rdma_cm_event *event;
  REQUIRE(rdma_get_cm_event(channel, &event) == 0);
  const struct rdma_cm_event copy = *event;
  rdma_ack_cm_event(event);
  puts(rdma_event_str(copy.event));
  return copy;
}

static void events(void) {
  struct rdma_event_channel *channel = rdma_create_event_channel();
  struct rdma_cm_id *id;
  struct rdma_addrinfo *found;
  REQUIRE(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
  REQUIRE(rdma_query_addrinfo(id, &found) == -1 && errno == ENOENT);
  REQUIRE(rdma_resolve_addrinfo(id, NULL, "1", &(struct rdma_addrinfo){.ai_flags = RAI_SA}) == -1);
  REQUIRE(rdma_resolve_addrinfo(id, "no number", "1", &(struct rdma_addrinfo){.ai_flags = RAI_NUMERICHOST}) == 0);
  REQUIRE(next_event(channel).status != 0);
  REQUIRE(rdma_resolve_addrinfo(id, "192.0.2.1", "7471", NULL) == 0 && next_event(channel).status == 0);
  REQUIRE(rdma_query_addrinfo(id, &found) == 0);
  const struct sockaddr_in *address = (struct sockaddr_in *)found->ai_dst_addr;
  printf("%s:%d\n", inet_ntoa(address->sin_addr), ntohs(address->sin_port));
  rdma_freeaddrinfo(found);

  REQUIRE(rdma_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0) == -1 && errno == EINVAL);
  REQUIRE(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 5, 1ULL << 40) == 0);
  const struct rdma_cm_event written = next_event(channel);
  REQUIRE(written.id == id && written.status == 5 && written.param.arg == 1ULL << 40 && rdma_destroy_id(id) == 0);
}

int main(void) {
  struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  port_and_device(context);
  regions(context);
  events();
}
