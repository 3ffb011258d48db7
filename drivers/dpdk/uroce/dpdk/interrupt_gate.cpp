#include "interrupt_gate.hpp"

#include <rte_alarm.h>
#include <semaphore.h>

#include <stdexcept>

#include "eal_log.hpp"

namespace uroce::dpdk::interrupt_gate {
namespace {

/// Semaphores, because a thread may be left waiting on one at exit, and because they sleep without spinning first.
struct Gate {
  sem_t parked{};
  sem_t released{};
  std::uint64_t turn_microseconds = 1;
  bool closed = false;
} gate;

void wait_for(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) continue;  // a signal handler ran
}

void park(void* /*argument*/) {
  // With no alarm to bring it back, the thread must not leave.
  do {
    sem_post(&gate.parked);
    wait_for(gate.released);
  } while (rte_eal_alarm_set(gate.turn_microseconds, park, nullptr) != 0);
}

}  // namespace

void close() {
  if (gate.closed) return;
  sem_init(&gate.parked, 0, 0);
  sem_init(&gate.released, 0, 0);
  if (const int error = rte_eal_alarm_set(1, park, nullptr); error != 0)
    throw std::runtime_error("cannot set a DPDK alarm: " + explain_failure(error));
  wait_for(gate.parked);
  gate.closed = true;
}

void open_for(Duration turn) {
  gate.turn_microseconds = std::chrono::ceil<std::chrono::microseconds>(turn).count();
  sem_post(&gate.released);
  wait_for(gate.parked);
}

}  // namespace uroce::dpdk::interrupt_gate
