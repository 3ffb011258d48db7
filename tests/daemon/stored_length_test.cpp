#include <gtest/gtest.h>

#include <uroce/daemon/stored_length.hpp>

namespace uroce::daemon {
namespace {

using enum flows::PutNotice::Kind;

TEST(StoredLength, IgnoresABeginningThatComesAfterItsOwnEnd) {
  StoredLength stored;
  stored.apply({.kind = ends, .end = 100, .put = 7});
  stored.apply({.kind = begins, .put = 7});
  EXPECT_EQ(stored.get().unfinished_put, std::nullopt);
  stored.apply({.kind = begins, .put = 8});
  EXPECT_EQ(stored.get().unfinished_put, 8);
}

}  // namespace
}  // namespace uroce::daemon
