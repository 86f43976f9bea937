#include "pages/shared_file.hpp"

#include "support/workspace.hpp"

namespace sf::test {
namespace {

// Which of these SQLite asks for depends on its release.
TEST(SharedFile, ReadsAnyRangeAndMapsNoPageAtTheEnd) {
  const Workspace work;
  put(work.address(), {{"a", "b"}});
  const std::string whole = File::open(work.path("store.sf"), O_RDONLY).read_all();
  SharedFile file{work.path("store.sf"), {}};
  file.begin_reading();
  const size_t page = file.header().page_size();
  for (const size_t offset : {size_t{24}, size_t{90}, page, 2 * page - 300, whole.size() - 2 * page - 1}) {
    for (const size_t length : {size_t{16}, size_t{600}, page, 2 * page}) {
      std::string bytes(length, '?');
      file.read(offset, bytes.data(), length);
      EXPECT_EQ(bytes, whole.substr(offset, length)) << offset << '+' << length;
    }
  }
  EXPECT_NE(file.map(whole.size() - 2 * page, page), nullptr);
  EXPECT_EQ(file.map(whole.size() - page, page), nullptr);
}

}  // namespace
}  // namespace sf::test
