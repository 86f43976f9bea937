#include <numeric>

#include "content/slice_cache.hpp"
#include "read/reader.hpp"
#include "support/workspace.hpp"
#include "table/path_index.hpp"

namespace sf::test {
namespace {

TEST(PathIndex, FindsEachRow) {
  std::vector<size_t> sizes(300);
  std::iota(sizes.begin(), sizes.end(), 0);
  sizes.push_back(300'000);
  for (const size_t rows : sizes) {
    const auto path_of = [&](size_t row) { return concat(rows, '/', row); };
    PathIndex::Builder builder;
    for (size_t row = 0; row < rows; ++row) builder.add(path_of(row));
    std::vector<uint32_t> slots;
    builder.finish([&](std::span<const uint32_t> more) { slots.append_range(more); });
    const PathIndex index{slots};
    for (size_t row = 0; row < rows + 20; ++row) {
      ASSERT_EQ(PathIndex::find(index.start_of(path_of(row)), [&](size_t tried) { return tried == row; }),
                row < rows ? std::optional{row} : std::nullopt);
    }
  }
}

TEST(Reader, CompletesOutlinesOrSaysWhyItCannot) {
  const Workspace workspace;
  put(workspace.address(), {{"kept", "content"}, {"resized", "longer"}});
  Store store{workspace.address()};
  std::vector<Part> parts;
  for (const auto& [path, size] : {std::pair{"kept", 7U}, {"purged", 3U}, {"resized", 2U}}) {
    parts.push_back({.entry = {.path = path, .attributes = {.mode = S_IFREG}, .size = size},
                     .length = size,
                     .is_outline = true});
  }
  Buffer buffer;
  Reader{store}.read_many(parts, buffer);
  EXPECT_FALSE(parts[0].error);
  EXPECT_EQ(parts[0].bytes, "content");
  ASSERT_TRUE(parts[1].error && parts[2].error);
  EXPECT_EQ(message_of(parts[1].error), "has been purged");
  EXPECT_THROW(std::rethrow_exception(parts[2].error), DamageError);
}

constexpr uint32_t chunks_per_slice = 10;

/// Each chunk has its id as its checksum.
SliceCache::Handle slice_from(uint32_t first, uint64_t aggregate) {
  SliceTable table;
  for (uint32_t at = 0; at < chunks_per_slice; ++at)
    table.chunks.push_back({.offset = 5 * at, .stored = 5, .length = 5, .checksum = first + at});
  return std::make_shared<Slice>(SliceRow{{first}, chunks_per_slice, {aggregate}, first, {}, table.encode()});
}

TEST(SliceCache, KeepsWhatAReaderComesBackTo) {
  SliceCache cache{0};
  const auto read_all = [&] {
    size_t loads = 0;
    for (uint32_t id = 0; id < 50; ++id) {
      const uint32_t first = id - id % chunks_per_slice;
      SliceCache::Handle slice = cache.find_part({id});
      if (!slice) {
        cache.add_for_parts(slice = slice_from(first, 1));
        ++loads;
      }
      EXPECT_EQ(slice->place({id}).checksum, id);
      EXPECT_EQ(slice->offset_of(slice->place({id})), first + 5 * (id - first));
    }
    return loads;
  };
  EXPECT_EQ(read_all(), 5);
  EXPECT_FALSE(cache.find_part({0}));
  EXPECT_EQ(read_all(), 4);
  EXPECT_EQ(read_all(), 0);
  EXPECT_FALSE(cache.find({0}));
  EXPECT_FALSE(cache.find_part({50}));

  cache.add_for_parts(slice_from(0, 2));
  EXPECT_EQ(cache.find_part({3})->aggregate, AggregateId{2});
  cache.clear();
  EXPECT_EQ(read_all(), 5);
  EXPECT_EQ(read_all(), 4);
  EXPECT_EQ(read_all(), 0);
}

}  // namespace
}  // namespace sf::test
