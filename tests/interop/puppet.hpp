#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <random>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace uroce::test {

/// A line of input: "post op=write length=8".
class Order {
 public:
  explicit Order(const std::string& line) {
    std::istringstream words(line);
    words >> verb;
    for (std::string word; words >> word;) values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }

  std::string text(const std::string& key) const { return values_.contains(key) ? values_.at(key) : ""; }
  std::uint64_t number(const std::string& key) const { return values_.contains(key) ? std::stoull(text(key)) : 0; }
  std::vector<std::uint8_t> bytes(const std::string& key) const {
    const std::string hex = text(key);
    std::vector<std::uint8_t> bytes;
    for (std::size_t i = 0; i < hex.size(); i += 2) bytes.push_back(std::stoi(hex.substr(i, 2), nullptr, 16));
    return bytes;
  }

  std::string verb;

 private:
  std::map<std::string, std::string> values_;
};

/// One QP and one region of random bytes, worked by orders. Each is answered with a line of "key=value" words.
class Puppet {
 public:
  virtual ~Puppet() = default;

  void obey(const std::string& line) {
    using Action = std::string (Puppet::*)(const Order&);
    static const std::map<std::string, Action> actions{
        {"open", &Puppet::open},       {"listen", &Puppet::listen},   {"request", &Puppet::request},
        {"accept", &Puppet::accept},   {"reject", &Puppet::reject},   {"connect", &Puppet::connect},
        {"outcome", &Puppet::outcome}, {"close", &Puppet::close},     {"join", &Puppet::join},
        {"region", &Puppet::region},   {"receive", &Puppet::receive}, {"post", &Puppet::post},
        {"bind", &Puppet::bind},       {"wait", &Puppet::wait},       {"lose", &Puppet::lose}};
    const Order order(line);
    try {
      fmt::print("{}\n", (this->*actions.at(order.verb))(order));
    } catch (const std::exception& failure) {
      fmt::print("failed: {}\n", failure.what());
    }
    std::fflush(stdout);
  }

 protected:
  static constexpr std::size_t region_bytes = 32 << 10;
  static constexpr int patience_seconds = 40;

  /// type=rc|uc|ud. Starts afresh.
  virtual std::string open(const Order& order) = 0;
  /// address= port=
  virtual std::string listen(const Order& order) = 0;
  /// Waits for a peer, and gives its private data.
  virtual std::string request(const Order& order) = 0;
  /// data=
  virtual std::string accept(const Order& order) = 0;
  virtual std::string reject(const Order& order) = 0;
  /// address= port= data=, and for uroce mtu=
  virtual std::string connect(const Order& order) = 0;
  /// Waits for the connection's next state.
  virtual std::string outcome(const Order& order) = 0;
  virtual std::string close(const Order& order) = 0;
  /// group= address=. It also sends there from now on.
  virtual std::string join(const Order& order) = 0;
  /// Gives its address, key and bytes.
  virtual std::string region(const Order& order) = 0;
  /// offset= length=
  virtual std::string receive(const Order& order) = 0;
  /// op= offset= length= address= rkey= immediate= invalidate= operand= compare=
  virtual std::string post(const Order& order) = 0;
  /// type=1|2 offset= length=. Posts the binding of a new window, and gives its key.
  virtual std::string bind(const Order& order) = 0;
  /// Waits for a completion.
  virtual std::string wait(const Order& order) = 0;
  /// percent= of transport packets, and the next message of the connection manager's with kind=. Gives the count so
  /// far.
  virtual std::string lose(const Order& /*order*/) { throw std::runtime_error("this end cannot lose frames"); }

  static void randomise(std::span<std::uint8_t> bytes) {
    std::mt19937 random(std::random_device{}());
    for (std::uint8_t& byte : bytes) byte = random();
  }

  static std::string hex(std::span<const std::uint8_t> bytes) {
    std::string text(2 * bytes.size(), '0');
    char* next = text.data();
    for (const std::uint8_t byte : bytes) {
      *next++ = "0123456789abcdef"[byte >> 4];
      *next++ = "0123456789abcdef"[byte & 15];
    }
    return text;
  }
};

}  // namespace uroce::test
