#include "pages/draft.hpp"

#include "support/workspace.hpp"

namespace sf::test {
namespace {

struct DiskWithQuota : Disk {
  void before(Step /*step*/, const std::string& path) override {
    if (writes_left-- <= 0) throw IoError{"write", path, EDQUOT};
  }
  std::atomic<int> writes_left = 1;
};

// A commit then goes on in place, and needs every page for that.
TEST(Draft, KeepsItsPagesIfThereIsNoRoomForACopy) {
  constexpr uint32_t page_size = 512;
  DiskWithQuota disk;
  const File file = File::temporary();
  Draft draft{disk, page_size, 0, size_t{4} * page_size, [&]() -> const File& { return file; }};
  for (uint64_t page = 0; page < 7; ++page) draft.write(page, noise(page_size, page));
  EXPECT_THROW(draft.complete([](uint64_t, char*, size_t) {}), IoError);
  std::string bytes(page_size, ' ');
  for (uint64_t page = 0; page < 7; ++page) {
    ASSERT_TRUE(draft.read(page, bytes.data()));
    EXPECT_EQ(bytes, noise(page_size, page));
  }
}

}  // namespace
}  // namespace sf::test
