#include "support/model.hpp"

#include <ranges>

#include "bundle/catalog.hpp"
#include "dedup/dedup.hpp"
#include "mirror/mirror.hpp"
#include "stream/stream.hpp"

namespace sf::test {
namespace {

/// Commits something that must leave the tree as it is.
void maintain(Model& model, const StoreAddress& address, std::map<std::string, TxnId>& tags) {
  Store store{address};
  const std::string tag = concat("tag", model.pick(3));
  switch (model.pick(6)) {
    case 0:
      if (model.head()) create_tag(store, tag, concat(tags[tag] = model.head()), true);
      break;
    case 1:
      if (tags.erase(tag) > 0) delete_tag(store, tag);
      break;
    case 2: deduplicate(store, {.exact = model.pick(2) == 0}, strict()); break;
    case 3: compact(store, {.keep_seconds = 3600, .aggregate_size = 256 * KiB}, strict()); break;
    default:
      compact(store,
              {.threshold = 0.1,
               .keep_seconds = 0,
               .snapshot = model.pick(3) == 0,
               .most_expired_under_lock = model.pick(2) * 1000},
              strict());
  }
  model.remember();
}

void expect_all_versions(const Model& model, const StoreAddress& address,
                         const std::map<std::string, TxnId>& tags) {
  Store store{address};
  for (const auto& [name, txn] : tags) Model::expect_equal(Version{store, name}, model.versions().at(txn));
  Model::expect_equal(Version{store}, model.now());
  for (const auto& [txn, state] : model.versions()) {
    if (store.read([&, &version = txn](Bundle& bundle) { return is_version_whole(bundle, version); })) {
      Model::expect_equal({store, txn}, state);
    } else {
      EXPECT_THROW(Version(store, txn).find("a"), ExpiredError);
    }
  }
}

class Seeded : public testing::TestWithParam<uint64_t> {
 protected:
  File stream_of(const std::function<void(Output&)>& write) {
    File file = File::temporary();
    Output output{File::duplicate(file.descriptor(), "stream")};
    write(output);
    output.flush();
    ::lseek(file.descriptor(), 0, SEEK_SET);
    return file;
  }

  File exported(const ExportRequest& request = {}) {
    Store store{address_};
    return stream_of([&](Output& output) { export_stream(store, request, output); });
  }

  void expect_import_gives_the_tree(const std::string& view, File stream) {
    Store store{{.bundle = workspace_.path(view)}, Store::IfAbsent::create};
    import_stream(store, std::move(stream), {.origin = address_.bundle}, strict());
    Model::expect_equal(Version{store}, model_.now());
  }

  Workspace workspace_;
  StoreAddress address_ = workspace_.address();
  Model model_{address_, GetParam()};
  std::map<std::string, TxnId> tags_;
};

TEST_P(Seeded, EveryRetainedVersionAndARebuiltBundleAgreeWithTheModel) {
  for (int step = 1; step <= 80 && !HasFailure(); ++step) {
    model_.pick(5) == 0 ? maintain(model_, address_, tags_) : model_.change();
    if (step % 20 != 0) continue;
    expect_all_versions(model_, address_, tags_);
    expect_sound(address_);
    rebuild_bundle(workspace_.address("rebuilt.sf"), strict());
    expect_all_versions(model_, workspace_.address("rebuilt.sf"), tags_);
  }
}

TEST_P(Seeded, CommitsBesideReadersThatDoNotLeaveAgreeWithTheModel) {
  for (int step = 1; step <= 20 && !HasFailure(); ++step) {
    model_.change();
    const std::unique_ptr<Bundle> reader = Bundle::open(address_.bundle);
    const Bundle::Reading scope{*reader};
    model_.pick(3) == 0 ? maintain(model_, address_, tags_) : model_.change();
    reader->check_structure();
  }
  expect_all_versions(model_, address_, tags_);
  expect_sound(address_);
}

TEST_P(Seeded, PullAndMirrorFollowTheStore) {
  for (int step = 1; step <= 80 && !HasFailure(); ++step) {
    model_.pick(8) == 0 ? maintain(model_, address_, tags_) : model_.change();
    if (model_.pick(4) != 0) continue;
    Store reader{workspace_.address("reader.sf"), Store::IfAbsent::fetch};
    reader.pull();
    Model::expect_equal(Version{reader}, model_.now());
    mirror(reader, {.directory = workspace_.path("mirror")}, strict());
    SCOPED_TRACE(concat("in the mirror at step ", step));
    EXPECT_TRUE(read_directory_tree(workspace_.path("mirror")) == model_.now().tree);
    expect_same_metadata(read_directory_metadata(workspace_.path("mirror")), model_.now().metadata);
    for (const auto& [path, node] : model_.now().nodes) {
      const auto names = std::ranges::count(model_.now().nodes | std::views::values, node);
      struct stat status{};
      ASSERT_EQ(::lstat(workspace_.path("mirror/" + path).c_str(), &status), 0) << path;
      EXPECT_TRUE(S_ISDIR(status.st_mode) || std::cmp_equal(status.st_nlink, names)) << path;
    }
  }
}

TEST_P(Seeded, ExportsImportAsTheSameTree) {
  uint64_t seen = 0;
  bool has_joined = false;
  for (int round = 0; round < 6 && !HasFailure(); ++round) {
    for (int step = 0; step < 10; ++step) model_.change();
    expect_import_gives_the_tree(concat("long", round), exported());
    expect_import_gives_the_tree("following", exported({.since = seen}));
    expect_import_gives_the_tree("replaced", exported({.merged = true}));
    expect_import_gives_the_tree(concat("merged", round), stream_of([&](Output& output) {
                                   merge_stream(exported(), output, false, 0);
                                 }));
    expect_import_gives_the_tree("joined late",
                                 has_joined ? exported({.since = seen}) : exported({.merged = true}));
    has_joined = true;
    seen = Store{address_}.read([](Bundle& bundle) { return bundle.state().next.seq - 1; });
  }
}

TEST_P(Seeded, RescansOfADirectoryImportAsTheSameTree) {
  const std::string directory = workspace_.path("mirror");
  Store view{{.bundle = workspace_.path("view.sf")}, Store::IfAbsent::create};
  std::string all;
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    for (int step = 0; step < 5; ++step) model_.change();
    Store store{address_};
    mirror(store, {.directory = directory}, strict());
    const File earlier = stream_of([&](Output& output) { output.write(all); });
    File changes = stream_of([&](Output& output) {
      scan_to_stream({directory, round == 0 ? File{} : File::duplicate(earlier.descriptor(), "earlier")},
                     output, strict());
    });
    all += changes.read_all();
    import_stream(view, std::move(changes), {.origin = directory}, strict());
    SCOPED_TRACE(concat("in round ", round));
    Model::expect_equal(Version{view}, model_.now());
  }
}

uint64_t seed_count() {
  const char* wanted = std::getenv("SFTOOLS_SEEDS");
  return wanted != nullptr ? std::stoull(wanted) : 6;
}

INSTANTIATE_TEST_SUITE_P(Model, Seeded, testing::Range<uint64_t>(0, seed_count()));

}  // namespace
}  // namespace sf::test
