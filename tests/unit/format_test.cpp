#include "format/log_file.hpp"
#include "pack/cutter.hpp"
#include "sample/entry_sampler.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

TEST(Names, AreComputedFromIds) {
  EXPECT_EQ(aggregate_name({1}), "aggregates/0/0/1.sfa");
  EXPECT_EQ(aggregate_name({1234567}), "aggregates/1/1234/1234567.sfa");
  EXPECT_EQ(parse_aggregate_name("1/1234/1234567.sfa"), AggregateId{1234567});
  EXPECT_FALSE(parse_aggregate_name("0/0/1234567.sfa") || parse_aggregate_name("0/0/1.sfa.partial") ||
               parse_segment_name("1.sfl"));
}

TEST(Codec, LeavesRawWhatDoesNotCompress) {
  Buffer out;
  EXPECT_EQ(compress_chunk(noise(500, 1), 1, nullptr, out), Codec::raw);
  EXPECT_EQ(out.size(), 500U);
  EXPECT_EQ(compress_chunk(std::string(500, 'x'), 1, nullptr, out), Codec::zstd);
  EXPECT_LT(out.size(), 550U);
}

TEST(Codec, DecodesAnyLengthWithDictionariesInTurnAndRefusesAnyOther) {
  const std::array<Dictionary, 2> dictionaries{Dictionary{noise(40'000, 1)}, Dictionary{noise(9'000, 2)}};
  for (const size_t length : {300, 1'000, 3'000, 200, 140'000, 300'000, 250}) {
    for (const size_t which : {0, 0, 1, 0, 1}) {
      const Dictionary& dictionary = dictionaries.at(which);
      std::string plain = dictionary.bytes().substr(length % 1000, 5'000) + std::string(length, 'x');
      plain.resize(length);
      Buffer stored;
      ASSERT_EQ(compress_chunk(plain, 1, &dictionary, stored), Codec::zstd);
      const auto decoded = [&](std::string_view frame, size_t wanted) -> std::optional<std::string> {
        std::string bytes(wanted, '\0');
        if (!decompress_chunk(Codec::zstd, frame, &dictionary, bytes.data(), wanted)) return std::nullopt;
        return bytes;
      };
      EXPECT_EQ(decoded(stored.view(), length), plain);
      EXPECT_FALSE(decoded(stored.view(), length - 1));
      EXPECT_FALSE(decoded(stored.view(), length + 1));
      EXPECT_FALSE(decoded(stored.view(0, stored.size() - 1), length));
      EXPECT_FALSE(decoded(std::string{stored.view()} + "x", length));
    }
  }
}

TEST(Codec, ADamagedFrameDoesNotHarmTheNext) {
  std::string samples;
  std::vector<size_t> sizes;
  for (size_t row = 0; row < 500; ++row) {
    const std::string sample = concat("row ", row, " has the weight ", row * row, ", as most rows do\n");
    samples += sample;
    sizes.push_back(sample.size());
  }
  const auto dictionary = Dictionary::train(samples, sizes, 2000);
  ASSERT_TRUE(dictionary);
  const std::string plain = samples.substr(0, 4000);
  Buffer sound;
  ASSERT_EQ(compress_chunk(plain, 1, dictionary.get(), sound), Codec::zstd);
  std::string decoded(plain.size(), '\0');
  for (size_t at = 0; at < sound.size(); ++at) {
    std::string damaged{sound.view()};
    damaged[at] ^= 0x55;
    decompress_chunk(Codec::zstd, damaged, dictionary.get(), decoded.data(), decoded.size());
    ASSERT_TRUE(
        decompress_chunk(Codec::zstd, sound.view(), dictionary.get(), decoded.data(), decoded.size()));
    ASSERT_EQ(decoded, plain);
  }
}

TEST(LogBody, AnyFlippedBitIsNoticed) {
  std::string bytes;
  BodyWriter writer{0, [&](uint64_t, std::string_view more) { bytes += more; }};
  writer.add(
      NodeChange{.parent = root_node,
                 .entry = {.path = "a/b", .id = {7}, .size = UINT64_MAX / 2, .mtime = {-2, 750'000'000}}});
  const LogIndexEntry entry = writer.finish();
  const auto read = [&] {
    BodyReader reader{entry,
                      [&](uint64_t offset, char* into, size_t length) { bytes.copy(into, length, offset); }};
    return std::get<NodeChange>(*reader.next()).entry;
  };
  EXPECT_EQ(read().mtime, (Timestamp{-2, 750'000'000}));
  EXPECT_EQ(read().size, UINT64_MAX / 2);
  for (char& byte : bytes) {
    byte ^= 4;
    EXPECT_THROW(read(), DamageError);
    byte ^= 4;
  }
}

/// Hashes, since lengths would stay the same under a cutter that ignores the content.
std::vector<uint64_t> chunks_of(std::string_view data) {
  std::vector<uint64_t> hashes;
  while (!data.empty()) {
    const size_t length = next_cut(data);
    hashes.push_back(hash64(data.substr(0, length)));
    data.remove_prefix(length);
  }
  return hashes;
}

TEST(Cutter, AnInsertionChangesOnlyTheChunksAroundIt) {
  std::string data = noise(6 * MiB, 3);
  const std::vector<uint64_t> before = chunks_of(data);
  const std::vector<uint64_t> after = chunks_of(data.insert(3 * MiB, 100, 'x'));
  EXPECT_GT(before.size(), 30U);
  const auto is_new = [&](uint64_t chunk) { return !std::ranges::contains(before, chunk); };
  EXPECT_LE(std::ranges::count_if(after, is_new), 2);
}

std::vector<std::string> sampled(const std::vector<std::string>& paths, const Sampling& sampling) {
  EntrySampler sampler{sampling, SampleKey{}};
  for (const std::string& path : paths) sampler.add({.path = path, .attributes = {.mode = S_IFREG}});
  std::vector<std::string> order;
  sampler.finish([&](const Entry& entry, bool, std::string_view) { order.push_back(entry.path); });
  return order;
}

TEST(Sampler, ShardsAreDisjointCompleteAndEven) {
  for (uint64_t samples = 0; samples < 12; ++samples) {
    std::vector<std::string> paths;
    paths.reserve(2 * samples);
    for (uint64_t at = 0; at < 2 * samples; ++at)
      paths.push_back(concat("v1.0/", at / 2, at % 2 == 0 ? ".seg.png" : ".json"));
    std::multiset<std::string> all;
    for (uint64_t shard = 0; shard < 4; ++shard) {
      const std::vector<std::string> part = sampled(paths, {samples, shard, 4});
      EXPECT_EQ(part.size(), 2 * ((samples + 3 - shard) / 4));
      for (size_t at = 0; at < part.size(); at += 2)
        EXPECT_EQ(part[at + 1], part[at].substr(0, part[at].size() - 4) + "seg.png");
      all.insert(part.begin(), part.end());
      const std::vector<std::string> even =
          sampled({paths.rbegin(), paths.rend()}, {samples, shard, 4, true});
      EXPECT_EQ(even, std::vector(part.begin(), part.begin() + static_cast<ptrdiff_t>(2 * (samples / 4))));
    }
    EXPECT_EQ(all, std::multiset(paths.begin(), paths.end()));
  }
}

}  // namespace
}  // namespace sf::test
