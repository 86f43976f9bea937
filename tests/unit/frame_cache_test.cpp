#include "content/frame_cache.hpp"

#include <random>

#include "content/container.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

/// A solid frame of numbered lines, in chunks of uneven lengths.
struct TestFrame {
  explicit TestFrame(uint64_t number) {
    std::mt19937 random{static_cast<unsigned>(number)};
    for (int line = 0; plain.size() < 300 * KiB; ++line) plain += concat(number, ' ', line, '\n');
    std::vector<ChunkPlace> places;
    for (std::string_view rest = plain; !rest.empty(); rest.remove_prefix(places.back().length)) {
      const std::string_view bytes = rest.substr(0, 1 + random() % 9000);
      places.push_back({.length = static_cast<uint32_t>(bytes.size()), .checksum = checksum_of(bytes)});
    }
    fill_solid_container(container, plain, places, 1);
    slice = std::make_unique<Slice>(SliceRow{ChunkId{1},
                                             static_cast<uint32_t>(places.size()),
                                             AggregateId{number},
                                             0,
                                             {},
                                             container.table.encode()});
  }

  FrameCache::Fetch fetcher() const {
    return [this](Buffer& stored) { container.bytes.view().copy(stored.data(), stored.size()); };
  }
  void expect_chunk(FrameCache& cache, size_t position) const {
    const ChunkPlace& place = slice->chunks[position];
    std::optional<std::string> got;
    cache.read(*slice, {&place, 1}, fetcher(),
               [&](size_t, std::optional<std::string_view> bytes) { got = bytes; });
    EXPECT_EQ(got, plain.substr(place.offset, place.length));
  }
  void expect_all_but(FrameCache& cache, size_t skipped) const {
    for (size_t at = 0; at < slice->chunks.size(); ++at) {
      if (at != skipped) expect_chunk(cache, at);
    }
  }

  std::string plain;
  Container container;
  std::unique_ptr<Slice> slice;
};

TEST(FrameCache, WhatAReaderInOrderLeftOutCostsNoSecondDecoding) {
  FrameCache cache{MiB};
  std::vector<TestFrame> frames;
  uint64_t total = 0;
  for (size_t at = 0; at < 12; ++at) {
    frames.emplace_back(at + 1).expect_all_but(cache, 3 * at);
    total += frames.back().plain.size();
  }
  for (size_t at = 0; at < frames.size(); ++at) frames[at].expect_chunk(cache, 3 * at);
  EXPECT_EQ(cache.bytes_decoded(), total);
  // Among these are chunks that lie partly in a page that was kept.
  for (const TestFrame& frame : frames) frame.expect_all_but(cache, SIZE_MAX);
  EXPECT_GT(cache.bytes_decoded(), total);
}

TEST(FrameCache, OnlyAReaderThatHasGoneThroughAFrameDecodesAhead) {
  FrameCache cache{64 * MiB};
  const TestFrame first{1};
  const TestFrame second{2};
  const TestFrame third{3};
  first.expect_all_but(cache, SIZE_MAX);
  EXPECT_FALSE(cache.should_decode_next(*first.slice));
  second.expect_chunk(cache, 0);
  EXPECT_FALSE(cache.should_decode_next(*second.slice));
  second.expect_all_but(cache, 0);
  EXPECT_TRUE(cache.should_decode_next(*second.slice));
  EXPECT_FALSE(cache.should_decode_next(*second.slice));
  cache.decode_ahead(*third.slice, third.fetcher());
  const uint64_t decoded = cache.bytes_decoded();
  third.expect_all_but(cache, SIZE_MAX);
  EXPECT_EQ(cache.bytes_decoded(), decoded);
  const TestFrame whole{4};
  cache.read(*whole.slice, whole.slice->chunks, whole.fetcher(), [](size_t, auto) {});
  EXPECT_FALSE(cache.should_decode_next(*whole.slice));
}

}  // namespace
}  // namespace sf::test
