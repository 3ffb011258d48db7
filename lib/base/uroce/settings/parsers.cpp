#include "parsers.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <iterator>
#include <numeric>
#include <sstream>

namespace uroce::settings {

std::vector<unsigned> parse_cpu_range(std::string_view text) {
  const auto cpu = [](std::string_view number) {
    const std::uint64_t value = parse_integer(number);
    if (value >= CPU_SETSIZE)
      throw std::invalid_argument(
          fmt::format("CPU {} is not one of this process's; give one below {}", value, CPU_SETSIZE));
    return value;
  };
  const std::size_t dash = text.find('-', 1);
  const std::uint64_t first = cpu(text.substr(0, dash));
  const std::uint64_t last = dash == std::string_view::npos ? first : cpu(text.substr(dash + 1));
  if (last < first) throw std::invalid_argument("a range of CPUs counts upwards, as in 2-5");
  std::vector<unsigned> cpus(last - first + 1);
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

std::vector<std::string> words_in(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace uroce::settings
