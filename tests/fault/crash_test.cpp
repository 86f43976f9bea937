#include "compact/purge.hpp"
#include "dedup/dedup.hpp"
#include "fault/faulty_disk.hpp"
#include "spool/merge.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

using Fault = FaultyDisk::Fault;
using Removals = FaultyDisk::Removals;

struct Scenario {
  std::function<void(const StoreAddress&)> prepare;
  std::function<void(const StoreAddress&)> operate;
  Tree before;
  Tree after;
};

Tree numbered_files(std::string_view prefix, uint64_t count, uint64_t seed) {
  Tree tree;
  for (uint64_t at = 0; at < count; ++at)
    tree[concat(prefix, at)] = '.' + noise(at == 0 ? 90 * KiB : 9 * KiB, seed + at);
  return tree;
}

Tree joined(Tree one, Tree other) {
  one.merge(other);
  return one;
}

/// Each file must be as it was before or as it is after, and those of both must be there.
void expect_between(const Tree& found, const Scenario& scenario) {
  for (const auto& [path, content] : found) {
    const auto has = [&, &name = path, &bytes = content](const Tree& tree) {
      return tree.contains(name) && tree.at(name) == bytes;
    };
    EXPECT_TRUE(has(scenario.before) || has(scenario.after)) << path;
  }
  for (const auto& [path, content] : scenario.before)
    EXPECT_TRUE(found.contains(path) || !scenario.after.contains(path)) << path;
}

/// Returns whether the operation got as far as the step.
bool try_fault(const Scenario& scenario, int step, Fault fault, std::optional<Removals> power_cut) {
  SCOPED_TRACE(concat("step ", step, ", fault ", static_cast<int>(fault), ", power cut ",
                      power_cut ? static_cast<int>(*power_cut) : -1));
  const Workspace workspace;
  const auto disk = std::make_unique<FaultyDisk>(workspace.path(""));
  const auto new_process = [&] {
    return StoreAddress{.bundle = workspace.path("store.sf"), .disk = disk.get()};
  };
  scenario.prepare(new_process());
  disk->fail_at(step, fault);
  bool acknowledged = true;
  try {
    scenario.operate(new_process());
  } catch (const Error& error) {
    EXPECT_TRUE(disk->has_failed()) << error.what();
    acknowledged = false;
  }
  const bool reached = disk->has_failed();
  disk->restart();
  if (power_cut) disk->cut_power(*power_cut);
  EXPECT_TRUE(!acknowledged || status_if_exists(workspace.path("store.sf")));
  if (status_if_exists(workspace.path("store.sf"))) {
    const Tree found = files_of(read_tree(new_process()));
    expect_between(found, scenario);
    EXPECT_TRUE(!acknowledged || found == scenario.after);
  }
  scenario.operate(new_process());
  disk->cut_power(Removals::are_undone);
  EXPECT_TRUE(files_of(read_tree(new_process())) == scenario.after);
  compact_now(new_process());
  disk->cut_power(Removals::stay);
  EXPECT_TRUE(files_of(read_tree(new_process())) == scenario.after);
  expect_sound(new_process());
  return reached;
}

void try_every_step(const Scenario& scenario) {
  std::vector<std::pair<Fault, std::optional<Removals>>> kinds{{Fault::error, std::nullopt},
                                                               {Fault::full, Removals::are_undone},
                                                               {Fault::crash, Removals::stay},
                                                               {Fault::crash, Removals::are_undone},
                                                               {Fault::crash, std::nullopt}};
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  // A sanitizer looks at the ways out of a failure, which these two take as well as all five.
  kinds = {kinds[1], kinds[4]};
#endif
  for (const auto& [fault, power_cut] : kinds) {
    int step = 0;
    while (try_fault(scenario, step, fault, power_cut) && !testing::Test::HasFailure()) ++step;
    EXPECT_GE(step, 5);
  }
}

TEST(Crash, FirstPack) {
  const Tree files = numbered_files("f", 6, 1);
  try_every_step(
      {[](const StoreAddress&) {}, [&](const StoreAddress& address) { put(address, files); }, {}, files});
}

TEST(Crash, PackOfSeveralCommits) {
  const Tree old = numbered_files("f", 4, 1);
  const Tree added = joined(numbered_files("g", 5, 50), {{"f1", "changed"}});
  const auto operate = [&](const StoreAddress& address) {
    Store store{address};
    PackRequest request = request_for(added);
    request.names_per_commit = 4;
    pack(store, request, strict());
  };
  try_every_step({[&](const StoreAddress& address) { put(address, old); }, operate, old, joined(added, old)});
}

TEST(Crash, Remove) {
  const Tree kept = numbered_files("keep/", 3, 1);
  const Tree all = joined(kept, numbered_files("drop/", 3, 50));
  try_every_step({[&](const StoreAddress& address) { put(address, all); },
                  [](const StoreAddress& address) { remove(address, "drop"); }, all, kept});
}

TEST(Crash, RemoveBesideAReaderThatDoesNotLeave) {
  const Tree kept{{"keep", "1"}};
  const Tree all = joined(kept, {{"drop", "2"}});
  const auto operate = [](const StoreAddress& address) {
    const std::unique_ptr<Bundle> reader = Bundle::open(address.bundle);
    const Bundle::Reading scope{*reader};
    remove(address, "drop");
  };
  try_every_step({[&](const StoreAddress& address) { put(address, all); }, operate, all, kept});
}

TEST(Crash, ExpiryInACopy) {
  const Tree kept{{"keep", ""}};
  const auto prepare = [&](const StoreAddress& address) {
    put(address, joined(kept, {{"drop/a", ""}, {"drop/b", ""}}));
    remove(address, "drop");
  };
  const auto operate = [](const StoreAddress& address) {
    compact_now(address, {.expire_now = true, .most_expired_under_lock = 0});
  };
  try_every_step({prepare, operate, kept, kept});
}

TEST(Crash, Compaction) {
  const Tree kept = numbered_files("b/", 4, 1);
  const auto prepare = [&](const StoreAddress& address) {
    put(address, joined(kept, numbered_files("a/", 3, 50)));
    put(address, numbered_files("a/more", 2, 80));
    remove(address, "a");
  };
  try_every_step({prepare, [](const StoreAddress& address) { compact_now(address); }, kept, kept});
}

TEST(Crash, CheckpointAndSnapshot) {
  const Tree files = numbered_files("f", 5, 1);
  const auto prepare = [&](const StoreAddress& address) {
    for (const auto& file : files) {
      put(address, {file});
      if (file.first == "f2") compact_now(address, {.aggregate_size = KiB});
    }
  };
  for (const bool snapshot : {false, true}) {
    try_every_step({prepare,
                    [&](const StoreAddress& address) {
                      compact_now(address, {.aggregate_size = KiB, .snapshot = snapshot});
                    },
                    files, files});
  }
}

TEST(Crash, Recompression) {
  Tree files;
  for (int at = 0; at < 6; ++at) files[concat(at)] = concat(at, to_hex(noise(4 * KiB, 1)));
  try_every_step(
      {[&](const StoreAddress& address) { put(address, files); },
       [](const StoreAddress& address) { compact_now(address, {.recompress = RecompressOptions{}}); }, files,
       files});
}

TEST(Crash, Purge) {
  const Tree kept = numbered_files("keep/", 2, 1);
  const Tree all = joined(kept, numbered_files("drop/", 2, 50));
  const auto operate = [](const StoreAddress& address) {
    Store store{address};
    RemoveRequest request{.recursive = true, .force = true};
    request.paths.add_record("drop");
    purge_paths(store, request, 0, strict());
  };
  try_every_step({[&](const StoreAddress& address) { put(address, all); }, operate, all, kept});
}

TEST(Crash, Upgrade) {
  const Tree files = numbered_files("f", 2, 1);
  const auto prepare = [&](const StoreAddress& address) {
    start_store(*storage_for(address, default_data_location(address.bundle)), {},
                R"({"format": 1, "store": "000102030405060708090a0b0c0d0e0f", "fan_out": 1000})");
    put(address, files);
    EXPECT_TRUE(Bundle::open(address.bundle)->is_in_format_1());
  };
  const auto operate = [](const StoreAddress& address) {
    compact_now(address, {.upgrade = true});
    EXPECT_FALSE(Bundle::open(address.bundle)->is_in_format_1());
  };
  try_every_step({prepare, operate, files, files});
}

TEST(Crash, Dedup) {
  const Tree files = joined(numbered_files("a/", 3, 1), numbered_files("b/", 3, 1));
  const auto prepare = [&](const StoreAddress& address) {
    Store store{address, Store::IfAbsent::create};
    PackRequest request = request_for(files);
    request.content.dedup = false;
    pack(store, request, strict());
  };
  const auto operate = [](const StoreAddress& address) {
    Store store{address};
    deduplicate(store, {}, strict());
  };
  try_every_step({prepare, operate, files, files});
}

TEST(Crash, MergeOfASpool) {
  const Tree before{{"a", "first"}, {"b", "second"}};
  const auto prepare = [&](const StoreAddress& address) {
    put(address, before);
    Store store{address};
    SpoolDirectory spool{store};
    const Version snapshot{store};
    const Entry added{.path = "c", .id = {100}, .attributes = {.mode = S_IFREG | 0644}};
    const File content = spool.create_file(added.id);
    content.write("third");
    spool.sync_file(content);
    const auto moved = [&](const char* node, const char* from, const char* to) {
      SpoolOp op{SpoolOp::Kind::move, snapshot.get(node), from};
      op.entry.path = to;
      return op;
    };
    // A swap, which would be undone if it were merged twice.
    spool.append(std::array{moved("a", "a", "t"), moved("b", "b", "a"), moved("a", "t", "b"),
                            SpoolOp{SpoolOp::Kind::create, added, "", true}});
    spool.sync();
  };
  const auto operate = [](const StoreAddress& address) {
    Store store{address};
    merge_abandoned_spools(store, {}, strict());
  };
  try_every_step({prepare, operate, before, {{"a", "second"}, {"b", "first"}, {"c", "third"}}});
}

TEST(Crash, Rebuild) {
  const Tree files = numbered_files("f", 3, 1);
  try_every_step({[&](const StoreAddress& address) { put(address, files); },
                  [](const StoreAddress& address) { rebuild_bundle(address, strict()); }, files, files});
}

TEST(Crash, SyncAfterAFailedMergeCoversTheOlderJournal) {
  const Workspace workspace;
  FaultyDisk disk{workspace.path("")};
  const StoreAddress address{.bundle = workspace.path("store.sf"), .disk = &disk};
  put(address, {{"a", "first"}});
  {
    Store store{address};
    SpoolDirectory spool{store};
    const Entry added{.path = "b", .id = {100}, .attributes = {.mode = S_IFREG | 0644}};
    const File content = spool.create_file(added.id);
    spool.append(std::array{SpoolOp{SpoolOp::Kind::create, added, "", true}});
    spool.mark_in_doubt();
    spool.recover();
    content.write("second");
    spool.sync_file(content);
    spool.sync();
  }
  disk.cut_power(Removals::stay);
  Store store{address};
  merge_abandoned_spools(store, {}, strict());
  EXPECT_TRUE(read_tree(address) == (Tree{{"a", "first"}, {"b", "second"}}));
}

}  // namespace
}  // namespace sf::test
