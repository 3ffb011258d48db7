// Lab 5: two clients share a counter in the server's memory, under a lock that is made of atomics.
#include "connected.h"

// In the server's buffer. The lock holds 0 while it is free, and otherwise the ID of its owner.
enum { LOCK = 0, COUNTER = 8 };
static uint64_t address;
static uint32_t rkey;

// If the lock holds `expected`, this stores `wanted` in it. Either way it returns what the lock held.
static uint64_t compare_and_swap(struct end *client, uint64_t expected, uint64_t wanted) {
  // TODO: post an IBV_WR_ATOMIC_CMP_AND_SWP, with wr.atomic.remote_addr, rkey, compare_add and swap, and await it. The
  // old value arrives in the 8 bytes that the request's sg_list names: use the start of the client's buffer.
  // BEGIN SOLUTION
  struct ibv_sge old = part_of(client, 0, 8);
  struct ibv_send_wr request = {
      .sg_list = &old, .num_sge = 1, .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
      .wr.atomic = {.remote_addr = address + LOCK, .rkey = rkey, .compare_add = expected, .swap = wanted}};
  post(client, &request);
  await(client);
  // END SOLUTION
  return *(uint64_t *)client->buffer;
}

static int try_lock(struct end *client, uint64_t id) {
  int is_mine = 0;
  // TODO: take the lock if it is free, and set is_mine if you did.
  // BEGIN SOLUTION
  is_mine = compare_and_swap(client, 0, id) == 0;
  // END SOLUTION
  return is_mine;
}

static void unlock(struct end *client, uint64_t id) {
  // TODO: free the lock, but only if this client holds it.
  // BEGIN SOLUTION
  compare_and_swap(client, id, 0);
  // END SOLUTION
}

// A READ and then a WRITE. Without the lock, two clients could both read the same value.
static void add_one(struct end *client) {
  struct ibv_sge value = part_of(client, 8, 8);
  struct ibv_send_wr request = {
      .sg_list = &value, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .wr.rdma = {address + COUNTER, rkey}};
  post(client, &request);
  await(client);
  ++*(uint64_t *)(client->buffer + 8);
  request.opcode = IBV_WR_RDMA_WRITE;
  post(client, &request);
  await(client);
}

int main(void) {
  struct end first = open_end(100), second = open_end(200), server = open_end(500), server_too = open_end(600);
  connect_ends(&first, &server);
  connect_ends(&second, &server_too);
  address = (uintptr_t)server.buffer;
  rkey = server.mr->rkey;

  check(try_lock(&first, 1), "The first client did not get the free lock.");
  check(!try_lock(&second, 2), "The second client got the lock while the first held it.");
  unlock(&second, 2);
  check(*(uint64_t *)server.buffer == 1, "The lock no longer holds the ID of the first client, which owns it.");
  add_one(&first);
  unlock(&first, 1);
  check(try_lock(&second, 2), "The second client did not get the lock after the first had freed it.");
  add_one(&second);
  unlock(&second, 2);
  check(*(uint64_t *)(server.buffer + COUNTER) == 2, "The counter is not 2.");
  puts("Both clients have counted, one after the other.");
}
