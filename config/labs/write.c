// Lab 3: write into the server's memory, and let it know.
#include "connected.h"

enum { SIZE = 2500, OFFSET = 1000 };

int main(void) {
  struct end client = open_end(100), server = open_end(500);
  connect_ends(&client, &server);
  memset(client.buffer, 'x', SIZE);
  // A real server would send these two to its client.
  const uint64_t address = (uintptr_t)server.buffer;
  const uint32_t rkey = server.mr->rkey;

  // This receive has no buffer. It is only there to be completed.
  struct ibv_recv_wr receive = {0}, *refused;
  ibv_post_recv(server.qp, &receive, &refused);

  // TODO: write the client's first SIZE bytes to OFFSET in the server's buffer. The request names that place in
  // wr.rdma.remote_addr and wr.rdma.rkey. With IBV_WR_RDMA_WRITE the server would never learn of it, so use
  // IBV_WR_RDMA_WRITE_WITH_IMM.
  // BEGIN SOLUTION
  struct ibv_sge data = part_of(&client, 0, SIZE);
  struct ibv_send_wr request = {.sg_list = &data, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                .wr.rdma = {.remote_addr = address + OFFSET, .rkey = rkey}};
  post(&client, &request);
  // END SOLUTION

  await(&client);
  await(&server);
  check(memcmp(server.buffer + OFFSET, client.buffer, SIZE) == 0 && server.buffer[OFFSET - 1] == 0,
        "The data is not at OFFSET in the server's buffer.");
  puts("The data is in the server's memory, and the server has copied nothing.");
}
