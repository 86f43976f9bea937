#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "dedup/dedup.hpp"
#include "fault/hooked_storage.hpp"
#include "read/reader.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

/// Two machines, each with its own bundle, and no lock between them.
class Race : public testing::Test {
 protected:
  Race() {
    put(workspace_.address("mine.sf"), base_);
    Store{theirs_, Store::IfAbsent::fetch};
  }

  void expect_everywhere(Tree files) {
    files.merge(Tree{base_});
    for (const StoreAddress& address : {mine_, theirs_, workspace_.address("fresh.sf")}) {
      Store{address, Store::IfAbsent::fetch}.pull();
      EXPECT_TRUE(files_of(read_tree(address)) == files) << address.bundle;
      expect_sound(address);
    }
  }

  void pause_my_commit(std::function<void()> meanwhile) {
    hooks_->before_publishing("log/segments", std::move(meanwhile));
  }

  Workspace workspace_;
  Tree base_{{"base", noise(5000, 1)}};
  std::shared_ptr<HookedStorage> hooks_ = std::make_shared<HookedStorage>(workspace_.data());
  StoreAddress mine_{.bundle = workspace_.path("mine.sf"), .storage = hooks_};
  StoreAddress theirs_{.bundle = workspace_.path("theirs.sf"),
                       .storage = std::make_shared<HookedStorage>(workspace_.data())};
};

TEST_F(Race, TheLoserOfACommitRebasesWithoutUploadingAgain) {
  pause_my_commit([&] { put(theirs_, {{"dir/theirs", "their bytes"}, {"dir/both", "theirs"}}); });
  put(mine_, {{"dir/mine", "my bytes"}, {"dir/both", "mine"}});
  EXPECT_EQ(hooks_->aggregates_published, 1);
  expect_everywhere({{"dir/mine", "my bytes"}, {"dir/theirs", "their bytes"}, {"dir/both", "mine"}});
}

TEST_F(Race, APausedWriterCreatesASegmentThatACheckpointHasReplaced) {
  for (const bool snapshot : {false, true}) {
    pause_my_commit([&] {
      put(theirs_, {{concat("theirs", int{snapshot}), "their bytes"}});
      compact_now(theirs_, {.aggregate_size = KiB, .grace_seconds = 3600, .snapshot = snapshot});
    });
    put(mine_, {{concat("mine", int{snapshot}), "my bytes"}});
  }
  expect_everywhere(
      {{"mine0", "my bytes"}, {"mine1", "my bytes"}, {"theirs0", "their bytes"}, {"theirs1", "their bytes"}});
}

TEST_F(Race, AReaderIsNotMisledByAMissingSegment) {
  put(mine_, {{"new", "bytes"}});
  compact_now(mine_);
  ASSERT_FALSE(hooks_->find(segment_name(TxnId{2})));
  expect_everywhere({{"new", "bytes"}});
}

TEST_F(Race, ASnapshotKeepsTaggedVersions) {
  Store store{mine_};
  create_tag(store, "old", "", false);
  put(mine_, {{"base", "replaced"}});
  compact_now(mine_, {.threshold = 0, .keep_seconds = 0, .snapshot = true});
  rebuild_bundle(workspace_.address("rebuilt.sf"), strict());
  EXPECT_TRUE(read_tree(workspace_.address("rebuilt.sf"), "old") == base_);
}

TEST_F(Race, TheSweepRetiresAnAggregateBeforeItsCommit) {
  pause_my_commit([&] { EXPECT_EQ(compact_now(theirs_).aggregates_deleted, 1U); });
  put(mine_, {{"mine", "my bytes"}});
  EXPECT_EQ(hooks_->aggregates_published, 2);
  expect_everywhere({{"mine", "my bytes"}});
}

TEST_F(Race, AnAggregateIdIsUsedAndDeletedWhileAWriterHoldsIt) {
  hooks_->before_publishing("aggregates", [&] {
    put(theirs_, {{"brief", "short-lived"}});
    remove(theirs_, "brief");
    compact_now(theirs_);
  });
  put(mine_, {{"mine", "my bytes"}});
  expect_everywhere({{"mine", "my bytes"}});
}

TEST_F(Race, TheReplyToACommitIsLost) {
  hooks_->loses_reply = true;
  EXPECT_EQ(put(mine_, {{"mine", "my bytes"}}).txn, TxnId{2});
  EXPECT_FALSE(hooks_->find(segment_name(TxnId{3})));
  expect_everywhere({{"mine", "my bytes"}});
}

TEST_F(Race, ADuplicateIsDroppedBeforeItsNewUserCommits) {
  put(mine_, {{"old", noise(3000, 7)}});
  pause_my_commit([&] {
    remove(theirs_, "old");
    compact_now(theirs_);
  });
  put(mine_, {{"new", noise(3000, 7)}});
  expect_everywhere({{"new", noise(3000, 7)}});
}

TEST_F(Race, ADeadChunkIsReusedWhileACompactionCopiesItsNeighbours) {
  put(mine_, {{"dead", noise(9000, 7)}, {"live", noise(3000, 8)}});
  remove(mine_, "dead");
  hooks_->before_publishing("aggregates", [&] {
    EXPECT_EQ(put(theirs_, {{"revived", noise(9000, 7)}}).content.duplicate_bytes, 9000U);
  });
  compact_now(mine_);
  expect_everywhere({{"live", noise(3000, 8)}, {"revived", noise(9000, 7)}});
}

TEST_F(Race, ARollbackRevivesWhatACompactionHasPlannedToDrop) {
  put(mine_, {{"dead", noise(9000, 7)}});
  remove(mine_, "dead");
  pause_my_commit([&] {
    Store store{theirs_};
    roll_back(store, {"2"});
  });
  compact_now(mine_);
  expect_everywhere({{"dead", noise(9000, 7)}});
}

TEST_F(Race, ATagHoldsWhatACompactionHasPlannedToDrop) {
  put(mine_, {{"dead", noise(9000, 7)}});
  remove(mine_, "dead");
  pause_my_commit([&] {
    Store store{theirs_};
    create_tag(store, "held", "2", false);
  });
  compact_now(mine_);
  expect_everywhere({});
  EXPECT_TRUE(read_tree(mine_, "held").at("dead") == noise(9000, 7));
}

TEST_F(Race, ACommitComesWhileVersionsExpireInACopy) {
  put(mine_, {{"dead", ""}});
  remove(mine_, "dead");
  pause_my_commit([&] { pause_my_commit([&] { put(theirs_, {{"late", "bytes"}}); }); });
  EXPECT_EQ(compact_now(mine_, {.expire_now = true, .most_expired_under_lock = 0}).versions_expired, 1U);
  expect_everywhere({{"late", "bytes"}});
}

TEST_F(Race, APackSetsNoTagIfAnotherWriterHasMovedWhatItPacked) {
  PackRequest request = request_for({{"dir/a", "1"}, {"dir/b", "2"}, {"other", "3"}});
  request.tag = "mine";
  request.names_per_commit = 2;
  pause_my_commit([&] {
    pause_my_commit([&] {
      Store store{theirs_};
      move_paths(store, {{"dir"}, "moved"}, strict());
    });
  });
  Store store{mine_};
  Complaints complaints;
  EXPECT_EQ(pack(store, request, complaints).failed, 1U);
  EXPECT_TRUE(store.read(all_tags).empty());
  pause_my_commit([&] { put(theirs_, {{"unrelated", "4"}}); });
  pack(store, request, strict());
  EXPECT_EQ(read_tree(mine_, "mine").at("dir/a"), "1");

  request.tag = "again";
  request.existing = Existing::skip;
  request.archives.push_back(request_for({{"new", "5"}}).archives.front());
  pause_my_commit([&] { remove(theirs_, "other"); });
  EXPECT_EQ(pack(store, request, complaints).failed, 1U);
}

TEST_F(Race, TwoPacksBringTheSameBytes) {
  const Tree files{{"small", noise(3000, 7)}, {"large", noise(400 * KiB, 8)}};
  PackRequest request = request_for(files);
  request.existing = Existing::rename;
  pause_my_commit([&] { put(theirs_, files); });
  Store store{mine_};
  EXPECT_EQ(pack(store, request, strict()).unchanged, 2U);
  expect_everywhere(files);
}

TEST_F(Race, TheOlderReadingOfAFileCommitsLast) {
  workspace_.write("source", "older");
  const auto pack_source = [&](const StoreAddress& address) {
    Store store{address};
    pack(store, {.directory = workspace_.path(""), .operands = {"source"}}, strict());
  };
  pause_my_commit([&] {
    std::filesystem::remove(workspace_.path("source"));
    workspace_.write("source", "the newer");
    pack_source(theirs_);
  });
  pack_source(mine_);
  expect_everywhere({{"source", "the newer"}});

  workspace_.write("source", "mine, and soon gone");
  pause_my_commit([&] {
    std::filesystem::remove(workspace_.path("source"));
    put(theirs_, {{"source", "from elsewhere"}});
  });
  Store store{mine_};
  Complaints complaints;
  EXPECT_EQ(pack(store, {.directory = workspace_.path(""), .operands = {"source"}}, complaints).failed, 1U);
}

TEST_F(Race, TwoCompactionsRewriteOneAggregate) {
  put(mine_, {{"dead", noise(9000, 7)}, {"live", noise(3000, 8)}});
  remove(mine_, "dead");
  hooks_->before_publishing("aggregates", [&] { compact_now(theirs_); });
  compact_now(mine_);
  expect_everywhere({{"live", noise(3000, 8)}});
}

TEST_F(Race, ADedupPointsAtACopyThatIsDroppedMeanwhile) {
  Store store{mine_};
  for (const char* name : {"first", "second"}) {
    PackRequest request = request_for({{name, noise(3000, 7)}});
    request.content.dedup = false;
    pack(store, request, strict());
  }
  pause_my_commit([&] {
    remove(theirs_, "first");
    compact_now(theirs_);
  });
  deduplicate(store, {}, strict());
  expect_everywhere({{"second", noise(3000, 7)}});
}

TEST_F(Race, AVersionExpiresBeforeItsTagCommits) {
  put(mine_, {{"base", base_["base"] = "replaced"}});
  pause_my_commit([&] { compact_now(theirs_); });
  Store store{mine_};
  EXPECT_THROW(create_tag(store, "late", "1", false), ExpiredError);
  expect_everywhere({});
}

TEST_F(Race, RowsArePurgedBetweenAReadersBatches) {
  Tree many;
  for (int at = 100; at < 300; ++at) many[concat("many/", at)] = "";
  put(mine_, many);
  Store store{mine_};
  bool purged = false;
  const auto list = [&] {
    Version{store}.scan({}, Detail::path, [&](const Entry&) {
      if (std::exchange(purged, true)) return;
      remove(mine_, "many");
      compact_now(mine_);
    });
  };
  EXPECT_THROW(list(), ExpiredError);
}

TEST_F(Race, AnOldBundleReadsThroughDedupAndCompaction) {
  const Tree files{{"a", noise(3000, 7)},
                   {"b", noise(3000, 7)},
                   {"large-a", noise(400 * KiB, 9)},
                   {"large-b", noise(400 * KiB, 9)},
                   {"gone", noise(9000, 8)}};
  Store store{mine_};
  PackRequest request = request_for(files);
  request.content.dedup = false;
  pack(store, request, strict());
  Store reader{theirs_};
  reader.pull();
  const Version old{reader};
  remove(mine_, "gone");
  deduplicate(store, {}, strict());
  compact_now(mine_);
  const Reader parts{old};
  for (const auto& [path, content] : files) {
    Part part{.entry = old.get(path), .length = content.size()};
    Buffer buffer;
    parts.read_many({&part, 1}, buffer);
    if (path == "gone") {
      ASSERT_TRUE(part.error);
      EXPECT_THROW(std::rethrow_exception(part.error), ExpiredError);
    } else {
      EXPECT_TRUE(!part.error && part.bytes == content) << path;
    }
  }
  EXPECT_EQ(Version{reader}.txn(), old.txn());
}

TEST_F(Race, AGapInTheLogStopsWritersAndAllDeletion) {
  for (const char* name : {"a", "b", "c", "d"}) put(mine_, {{name, name}});
  hooks_->remove(segment_name(TxnId{2}));
  hooks_->remove(segment_name(TxnId{3}));
  EXPECT_THROW(put(theirs_, {{"fork", "no"}}), DamageError);
  EXPECT_THROW(compact_now(theirs_), DamageError);
  EXPECT_THROW(compact_now(mine_), DamageError);
  EXPECT_EQ(hooks_->list(aggregates_folder).size(), 5U);
}

TEST_F(Race, ABundleThatCannotBeChangedAfterTheCommitCatchesUpLater) {
  // SQLite cannot write its pages once it may not grow the file.
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const auto old_handler = std::signal(SIGXFSZ, SIG_IGN);
  pause_my_commit([&] {
    const rlimit tiny{8 * KiB, before.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &tiny);
  });
  std::string failure;
  try {
    put(mine_, {{"mine", "my bytes"}});
  } catch (const Error& error) {
    failure = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, old_handler);
  EXPECT_NE(failure.find("is in the log, but readers will not see it"), std::string::npos) << failure;
  put(mine_, {{"next", "more"}});
  expect_everywhere({{"mine", "my bytes"}, {"next", "more"}});
}

TEST(Retry, DoesNotMissTheSourcesThatItHasRemoved) {
  const Workspace workspace;
  SpillBuffer listed;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    workspace.write(name, name);
    listed.add_record(name);
  }
  int commits = 0;
  PackRequest request{
      .directory = workspace.path(""), .listed = &listed, .remove_source = true, .tag = "all"};
  request.names_per_commit = 2;
  request.before_commit = [&] {
    if (++commits == 2) throw ConflictError{"another writer was first"};
  };
  Store store{workspace.address(), Store::IfAbsent::create};
  EXPECT_EQ(pack(store, request, strict()).failed, 0U);
  EXPECT_GT(commits, 2);
  EXPECT_EQ(read_tree(workspace.address(), "all").size(), 5U);
}

}  // namespace
}  // namespace sf::test
