#include "dedup/dedup.hpp"

#include "dedup/matcher.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

std::vector<Fingerprint> fingerprints_from(uint64_t first, size_t count) {
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(count);
  for (uint64_t at = first; at < first + count; ++at)
    fingerprints.push_back(fingerprint_of(checksum_of(bytes_of(at)), sizeof at));
  return fingerprints;
}

TEST(Hooks, EvenASmallContainerHasTwo) {
  EXPECT_EQ(choose_hooks(fingerprints_from(0, 40), 128).size(), 2U);
  EXPECT_EQ(choose_hooks(fingerprints_from(0, 1024), 128).size(), 8U);
}

TEST(Hooks, ThinningGivesTheHooksOfALowerRate) {
  const std::vector<Fingerprint> container = fingerprints_from(0, 1024);
  std::vector<uint64_t> thinned;
  for (const Hook hook : choose_hooks(container, 1)) {
    if (hook.level >= 4) thinned.push_back(hook.key);
  }
  std::vector<uint64_t> sampled;
  for (const Hook hook : choose_hooks(container, 16)) sampled.push_back(hook.key);
  EXPECT_EQ(thinned, sampled);
}

TEST(SparseIndex, StaysWithinItsBudgetAndStillKnowsEveryContainer) {
  SparseIndex index{128 * KiB};
  for (uint32_t container = 0; container < 100; ++container) {
    for (const Hook hook : choose_hooks(fingerprints_from(uint64_t{container} * 1024, 1024), 1))
      index.insert(hook, container);
  }
  EXPECT_LE(index.peak_bytes(), 129 * KiB);
  EXPECT_GE(index.level(), 3U);
  // Above this, a container would be expected to have no hits at all.
  ASSERT_LE(index.level(), 9U);
  for (uint32_t container = 0; container < 100; ++container) {
    std::vector<uint32_t> hits;
    for (const Fingerprint& fingerprint : fingerprints_from(uint64_t{container} * 1024, 1024))
      index.probe(hook_key(fingerprint), hits);
    EXPECT_EQ(std::ranges::count(hits, container), 1024 >> index.level());
  }
}

class Duplicates : public testing::Test {
 protected:
  static constexpr uint64_t count = 6000;
  static constexpr uint64_t size = 64;

  /// Returns the share that was found to be duplicate.
  double pack_copy(std::string_view prefix, bool shuffled, const DedupOptions& options, bool dedup = true) {
    Tree tree;
    for (uint64_t at = 0; at < count; ++at)
      tree[concat(prefix, '/', shuffled ? hash64(bytes_of(at)) : 10000 + at)] = '.' + noise(size - 1, at);
    PackRequest request = request_for(std::move(tree));
    request.content = {.dedup = dedup, .index = options};
    return static_cast<double>(pack(store_, request, strict()).content.duplicate_bytes) / (count * size);
  }

  Workspace workspace_;
  Store store_{workspace_.address(), Store::IfAbsent::create};
};

TEST_F(Duplicates, AFullIndexFindsAShuffledCopy) {
  EXPECT_EQ(pack_copy("a", false, {}), 0);
  EXPECT_EQ(pack_copy("b", true, {}), 1);
}

TEST_F(Duplicates, ASparseIndexFindsACopyInOrder) {
  pack_copy("a", false, {});
  EXPECT_GT(pack_copy("b", false, {.sample = 128}), 0.97);
}

TEST_F(Duplicates, ChampionsAndMinimumHitsLimitWhatIsLoaded) {
  pack_copy("a", false, {});
  EXPECT_EQ(pack_copy("b", false, {.min_hits = 1000}), 0);
  const double with_one_champion = pack_copy("c", true, {.champions = 1});
  EXPECT_GT(with_one_champion, 0);
  EXPECT_LT(with_one_champion, 0.5);
}

TEST_F(Duplicates, AnExactSearchFindsAllInLittleMemory) {
  pack_copy("a", false, {});
  pack_copy("b", true, {}, false);
  const DedupRequest exact{.options = {.memory = 64 * KiB}, .exact = true};
  EXPECT_EQ(deduplicate(store_, exact, strict()).duplicate_bytes, count * size);
  EXPECT_EQ(deduplicate(store_, exact, strict()).duplicate_bytes, 0U);
}

TEST_F(Duplicates, NeitherAChanceMatchNorDroppedChunksStartARun) {
  const auto containers_loaded = [&](size_t shared) {
    ChunkReader chunks{store_};
    FingerprintCache cache{chunks, MiB};
    Matcher matcher{cache, {.sample = 2}};
    for (uint64_t number = 0; number < 20; ++number) {
      std::vector<Fingerprint> container = fingerprints_from(number * 1000, 1000);
      container[500] = container[501] = {};
      const ChunkId first = first_chunk_of_provisional(number);
      cache.add_provisional(first, container);
      matcher.add_container(first, container);
    }
    std::vector<Fingerprint> batch = fingerprints_from(1'000'000, 200);
    batch[100] = {};
    // The smaller of the first two is a hook.
    std::vector<Fingerprint> known = fingerprints_from(0, 2);
    std::ranges::sort(known);
    std::copy_n(known.begin(), shared, batch.begin());
    EXPECT_EQ(matcher.match(batch, {})[0],
              first_chunk_of_provisional(0) + (known[0] == fingerprints_from(0, 1)[0] ? 0 : 1));
    return cache.loads();
  };
  EXPECT_EQ(containers_loaded(1), 1U);
  EXPECT_EQ(containers_loaded(2), 5U);
}

/// Two different contents of one length and checksum.
std::pair<std::string, std::string> colliding_contents() {
  std::unordered_map<Fingerprint, std::string> seen;
  for (uint64_t number = 0;; ++number) {
    const std::string content = concat("content number ", 1'000'000'000 + number);
    const auto [earlier, is_new] =
        seen.try_emplace(fingerprint_of(checksum_of(content), content.size()), content);
    if (!is_new) return {earlier->second, content};
  }
}

TEST(Collision, ChunksOfOneFingerprintStayApart) {
  const auto [one, other] = colliding_contents();
  Tree far_apart{{"a", one}, {"z", other}};
  for (uint64_t at = 0; at < 40; ++at) far_apart[concat("m", at)] = '.' + noise(512 * KiB, at);
  const std::vector<std::vector<Tree>> histories{{{{"a", one}, {"b", other}, {"c", one}, {"d", other}}},
                                                 {far_apart},
                                                 {{{"a", one}}, {{"b", other}}},
                                                 {{{"a", one}}, {{"a", other}}}};
  for (const std::vector<Tree>& packs : histories) {
    const Workspace workspace;
    Tree expected;
    for (const Tree& tree : packs) {
      put(workspace.address(), tree);
      for (const auto& [path, content] : tree) expected[path] = content;
    }
    Store store{workspace.address()};
    for (const bool exact : {false, true}) {
      EXPECT_TRUE(read_tree(workspace.address()) == expected);
      deduplicate(store, {.exact = exact}, strict());
    }
    compact_now(workspace.address());
    EXPECT_TRUE(read_tree(workspace.address()) == expected);
  }
}

}  // namespace
}  // namespace sf::test
