/* One message between two threads, through synchronous IDs. The tests build it with ASan and with TSan. */
#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (perror(#holds), exit(1)))

static struct rdma_cm_id* endpoint(int flags) {
  struct rdma_addrinfo hints = {.ai_flags = flags}, *info;
  struct ibv_qp_init_attr qp = {.cap = {2, 2, 1, 1, 64}, .sq_sig_all = 1};
  struct rdma_cm_id* id;
  REQUIRE(rdma_getaddrinfo("127.0.0.1", "7001", &hints, &info) == 0 && rdma_create_ep(&id, info, NULL, &qp) == 0);
  rdma_freeaddrinfo(info);
  return id;
}

static void* send_one(void* text) {
  struct rdma_cm_id* id = endpoint(0);
  struct ibv_wc wc;
  REQUIRE(rdma_connect(id, NULL) == 0 && rdma_post_send(id, NULL, text, strlen(text) + 1, NULL, IBV_SEND_INLINE) == 0);
  REQUIRE(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
  rdma_destroy_ep(id);
  return NULL;
}

int main(void) {
  struct rdma_cm_id *listener = endpoint(RAI_PASSIVE), *id;
  char text[64];
  struct ibv_wc wc;
  pthread_t sender;
  REQUIRE(rdma_listen(listener, 1) == 0 && pthread_create(&sender, NULL, send_one, "it arrived") == 0);
  REQUIRE(rdma_get_request(listener, &id) == 0);
  rdma_destroy_ep(listener);
  struct ibv_mr* mr = rdma_reg_msgs(id, text, sizeof text);
  REQUIRE(rdma_post_recv(id, NULL, text, sizeof text, mr) == 0 && rdma_accept(id, NULL) == 0);
  REQUIRE(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
  puts(text);
  pthread_join(sender, NULL);
  rdma_dereg_mr(mr);
  rdma_destroy_ep(id);
  return 0;
}
