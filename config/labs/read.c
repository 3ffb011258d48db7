// Lab 4: follow a pointer in the server's memory, with no help from the server.
#include "connected.h"

struct header {
  uint32_t offset, length;
};

// Fetches `length` bytes from `offset` in the server's buffer, to the start of the client's.
static void fetch(struct end *client, uint64_t address, uint32_t rkey, uint32_t offset, uint32_t length) {
  // TODO: post an IBV_WR_RDMA_READ. The data is there only once await() has returned.
  // BEGIN SOLUTION
  struct ibv_sge room = part_of(client, 0, length);
  struct ibv_send_wr request = {.sg_list = &room, .num_sge = 1, .opcode = IBV_WR_RDMA_READ,
                                .wr.rdma = {.remote_addr = address + offset, .rkey = rkey}};
  post(client, &request);
  await(client);
  // END SOLUTION
}

int main(void) {
  struct end client = open_end(100), server = open_end(500);
  connect_ends(&client, &server);
  // The server's buffer starts with a header, which says where its text is.
  *(struct header *)server.buffer = (struct header){.offset = 4000 + time(NULL) % 1000, .length = 1500};
  strcpy(server.buffer + ((struct header *)server.buffer)->offset, "found it");
  const uint64_t address = (uintptr_t)server.buffer;
  const uint32_t rkey = server.mr->rkey;

  // TODO: fetch the header, and then the text that it points to. Do not look into server.buffer.
  // BEGIN SOLUTION
  fetch(&client, address, rkey, 0, sizeof(struct header));
  const struct header header = *(struct header *)client.buffer;
  fetch(&client, address, rkey, header.offset, header.length);
  // END SOLUTION

  check(strcmp(client.buffer, "found it") == 0, "The client's buffer does not start with the server's text.");
  printf("The client has read \"%s\".\n", client.buffer);
}
