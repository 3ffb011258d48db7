// Stands in for libFuzzer's main: gives each file of one corpus folder to the fuzzer.
#include <filesystem>
#include <fstream>
#include <vector>

#include "fuzzer.hpp"

int main(int argc, char** argv) {
  using uroce::fuzz::require;
  require(argc == 2, "the one argument is a corpus folder");
  require(!std::filesystem::is_empty(argv[1]), "the corpus holds inputs");
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::fprintf(stderr, "%s\n", entry.path().c_str());
    std::vector<std::uint8_t> input(entry.file_size());
    std::ifstream file(entry.path(), std::ios::binary);
    require(file.read(reinterpret_cast<char*>(input.data()), input.size()).good(), "the input can be read");
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
