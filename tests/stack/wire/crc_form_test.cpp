#include <isa-l/crc.h>

#include <uroce/wire/crc_fold.hpp>

#include "support/frames.hpp"
#include "support/random.hpp"

namespace uroce::test {
namespace {

/// A 512-bit vector in plain arithmetic, so that the widest form's folding is tested on any processor.
struct SoftwareLanes {
  static constexpr std::size_t bytes = 64;
  std::array<std::uint64_t, 8> words;

  void clear() { words = {}; }
  void fill(std::uint64_t first, std::uint64_t second) {
    words = {first, second, first, second, first, second, first, second};
  }
  void load(const std::uint8_t* from) { std::memcpy(words.data(), from, bytes); }
  void store(std::uint8_t* to) const { std::memcpy(to, words.data(), bytes); }
  void combine(const std::uint8_t* with, auto operation) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = operation(words[i], word_at(with, i));
  }
  void set_bits(const std::uint8_t* mask) { combine(mask, std::bit_or{}); }
  void keep_bits(const std::uint8_t* mask) { combine(mask, std::bit_and{}); }
  void flip_bits(const std::uint8_t* mask) { combine(mask, std::bit_xor{}); }

  void add_product(std::uint64_t word, std::uint64_t factor, std::size_t lane = 0) {
    for (; factor != 0; factor &= factor - 1) {
      const int shift = std::countr_zero(factor);
      words[2 * lane] ^= word << shift;
      words[2 * lane + 1] ^= shift == 0 ? 0 : word >> (64 - shift);
    }
  }
  void add_products(const SoftwareLanes& other, const std::uint8_t* factors) {
    for (std::size_t i = 0; i < words.size(); ++i) add_product(other.words[i], word_at(factors, i), i / 2);
  }
  void fold(const SoftwareLanes& factors, const SoftwareLanes& next) {
    add_products(std::exchange(*this, next), reinterpret_cast<const std::uint8_t*>(factors.words.data()));
  }
  std::uint32_t remainder() const {
    const std::uint64_t low = words[0] ^ words[2] ^ words[4] ^ words[6];
    const std::uint64_t high = words[1] ^ words[3] ^ words[5] ^ words[7];
    return wire::crc::times_x(wire::crc::times_x(low, 32) ^ (low >> 32), 32) ^ high;
  }

  static std::uint64_t word_at(const std::uint8_t* from, std::size_t index) {
    return uroce::load<std::uint64_t>(from + 8 * index);
  }
};

std::vector<wire::CrcForm> forms_that_run_here() {
  std::vector<wire::CrcForm> forms;
  std::ranges::copy_if(wire::crc_forms(), std::back_inserter(forms), [](auto& form) { return form.is_supported(); });
  const auto compute = [](Bytes covered, const wire::IcrcMask& mask) {
    return covered.size() < SoftwareLanes::bytes ? wire::chosen_crc_form.compute(covered, mask)
                                                 : ~wire::crc::state_after<SoftwareLanes>(covered, mask);
  };
  const auto copy = [](MutableBytes headers, Bytes payload, const wire::IcrcMask& mask,
                       const std::uint8_t* next_payload) {
    return headers.size() < SoftwareLanes::bytes
               ? wire::chosen_crc_form.copy(headers, payload, mask, next_payload)
               : wire::crc::copy_after<SoftwareLanes, SoftwareLanes>(headers, payload, mask, next_payload);
  };
  forms.push_back({"software512", nullptr, compute, copy, wire::chosen_crc_form.sum_tails});
  return forms;
}

class CrcForms : public testing::TestWithParam<wire::CrcForm> {
 protected:
  /// Of just this size, so that ASan sees any access beyond it.
  Buffer random_bytes(std::size_t size) {
    const auto start = noise_.begin() + random_.between(0, 63);
    return {start, start + static_cast<std::ptrdiff_t>(size)};
  }

  static std::uint32_t by_isal(Bytes covered, const wire::IcrcMask& mask) {
    Buffer message(8, 0xFF);
    message.insert(message.end(), covered.begin(), covered.end());
    for (std::size_t i = 0; i < std::min<std::size_t>(64, covered.size()); ++i) message[8 + i] |= mask[i];
    return crc32_gzip_refl(0, message.data(), message.size());
  }

  void SetUp() override {
    std::ranges::generate(noise_, [&] { return random_.any(); });
  }

 private:
  Random random_{1};
  Buffer noise_ = Buffer(10000);
};

INSTANTIATE_TEST_SUITE_P(OfThisProcessor, CrcForms, testing::ValuesIn(forms_that_run_here()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST_P(CrcForms, AgreeWithIsalAtEverySize) {
  using enum wire::Encapsulation;
  for (const wire::Encapsulation encapsulation : {ipv4, ipv6, grh}) {
    const wire::IcrcMask& mask = wire::icrc_mask_for(encapsulation);
    for (std::size_t size = bth_offset(encapsulation) + wire::bth_bytes; size < 9500; size += size < 900 ? 1 : 61) {
      const Buffer covered = random_bytes(size);
      ASSERT_EQ(GetParam().compute(covered, mask), by_isal(covered, mask)) << size;
    }
  }
}

TEST_P(CrcForms, CopyAPayloadAndAgreeWithIsal) {
  for (std::size_t size = wire::crc::shortest_copy; size <= wire::crc::longest_copy; size += size < 1024 ? 4 : 48) {
    for (const std::size_t header_bytes : {40, 56, 60, 64, 76, 84}) {
      const wire::IcrcMask& mask =
          wire::icrc_mask_for(header_bytes < 60 ? wire::Encapsulation::ipv4 : wire::Encapsulation::ipv6);
      const Buffer payload = random_bytes(size);
      for (const std::uint8_t* next_payload : {static_cast<const std::uint8_t*>(nullptr), payload.data()}) {
        Buffer packet = random_bytes(header_bytes + size);
        Buffer expected(packet.begin(), packet.begin() + static_cast<std::ptrdiff_t>(header_bytes));
        expected.insert(expected.end(), payload.begin(), payload.end());
        ASSERT_EQ(GetParam().copy({packet.data(), header_bytes}, payload, mask, next_payload), by_isal(expected, mask))
            << size;
        ASSERT_EQ(packet, expected);
      }
    }
  }
}

TEST_P(CrcForms, SumTailsThatDifferAsTheIcrcsDo) {
  constexpr std::size_t head = 40;
  const wire::IcrcMask& mask = wire::icrc_mask_for(wire::Encapsulation::ipv4);
  for (std::size_t tail = wire::crc::tail_unit; tail <= wire::crc::longest_tail; tail += wire::crc::tail_unit) {
    Buffer one = random_bytes(head + tail);
    Buffer other = one;
    std::ranges::reverse(std::span(other).last(tail));
    const std::array frames{Frame{one.data()}, Frame{other.data()}};
    std::array<std::uint32_t, 2> sums{};
    GetParam().sum_tails(frames.data(), frames.size(), head, tail, sums.data());
    EXPECT_EQ(sums[0] ^ sums[1], by_isal(one, mask) ^ by_isal(other, mask)) << tail;
  }
}

TEST(ChosenCrcForm, IsTheFirstThatRunsHere) { EXPECT_EQ(wire::chosen_crc_form.name, forms_that_run_here()[0].name); }

}  // namespace
}  // namespace uroce::test
