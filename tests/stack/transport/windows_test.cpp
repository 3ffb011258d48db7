#include "story.hpp"

namespace uroce::test {
namespace {

class Windows : public Story {
 protected:
  /// For bytes 1000 to 1099 of the region.
  WindowBinding binding_of(WindowType window_type, Access access = Access::remote_write) {
    const std::uint32_t key = node->keys().add_window(node->domain, window_type).key;
    return {key, key ^ 1, region->key(), access, here(1000).address, 100};
  }
  Status bind(const WindowBinding& binding) {
    post({.opcode = Opcode::bind_window, .binding = &binding});
    return completions().at(0).status;
  }
  RemoteAddress bound(WindowType window_type, Access access = Access::remote_write) {
    const WindowBinding binding = binding_of(window_type, access);
    EXPECT_EQ(bind(binding), Status::success);
    return {binding.address, binding.new_key};
  }
  /// Why a new QP refuses a WRITE; `none` if it does not.
  Drop write_through_another_qp(RemoteAddress at, std::uint32_t size = 8) {
    Incoming write = write_only(0, at, size);
    write.dest_qp = add_qp(next_number_++).number();
    receive(write);
    const std::vector<Drop> reasons = drops();
    return reasons.empty() ? Drop::none : reasons[0];
  }
  static Incoming send_invalidating(std::uint32_t psn, std::uint32_t key) {
    return aimed(op::send_only_invalidate, psn, {0, key}, 0, 8);
  }

 private:
  std::uint32_t next_number_ = 0x100;
};

TEST_F(Windows, GrantTheirOwnRangeAndRightsToTheWholeDomain) {
  region_access = Access::local_write | Access::window_bind;
  start();
  const RemoteAddress window = bound(WindowType::type1);
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_EQ(write_through_another_qp(window + -1), Drop::bad_address);
  EXPECT_EQ(write_through_another_qp(window, 101), Drop::past_region_end);
  EXPECT_EQ(write_through_another_qp({window.address, window.rkey ^ 1}), Drop::bad_rkey);
  EXPECT_TRUE(region->untouched());
  EXPECT_EQ(write_through_another_qp(window, 100), Drop::none);
  EXPECT_EQ(region->read(1000, 100), pattern(100, 0));
  receive(read_request(0, window));
  EXPECT_THAT(drops(), ElementsAre(Drop::region_access));
}

TEST_F(Windows, TakeOnlyTheLowByteOfTheirNewKey) {
  WindowBinding binding = binding_of(WindowType::type1);
  const std::uint32_t own_key = binding.new_key;
  binding.new_key ^= 0x00FF0100;
  ASSERT_EQ(bind(binding), Status::success);
  EXPECT_EQ(write_through_another_qp({binding.address, binding.new_key}), Drop::bad_rkey);
  EXPECT_EQ(write_through_another_qp({binding.address, own_key}), Drop::none);
}

TEST_F(Windows, OfTypeOneAreReboundAndUnboundInPlace) {
  WindowBinding binding = binding_of(WindowType::type1);
  ASSERT_EQ(bind(binding), Status::success);
  const RemoteAddress old{binding.address, binding.new_key};
  binding.new_key ^= 2;
  ASSERT_EQ(bind(binding), Status::success);
  EXPECT_EQ(write_through_another_qp(old), Drop::bad_rkey);
  EXPECT_EQ(write_through_another_qp({binding.address, binding.new_key}), Drop::none);
  binding.length = 0;
  ASSERT_EQ(bind(binding), Status::success);
  EXPECT_EQ(write_through_another_qp({binding.address, binding.new_key}), Drop::bad_rkey);
  EXPECT_EQ(region->grant().bound_windows, 0U);
}

TEST_F(Windows, OfTypeTwoServeOneQpAndMayStartAtZero) {
  const RemoteAddress start{0, bound(WindowType::type2, Access::remote_write | Access::zero_based).rkey};
  EXPECT_EQ(write_through_another_qp(start), Drop::bad_rkey);
  receive(write_only(0, start + 4));
  EXPECT_EQ(region->read(1004, 8), pattern(8, 0));
}

TEST_F(Windows, OfTypeTwoDoNotPassToALaterQpWithTheSameNumber) {
  const RemoteAddress window = bound(WindowType::type2);
  node->engine.destroy_qp(*qp);
  add_qp(own_qp);
  receive(write_only(0, window));
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_rkey));
  EXPECT_EQ(region->grant().bound_windows, 0U);
}

TEST_F(Windows, ABindThatIsNotAllowedFailsTheQp) {
  const std::vector<std::function<void(WindowBinding&)>> flaws{
      [](WindowBinding& binding) { binding.length = region_bytes; },
      [](WindowBinding& binding) { binding.length = 0; },
      [](WindowBinding& binding) { binding.region_key = binding.window_key; },
      [](WindowBinding& binding) { binding.window_key = binding.new_key = binding.region_key; },
      [&](WindowBinding& binding) { bind(binding); },  // type 2 must be invalidated first
      [&](WindowBinding&) { region->grant().access = Access::local_write; },
      [&](WindowBinding&) { region->grant().access = Access::window_bind; },
  };
  for (const auto& spoil : flaws) {
    start();
    WindowBinding binding = binding_of(WindowType::type2);
    spoil(binding);
    EXPECT_EQ(bind(binding), Status::window_bind_error);
    EXPECT_EQ(qp->state(), QpState::error);
  }
}

TEST_F(Windows, ABindKeepsItsPlaceAmongRequests) {
  const WindowBinding binding = binding_of(WindowType::type2);
  post(Opcode::send);
  post({.opcode = Opcode::bind_window, .binding = &binding});
  post(Opcode::send);
  EXPECT_THAT(sent_psns(), ElementsAre(0));
  receive(ack(0));
  EXPECT_THAT(sent_psns(), ElementsAre(1));  // it takes no PSN
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
}

TEST_F(Windows, AreBoundAndInvalidatedOnUcToo) {
  type = QpType::uc;
  start();
  const RemoteAddress window = bound(WindowType::type2);
  receive(write_only(0, window));
  EXPECT_EQ(region->read(1000, 8), pattern(8, 0));
  post({.opcode = Opcode::local_invalidate, .invalidate = window.rkey});
  EXPECT_THAT(completions(), ElementsAre(Completes(2)));
  receive(write_only(1, window));
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_rkey));
}

TEST_F(Windows, AreInvalidatedLocally) {
  const RemoteAddress window = bound(WindowType::type2);
  post({.opcode = Opcode::local_invalidate, .invalidate = window.rkey});
  EXPECT_THAT(completions(), ElementsAre(Completes(2)));
  receive(write_only(0, window));
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_rkey));
}

TEST_F(Windows, AreInvalidatedByThePeersSend) {
  const RemoteAddress window = bound(WindowType::type2);
  post_receives(1);
  receive(send_invalidating(0, window.rkey));
  const Completion done = completions().at(0);
  EXPECT_TRUE(done.ok() && done.has_invalidated && !done.has_immediate);
  EXPECT_EQ(done.immediate, window.rkey);
  receive(write_only(1, window));
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_rkey));
}

TEST_F(Windows, StayValidWhileTheInvalidatingSendFindsNoReceive) {
  const RemoteAddress window = bound(WindowType::type2);
  receive(send_invalidating(0, window.rkey));
  post_receives(1);
  receive(send_invalidating(0, window.rkey));
  EXPECT_THAT(sent(), ElementsAre(IsRnrNak(0, 1), IsAck(0, 1)));
}

TEST_F(Windows, ASendCarriesTheKeyToInvalidateInItsLastPacket) {
  post({.opcode = Opcode::send_with_invalidate, .local = region->sge(0, mtu + 1), .invalidate = 0xABCD});
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, ElementsAre(Is(op::send_first, 0), Is(op::send_last_invalidate, 1)));
  EXPECT_EQ(frames[1].rkey, 0xABCDU);
}

TEST_F(Windows, NeitherARegionNorTypeOneCanBeInvalidated) {
  post_receives(1);
  receive(send_invalidating(0, region->key()));
  EXPECT_THAT(sent(), ElementsAre(IsNak(0, Nak::remote_access)));
  EXPECT_TRUE(region->untouched());

  start();
  post({.id = 9, .opcode = Opcode::local_invalidate, .invalidate = bound(WindowType::type1).rkey});
  EXPECT_THAT(completions(), ElementsAre(Completes(9, Status::local_qp_operation_error)));
}

TEST_F(Windows, ARegionCanBeZeroBasedToo) {
  const Access access = Access::full | Access::zero_based;
  Region from_zero(node->keys(), node->domain, 64, access);
  receive(write_only(0, {8, from_zero.key()}));
  EXPECT_EQ(from_zero.read(8, 8), pattern(8, 0));
  EXPECT_THAT(refusal_of([&] { node->keys().add_region(node->domain, {}, access, {.address = 8}); }),
              HasSubstr("starts at address 0"));
}

TEST_F(Windows, AreNoLocalKeysAndDieWithTheirRegion) {
  const RemoteAddress window = bound(WindowType::type1);
  post({.local = Sge{window.address, 8, window.rkey}});
  EXPECT_THAT(completions(), ElementsAre(Completes(2, Status::local_protection_error)));
  region->deregister();
  EXPECT_EQ(write_through_another_qp(window), Drop::bad_rkey);
}

TEST_F(Windows, KeepTheirRegionFromBeingReregistered) {
  const auto move_region = [&] {
    node->keys().change_region(region->grant(), node->domain, region->bytes().subspan(2000, 50), region_access,
                               {.address = 0x500});
  };
  const RemoteAddress window = bound(WindowType::type2);
  EXPECT_THAT(refusal_of(move_region), HasSubstr("unbind them first"));
  node->keys().invalidate(window.rkey, node->domain);
  move_region();
  EXPECT_EQ(write_through_another_qp(here()), Drop::bad_address);
  EXPECT_EQ(write_through_another_qp({0x500, region->key()}), Drop::none);
  EXPECT_EQ(region->read(2000, 8), pattern(8, 0));
}

}  // namespace
}  // namespace uroce::test
