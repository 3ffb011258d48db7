#include "lab.h"

// For the labs after the first, in which you do this yourself.
static inline void connect_ends(struct end *one, struct end *other) {
  struct end *ends[] = {one, other, one};
  for (int i = 0; i < 2; ++i) {
    struct ibv_qp_attr attributes = usual_attributes();
    attributes.ah_attr.grh.dgid = ends[i + 1]->gid;
    attributes.dest_qp_num = ends[i + 1]->qp->qp_num;
    attributes.rq_psn = ends[i + 1]->psn;
    attributes.sq_psn = ends[i]->psn;
    bring_up(ends[i], attributes);
  }
}
