#include <sys/xattr.h>

#include "base/base64.hpp"
#include "base/ordered_queue.hpp"
#include "base/quoting.hpp"
#include "bundle/scratch_map.hpp"
#include "cli/values.hpp"
#include "io/metadata.hpp"
#include "io/sorter.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

TEST(EntryPath, HasOneFormForEachEntry) {
  for (const char* given : {"a/b", "./a/b", "/a/b", "a//b/", "a/./b"})
    EXPECT_EQ(EntryPath::parse(given).str(), "a/b");
  EXPECT_TRUE(EntryPath::parse("/").is_root());
}

TEST(EntryPath, RefusesWhatCouldBeMistaken) {
  for (const std::string& given :
       {std::string{}, std::string{"a/../b"}, std::string{"a\0b", 3}, std::string(70000, 'x')}) {
    EXPECT_THROW(EntryPath::parse(given), PathError);
  }
}

TEST(Xattrs, AreNotTakenFromADirectoryThatHasTakenThePath) {
  const Workspace workspace;
  const auto make = [&](std::string_view value) {
    const File inner = make_directories(workspace.path("outer/inner"));
    return ::setxattr(inner.name().c_str(), "user.a", value.data(), value.size(), 0) == 0;
  };
  if (!make("first")) GTEST_SKIP() << "the file system has no extended attributes";
  const File outer = open_directory(workspace.path("outer"));
  const std::string before = read_xattrs(outer, "inner");
  ASSERT_EQ(::rename(workspace.path("outer").c_str(), workspace.path("moved").c_str()), 0);
  ASSERT_TRUE(make("second"));
  EXPECT_NE(before.find("first"), std::string::npos);
  EXPECT_EQ(read_xattrs(outer, "inner"), before);
}

TEST(Quoting, AnyBytesSurviveAndNoControlCharacterIsShown) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const std::string name = noise(seed % 12, seed);
    const std::string quoted = c_quote(name);
    EXPECT_EQ(c_unquote(quoted), name);
    EXPECT_TRUE(is_utf8(quoted) && !needs_quoting(' ' + quoted)) << quoted;
  }
  EXPECT_EQ(c_quote("a\n\xe9\xc3\xa9\xc2\x9b"), "\"a\\n\\351\xc3\xa9\\302\\233\"");
}

TEST(Base64, AgreesWithRfc4648) {
  for (const auto& [plain, coded] :
       {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}) {
    EXPECT_EQ(to_base64(plain), coded);
    EXPECT_EQ(from_base64(coded), plain);
  }
  EXPECT_FALSE(from_base64("Z"));
}

TEST(Sha256, HasTheKnownValue) {
  EXPECT_EQ(to_hex(bytes_of(sha256_of("abc"))),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Glob, StartsAfterAnySlashUnlessAnchored) {
  GlobSet globs;
  globs.add("cache");
  globs.add("/top*");
  EXPECT_TRUE(globs.matches("a/cache") && globs.matches("topmost") && globs.covers("a/cache/b"));
  EXPECT_FALSE(globs.matches("a/cached") || globs.matches("a/topmost") || globs.matches("a/cache/b"));
}

TEST(Sorter, AgreesWithAnInMemorySortWhenItSpills) {
  for (const auto order : {Sorter::Order::ascending, Sorter::Order::descending}) {
    Sorter sorter{4 * KiB, order};
    std::vector<std::string> expected;
    for (uint64_t seed = 0; seed < 3000; ++seed)
      sorter.add(expected.emplace_back(noise(seed % 20, seed % 1000)));
    std::ranges::sort(expected);
    if (order == Sorter::Order::descending) std::ranges::reverse(expected);
    std::vector<std::string> sorted;
    while (const auto record = sorter.next()) sorted.emplace_back(*record);
    EXPECT_EQ(sorted, expected);
  }
}

TEST(ScratchMap, KeepsTheLastValueWhenItSpills) {
  ScratchMap map{KiB};
  for (int at = 0; at < 500; ++at) map.set(concat(at % 100), concat(at));
  for (int at = 0; at < 100; ++at) EXPECT_EQ(map.find(concat(at)), concat(400 + at));
  EXPECT_FALSE(map.find("absent"));
}

TEST(OrderedQueue, FinishesInOrderAndPassesErrorsOn) {
  WorkerPool pool{4};
  std::vector<int> finished;
  const auto work = [](int& job) {
    if (job == 90) throw Error{"the job failed"};
    std::this_thread::sleep_for(std::chrono::microseconds{job % 7 * 50});
  };
  OrderedQueue<int> queue{pool, 10, work, [&](int& job) { finished.push_back(job); }};
  const auto run = [&] {
    for (int job = 0; job < 100; ++job) queue.submit(job, 1);
    queue.drain();
  };
  EXPECT_THROW(run(), Error);
  EXPECT_EQ(finished.size(), 90U);
  EXPECT_TRUE(std::ranges::is_sorted(finished));
}

TEST(WorkerPool, RunsEveryTaskWhileItGrowsAndShrinks) {
  WorkerPool pool{0};
  for (int round = 0; round < 5; ++round) {
    // Sleeping tasks add threads, and quick ones take them away again.
    for (const int milliseconds : {3, 0, 0, 0}) {
      constexpr int tasks = 12;
      std::vector<std::future<void>> done;
      for (int at = 0; at < tasks; ++at) {
        std::packaged_task<void()> task{
            [=] { std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds}); }};
        done.push_back(task.get_future());
        pool.post(std::move(task));
        if (at % 3 == 0) done.back().wait_for(std::chrono::seconds{1});
      }
      for (const auto& task : done)
        ASSERT_EQ(task.wait_for(std::chrono::seconds{60}), std::future_status::ready);
    }
  }
}

TEST(Values, AreReadAsUsersTypeThem) {
  EXPECT_EQ(parse_size("1.5K"), 1536U);
  EXPECT_EQ(parse_size("64MiB"), parse_size("64m"));
  EXPECT_EQ(parse_duration("5m"), 300);
  EXPECT_EQ(parse_share("25%"), parse_share("0.25"));
  for (const char* bad : {"", "M", "-1", "1x", "1e3", "1Mb", "99999P"})
    EXPECT_THROW(parse_size(bad), UsageError) << bad;
  for (const char* bad : {"", "5M", "1y", "-3s", "nan"}) EXPECT_THROW(parse_duration(bad), UsageError) << bad;
  EXPECT_THROW(parse_share("25"), UsageError);
}

}  // namespace
}  // namespace sf::test
