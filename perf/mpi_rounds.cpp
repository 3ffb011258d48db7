// Rounds of a 1 KiB all-to-all and an all-reduce, with every result checked.
//
//   mpirun -n RANKS mpi_rounds ROUNDS      prints the slowest rank's seconds, and the most KiB that a rank has in rings
#include <fmt/format.h>
#include <mpi.h>

#include <array>
#include <fstream>
#include <string>
#include <vector>

namespace {

constexpr int block_words = 256;
/// The first rounds make the connections.
constexpr int untimed_rounds = 20;

bool run_round(int round, int rank, int ranks) {
  const auto word_for = [&](int from, int to) { return (round * ranks + from) * ranks + to; };
  std::vector<int> sent(static_cast<std::size_t>(ranks) * block_words);
  std::vector<int> received(sent.size());
  for (std::size_t at = 0; at < sent.size(); ++at) sent[at] = word_for(rank, static_cast<int>(at / block_words));
  MPI_Alltoall(sent.data(), block_words, MPI_INT, received.data(), block_words, MPI_INT, MPI_COMM_WORLD);
  int right = 1;
  for (std::size_t at = 0; at < received.size(); ++at)
    if (received[at] != word_for(static_cast<int>(at / block_words), rank)) right = 0;
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return right == ranks;
}

/// A page that two processes share counts half for each.
double ring_kibibytes() {
  std::ifstream maps("/proc/self/smaps");
  double total = 0;
  bool is_ring = false;
  for (std::string line; std::getline(maps, line);) {
    is_ring = line.find("memfd:uroce-ring") != std::string::npos || (is_ring && !line.starts_with("VmFlags:"));
    if (is_ring && line.starts_with("Pss:")) total += std::stod(line.substr(4));
  }
  return total;
}

}  // namespace

int main(int argc, char** argv) try {
  const int rounds = argc == 2 ? std::stoi(argv[1]) : 100;
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  double start = 0;
  for (int round = 0; round < untimed_rounds + rounds; ++round) {
    if (round == untimed_rounds) start = MPI_Wtime();
    if (!run_round(round, rank, ranks)) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  std::array figures{MPI_Wtime() - start, 0.0};
  MPI_Barrier(MPI_COMM_WORLD);
  figures[1] = ring_kibibytes();
  MPI_Allreduce(MPI_IN_PLACE, figures.data(), figures.size(), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) fmt::print("{} {}\n", figures[0], figures[1]);
  return MPI_Finalize();
} catch (const std::exception& failure) {
  std::fprintf(stderr, "mpi_rounds: %s\n", failure.what());
  return 1;
}
