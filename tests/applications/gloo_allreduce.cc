// usage: gloo_allreduce FOLDER
// Four processes meet through files in FOLDER, and add up their vectors over Gloo's verbs transport.
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

constexpr int ranks = 4;
constexpr int count = 1 << 18;

static int run_rank(int rank, const char* folder, pthread_barrier_t* end) {
  auto device = gloo::transport::ibverbs::CreateDevice({.name = "uroce0", .port = 1, .index = 0});
  gloo::rendezvous::FileStore store(folder);
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  context->connectFullMesh(store, device);

  std::vector<int> values(count);
  gloo::AllreduceRingChunked<int> allreduce(context, {values.data()}, count);
  for (int round = 0; round < 5; ++round) {
    for (int index = 0; index < count; ++index) values[index] = index * (rank + 1) + round;
    allreduce.run();
    for (int index = 0; index < count; ++index)
      if (values[index] != index * ranks * (ranks + 1) / 2 + round * ranks) return 1;
  }
  std::printf("rank %d is right\n", rank);
  std::fflush(stdout);
  // Gloo does not wait for its last notification to complete, and its destructors throw if that is still under way.
  pthread_barrier_wait(end);
  _exit(0);
}

int main(int, char** words) {
  auto* end = static_cast<pthread_barrier_t*>(
      mmap(nullptr, sizeof(pthread_barrier_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(end, &shared, ranks);
  for (int rank = 0; rank < ranks; ++rank)
    if (fork() == 0) {
      alarm(60);
      return run_rank(rank, words[1], end);
    }
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) failures += status != 0;
  return failures;
}
