#include <gtest/gtest.h>

#include <uroce/daemon/stored_length.hpp>

namespace uroce::daemon {
namespace {

using enum flows::PutNotice::Kind;

TEST(StoredLength, IgnoresABeginningThatComesAfterItsOwnEnd) {
  StoredLength stored;
  stored.apply({.kind = ends, .end = 100, .put = 7});
  stored.apply({.kind = begins, .put = 7});
  EXPECT_FALSE(stored.get().is_unfinished);
  stored.apply({.kind = begins, .put = 8});
  EXPECT_TRUE(stored.get().is_unfinished);
}

TEST(StoredLength, DoesNotTakeOnePutsEndForAnothers) {
  StoredLength stored;
  stored.apply({.kind = begins, .put = 1});
  stored.apply({.kind = begins, .put = 2});
  stored.apply({.kind = ends, .end = 100, .put = 2});
  EXPECT_FALSE(stored.has_ended(1));
  EXPECT_TRUE(stored.has_ended(2));
}

}  // namespace
}  // namespace uroce::daemon
