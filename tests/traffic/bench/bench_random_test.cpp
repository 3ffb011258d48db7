// Random plans on a bad network. UROCE_SEED and UROCE_RUNS choose which, and how many.
#include "bench_rig.hpp"
#include "support/environment.hpp"

namespace uroce::test {
namespace {

Workload random_plan(std::mt19937& random) {
  const auto one_of = [&]<typename T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto sometimes = [&] { return random() % 3 == 0; };
  for (;;) {
    const Workload plan{.operation = one_of({Op::write, Op::read, Op::send, Op::atomic}),
                        .transport = one_of({QpType::rc, QpType::uc, QpType::ud}),
                        .size = one_of({0U, 1U, 8U, 9U, 64U, 1024U, 3000U}),
                        .qps = one_of({1U, 1U, 2U, 5U}),
                        .depth = one_of({0U, 1U, 2U, 7U, 40U}),
                        .count = one_of({1U, 3U, 30U, 300U}),
                        .rate = one_of({0.0, 0.0, 1e8}),
                        .bidirectional = sometimes(),
                        .latency = sometimes(),
                        .verify = !sometimes(),
                        .immediate = sometimes(),
                        .srq = sometimes(),
                        .compare_swap = sometimes(),
                        .seed = random()};
    try {
      BenchPlan(plan).validate();
    } catch (const std::invalid_argument&) {
      continue;
    }
    if (plan.transport != QpType::ud || plan.size <= 1024) return plan;
  }
}

TEST(RandomBench, EndsWithEveryMessageAccountedFor) {
  const std::uint64_t first = number_from_environment("UROCE_SEED", 1);
  const std::uint64_t runs = number_from_environment("UROCE_RUNS", full_tests() ? 1000 : 30);
  for (std::uint64_t seed = first; seed < first + runs && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const Workload plan = random_plan(random);
    SCOPED_TRACE(fmt::format("UROCE_SEED={} {}", seed,
                             bench::BenchMessage{.kind = bench::BenchMessage::Kind::plan, .plan = plan}.encode()));
    BenchRig rig;
    FrameBytes held;
    rig.lan.fate = [&](FrameBytes& frame) {
      const auto dice = random() % 100;
      if (!held.empty()) {
        rig.lan.inject(frame);
        frame = std::exchange(held, {});
      } else if (dice < 3) {
        held = frame;  // the next frame overtakes it
        return 0;
      }
      if (dice >= 97) return 0;
      return dice >= 94 ? 2 : 1;
    };
    const BenchResult result = rig.run(plan);
    EXPECT_EQ(result.client.completed + result.client.unanswered, plan.count * plan.qps);
    if (!plan.is_reliable()) continue;
    EXPECT_EQ(result.messages(), plan.count * plan.qps * (plan.bidirectional ? 2 : 1));
    EXPECT_EQ(result.verified(), plan.verify);
  }
}

}  // namespace
}  // namespace uroce::test
