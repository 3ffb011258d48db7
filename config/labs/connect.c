// Lab 1: connect two QPs by hand.
#include "lab.h"

// Real programs send each other these values first, over TCP or through the connection manager.
static void connect_to(struct end *own, const struct end *peer) {
  struct ibv_qp_attr attributes = usual_attributes();

  // TODO: say where the packets go. Set attributes.ah_attr.grh.dgid to the peer's address (its gid), and
  // attributes.dest_qp_num to the number of the peer's QP (its qp->qp_num).
  // BEGIN SOLUTION
  attributes.ah_attr.grh.dgid = peer->gid;
  attributes.dest_qp_num = peer->qp->qp_num;
  // END SOLUTION

  // TODO: each end numbers its packets from its own psn. Set attributes.sq_psn to the first number that this end sends,
  // and attributes.rq_psn to the first that it expects.
  // BEGIN SOLUTION
  attributes.sq_psn = own->psn;
  attributes.rq_psn = peer->psn;
  // END SOLUTION

  bring_up(own, attributes);
}

int main(void) {
  struct end client = open_end(100), server = open_end(500);
  connect_to(&client, &server);
  connect_to(&server, &client);

  // An empty WRITE tries the connection.
  struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE};
  post(&client, &request);
  await(&client);
  puts("The server has acknowledged the client's packet.");
}
