#include "support/workspace.hpp"

// Readers and writers of one bundle. Its locks belong to the open file, so two connections of this process
// meet as two processes would.
namespace sf::test {
namespace {

/// Stops a writer before one of its steps, for as long as an action takes.
class StoppingDisk : public Disk {
 public:
  StoppingDisk(int step, std::function<void()> meanwhile)
      : steps_left_{step}, meanwhile_{std::move(meanwhile)} {}
  bool has_stopped() const { return steps_left_ < 0; }
  void before(Step /*step*/, const std::string& path) override {
    if (!path.contains(".data") && steps_left_-- == 0) meanwhile_();
  }

 private:
  std::atomic<int> steps_left_;
  std::function<void()> meanwhile_;
};

Tree many_files(std::string_view directory, int count) {
  Tree tree;
  for (int at = 0; at < count; ++at) tree[concat(directory, '/', at, std::string(100, 'x'))] = concat(at);
  return tree;
}

std::vector<std::string> rows_of(Bundle& bundle) {
  std::vector<std::string> paths;
  scan_entries(bundle, {}, bundle.state().head, Detail::path, [&](const Entry& entry) {
    paths.push_back(entry.path);
    return true;
  });
  return paths;
}

class SharedBundle : public testing::Test {
 protected:
  ino_t inode() const { return status_if_exists(address_.bundle).value().st_ino; }

  Workspace workspace_;
  StoreAddress address_{.bundle = workspace_.path("store.sf"), .patience = {0}};
};

/// Returns whether the writer got as far as the step.
bool read_beside_a_stopped_writer(int step, const std::function<void(const StoreAddress&)>& write) {
  SCOPED_TRACE(concat("step ", step));
  const Workspace workspace;
  StoreAddress address{.bundle = workspace.path("store.sf"), .patience = {0}};
  const Tree kept = many_files("kept", 100);
  put(address, kept);
  put(address, many_files("gone", 300));
  remove(address, "gone");
  std::unique_ptr<Bundle> bundle;
  std::optional<Bundle::Reading> scope;
  std::vector<std::string> expected;
  StoppingDisk disk{step, [&] {
                      Store reader{{.bundle = address.bundle, .patience = {0}}};
                      expected = reader.read(rows_of);
                      EXPECT_TRUE(std::ranges::includes(files_of(read_tree(Version{reader})), kept));
                      scope.emplace(*(bundle = Bundle::open(address.bundle)));
                    }};
  write({.bundle = address.bundle, .patience = {0}, .disk = &disk});
  if (!disk.has_stopped()) return false;
  // This reader has looked at hardly a page yet, and the writer and then another have gone on since.
  remove(address, "kept");
  EXPECT_EQ(rows_of(*bundle), expected);
  bundle->check_structure();
  expect_sound(address);
  return true;
}

TEST_F(SharedBundle, AReaderPassesAWriterThatIsStoppedAtAnyStep) {
  const std::vector<std::function<void(const StoreAddress&)>> writers{
      [](const StoreAddress& address) { put(address, many_files("added", 100)); },
      [](const StoreAddress& address) { compact_now(address); }};
  for (const auto& write : writers) {
    int step = 0;
    while (read_beside_a_stopped_writer(step, write) && !HasFailure()) ++step;
    EXPECT_GE(step, 8);
  }
}

TEST_F(SharedBundle, ASmallCommitStaysInPlaceUnlessAReaderDoesNotLeave) {
  put(address_, {{"a", "1"}});
  const std::unique_ptr<Bundle> reader = Bundle::open(address_.bundle);
  const ino_t first = inode();
  put(address_, {{"b", "2"}});
  EXPECT_EQ(inode(), first);
  {
    const Bundle::Reading scope{*reader};
    put(address_, {{"c", "3"}});
    EXPECT_NE(inode(), first);
    EXPECT_EQ(rows_of(*reader), (std::vector<std::string>{"a", "b"}));
  }
  const Bundle::Reading scope{*reader};
  EXPECT_EQ(rows_of(*reader), (std::vector<std::string>{"a", "b", "c"}));
}

TEST_F(SharedBundle, AReaderFollowsABundleThatShrinks) {
  put(address_, many_files("gone", 2000));
  put(address_, {{"kept", "1"}});
  Store reader{address_};
  for (int scope = 0; scope < 10; ++scope) reader.read(rows_of);
  remove(address_, "gone");
  compact_now(address_);
  EXPECT_EQ(reader.read(rows_of), std::vector<std::string>{"kept"});
}

TEST_F(SharedBundle, ABundleThatIsCutUnderItsMappingIsAnError) {
  put(address_, many_files("many", 2000));
  const std::unique_ptr<Bundle> reader = Bundle::open(address_.bundle);
  for (int scope = 0; scope < 10; ++scope) reader->fresh_state();
  const Bundle::Reading scope{*reader};
  File::open(address_.bundle, O_WRONLY).truncate(0);
  try {
    rows_of(*reader);
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string_view{error.what()}.find("was cut short"), std::string_view::npos) << error.what();
  }
}

TEST_F(SharedBundle, APrivateViewLeavesTheBundleAlone) {
  put(address_, {{"a", "1"}});
  const std::string before = File::open(address_.bundle, O_RDONLY).read_all();
  put({.bundle = workspace_.path("other.sf"), .data = address_.bundle + ".data"}, {{"b", "2"}});
  Store stale{address_};
  const Store::Lease newest = stale.newest();
  const Bundle::Reading scope{*newest};
  EXPECT_EQ(rows_of(*newest), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(File::open(address_.bundle, O_RDONLY).read_all() == before);
}

}  // namespace
}  // namespace sf::test
