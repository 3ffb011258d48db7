#include "story.hpp"

namespace uroce::test {
namespace {

class CopiedWrites : public Story {
 protected:
  void keep(std::size_t max_size, std::size_t messages) {
    copies = std::make_shared<WriteCopies>(max_size, messages);
    qp->copy_writes_to(copies);
    post_receives(4, 0);
  }

  ByteVector take(const Completion& completion, std::size_t size) const {
    ByteVector bytes;
    copies->for_each_piece(completion.copy, size,
                           [&](Bytes piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
    copies->release(completion.copy);
    return bytes;
  }

  std::shared_ptr<WriteCopies> copies;
};

TEST_F(CopiedWrites, EachMessageToOneAddressKeepsItsOwnBytes) {
  keep(4096, 2);
  receive_burst({aimed(op::write_first, 0, here(), mtu + 5, mtu), packet(op::write_last_immediate, 1, 5),
                 aimed(op::write_only_immediate, 2, here(), 8, 8), write_only(3, here())});
  const std::vector<Completion> done = completions();
  ByteVector first = pattern(mtu, 0);
  std::ranges::copy(pattern(5, 1), std::back_inserter(first));
  EXPECT_EQ(take(done.at(0), mtu + 5), first);
  EXPECT_EQ(take(done.at(1), 8), pattern(8, 2));
}

TEST_F(CopiedWrites, AWriteWithNoImmediateTakesNoRoomAndAFullStoreSaysSo) {
  keep(64, 0);
  receive_burst({aimed(op::write_first, 0, here(), mtu + 5, mtu), packet(op::write_last, 1, 5),
                 aimed(op::write_only_immediate, 2, here(), 100, 100),
                 aimed(op::write_only_immediate, 3, here(), 8, 8)});
  const std::vector<Completion> done = completions();
  EXPECT_EQ(take(done.at(0), 64), pattern(64, 2));
  EXPECT_EQ(done.at(1).copy, Completion::no_copy);
}

}  // namespace
}  // namespace uroce::test
