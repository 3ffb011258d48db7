#include "crc_form.hpp"

#include <algorithm>

#include "crc_fold.hpp"
#include "frame.hpp"
#include "icrc.hpp"

#if defined(__x86_64__)
#include "crc_x86.hpp"
#endif

namespace uroce::wire {
namespace crc {
namespace {

std::uint32_t compute_portably(Bytes covered, const IcrcMask& mask) {
  // The frame may be another process's memory, so the masking is done on a copy.
  std::array<std::uint8_t, 64> head;
  const std::size_t head_bytes = std::min(covered.size(), head.size());
  for (std::size_t i = 0; i < head_bytes; ++i) head[i] = covered[i] | mask[i];
  return extend_icrc(icrc_of_masked({head.data(), head_bytes}), covered.subspan(head_bytes));
}

std::uint32_t copy_portably(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                            const std::uint8_t* /*next_payload*/) {
  std::memcpy(headers.data() + headers.size(), payload.data(), payload.size());
  return compute_portably({headers.data(), headers.size() + payload.size()}, mask);
}

void sum_tails_portably(const Frame* frames, std::size_t count, std::size_t offset, std::size_t size,
                        std::uint32_t* sums) {
  for (std::size_t i = 0; i < count; ++i) sums[i] = ~extend_icrc(~0U, {frames[i].data + offset, size});
}

constexpr CrcForm portable{"portable", [] { return true; }, compute_portably, copy_portably, sum_tails_portably};

#if defined(__x86_64__)
template <typename Lanes, typename Narrow = Lanes>
[[gnu::always_inline]] inline std::uint32_t compute_with(Bytes covered, const IcrcMask& mask) {
  if (covered.size() <= longest_short) [[likely]]
    return ~short_state_after<Narrow>(covered, mask);
  return ~(covered.size() < shortest_copy ? state_after<Narrow>(covered, mask) : state_after<Lanes>(covered, mask));
}

bool has_pclmul() { return __builtin_cpu_supports("pclmul"); }
[[UROCE_PCLMUL, gnu::flatten]] std::uint32_t compute_pclmul(Bytes covered, const IcrcMask& mask) {
  return compute_with<Lanes128>(covered, mask);
}
[[UROCE_PCLMUL, gnu::flatten]] std::uint32_t copy_pclmul(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                                                         const std::uint8_t* next_payload) {
  return copy_after<Lanes128, Lanes128>(headers, payload, mask, next_payload);
}
[[UROCE_PCLMUL, gnu::flatten]] void sum_tails_pclmul(const Frame* frames, std::size_t count, std::size_t offset,
                                                     std::size_t size, std::uint32_t* sums) {
  sum_tails<Lanes128>({frames, count}, offset, size, sums);
}

// The same vectors, in the encoding that needs no copies between registers.
bool has_avx() { return has_pclmul() && __builtin_cpu_supports("avx"); }
[[UROCE_AVX, gnu::flatten]] std::uint32_t compute_avx(Bytes covered, const IcrcMask& mask) {
  return compute_with<Lanes128>(covered, mask);
}
[[UROCE_AVX, gnu::flatten]] std::uint32_t copy_avx(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                                                   const std::uint8_t* next_payload) {
  return copy_after<Lanes128, Lanes128>(headers, payload, mask, next_payload);
}
[[UROCE_AVX, gnu::flatten]] void sum_tails_avx(const Frame* frames, std::size_t count, std::size_t offset,
                                               std::size_t size, std::uint32_t* sums) {
  sum_tails<Lanes128>({frames, count}, offset, size, sums);
}

bool has_avx2() { return has_pclmul() && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq"); }
[[UROCE_AVX2, gnu::flatten]] std::uint32_t compute_avx2(Bytes covered, const IcrcMask& mask) {
  return compute_with<Lanes256>(covered, mask);
}
[[UROCE_AVX2, gnu::flatten]] std::uint32_t copy_avx2(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                                                     const std::uint8_t* next_payload) {
  return copy_after<Lanes256, Lanes256>(headers, payload, mask, next_payload);
}

bool has_avx512() { return has_avx2() && __builtin_cpu_supports("avx512f"); }
[[UROCE_AVX512, gnu::flatten]] std::uint32_t compute_avx512(Bytes covered, const IcrcMask& mask) {
  return compute_with<Lanes512, Lanes256>(covered, mask);
}
[[UROCE_AVX512, gnu::flatten]] std::uint32_t copy_avx512(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                                                         const std::uint8_t* next_payload) {
  return copy_after<Lanes512, Lanes256>(headers, payload, mask, next_payload);
}

constexpr std::array forms{CrcForm{"avx512", has_avx512, compute_avx512, copy_avx512, sum_tails_avx},
                           CrcForm{"avx2", has_avx2, compute_avx2, copy_avx2, sum_tails_avx},
                           CrcForm{"avx", has_avx, compute_avx, copy_avx, sum_tails_avx},
                           CrcForm{"pclmul", has_pclmul, compute_pclmul, copy_pclmul, sum_tails_pclmul}, portable};
#else
constexpr std::array forms{portable};
#endif

[[gnu::constructor]] void choose_form() {
#if defined(__x86_64__)
  __builtin_cpu_init();
#endif
  chosen_crc_form = *std::ranges::find_if(forms, [](const CrcForm& form) { return form.is_supported(); });
}

}  // namespace
}  // namespace crc

constinit CrcForm chosen_crc_form = crc::portable;

std::span<const CrcForm> crc_forms() { return crc::forms; }

}  // namespace uroce::wire
