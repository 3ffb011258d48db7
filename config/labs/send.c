// Lab 2: send a message into a receive.
#include "connected.h"

int main(void) {
  struct end client = open_end(100), server = open_end(500);
  connect_ends(&client, &server);
  strcpy(client.buffer, "hello");

  // TODO: the server offers 64 bytes for a message. Make a struct ibv_sge with part_of(), point a struct ibv_recv_wr at
  // it (sg_list and num_sge), and call ibv_post_recv(server.qp, &receive, &refused), where refused is a
  // struct ibv_recv_wr *.
  // BEGIN SOLUTION
  struct ibv_sge room = part_of(&server, 0, 64);
  struct ibv_recv_wr receive = {.sg_list = &room, .num_sge = 1}, *refused;
  ibv_post_recv(server.qp, &receive, &refused);
  // END SOLUTION

  // TODO: the client sends the first 5 bytes of its buffer. Fill in a struct ibv_send_wr in the same way, with the opcode
  // IBV_WR_SEND, and give it to post().
  // BEGIN SOLUTION
  struct ibv_sge message = part_of(&client, 0, 5);
  struct ibv_send_wr request = {.sg_list = &message, .num_sge = 1, .opcode = IBV_WR_SEND};
  post(&client, &request);
  // END SOLUTION

  await(&client);
  const struct ibv_wc received = await(&server);
  check(received.byte_len == 5 && strcmp(server.buffer, "hello") == 0, "The server has not received \"hello\".");
  printf("The server has received \"%s\".\n", server.buffer);
}
