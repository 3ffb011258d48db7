#pragma once

#include <pthread.h>

#include <uroce/base/pinned.hpp>

namespace uroce {

/// A program's thread that was cancelled in one of our system calls would leave the engine half way. This costs two
/// atomic operations, so the data path has it only around its few system calls.
class NoCancellation : Pinned {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

}  // namespace uroce
