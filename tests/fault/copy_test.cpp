#include "copy/copy.hpp"

#include "fault/faulty_disk.hpp"
#include "fault/hooked_storage.hpp"
#include "log/checkpoints.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

/// A source with a first copy, and then enough history that an update has to send a snapshot, a bridge and a
/// checkpoint.
class Copying {
 public:
  Copying() {
    put(source(), {{"kept", noise(3000, 1)}, {"dropped", noise(3000, 2)}});
    copy();
    put(source(), {{"passing", noise(3000, 3)}});
    compact_now(source(), {.aggregate_size = KiB, .snapshot = true});
    remove(source(), "passing");
    remove(source(), "dropped");
    put(source(), {{"late", noise(3000, 4)}});
    compact_now(source());
  }

  StoreAddress source() const { return source_.address(); }
  const std::string& location() const { return destination_.data(); }

  CopyReport copy(std::shared_ptr<Storage> from = nullptr, std::shared_ptr<Storage> to = nullptr) const {
    StoreAddress address = source();
    address.storage = std::move(from);
    Store store{address};
    return copy_store(store, {.destination = {.bundle = location(), .storage = std::move(to)}, .prune = true},
                      strict());
  }

  /// The copy must be sound, and hold a version that the source has had.
  Tree read_copy() {
    const StoreAddress address{.bundle = source_.path(concat("view", ++views_)), .data = location()};
    const Store pulled{address, Store::IfAbsent::fetch};
    expect_sound(address);
    Tree tree = read_tree(address);
    EXPECT_EQ(tree["kept"], noise(3000, 1));
    return tree;
  }

  void expect_to_finish() {
    copy();
    EXPECT_TRUE(read_copy() == read_tree(source()));
    EXPECT_EQ(copy().aggregates, 0U);
  }

 private:
  Workspace source_;
  Workspace destination_;
  int views_ = 0;
};

/// Calls `act` at one step of an update, on the source's side or the copy's. Returns whether there was such a
/// step.
bool at_step(int step, bool on_source, bool lasts, const std::function<void(Copying&)>& act) {
  SCOPED_TRACE(concat("step ", step, on_source ? " of the source" : " of the copy"));
  Copying copying;
  const auto hooked = std::make_shared<HookedStorage>(on_source ? copying.source().data : copying.location());
  std::atomic<int> steps = 0;
  hooked->at_each_step = [&] {
    if (const int now = steps++; now == step || (lasts && now > step)) act(copying);
  };
  try {
    on_source ? copying.copy(hooked) : copying.copy(nullptr, hooked);
    EXPECT_TRUE(copying.read_copy().contains("late"));
  } catch (const IoError&) {
    EXPECT_TRUE(lasts);
    copying.read_copy();
  }
  copying.expect_to_finish();
  return steps > step;
}

void at_every_step(bool lasts, const std::function<void(Copying&)>& act) {
  for (const bool on_source : {true, false}) {
    int step = 0;
    while (at_step(step, on_source, lasts, act) && !testing::Test::HasFailure()) ++step;
    EXPECT_GE(step, 10);
  }
}

TEST(Copy, IsWholeWhicheverOperationFails) {
  at_every_step(true, [](Copying&) { throw IoError{"reach", "the storage", EHOSTUNREACH}; });
}

TEST(Copy, IsWholeWheneverTheSourceIsCompacted) {
  at_every_step(false, [](Copying& copying) {
    put(copying.source(), {{"later", noise(3000, 5)}});
    compact_now(copying.source(), {.threshold = 0, .keep_seconds = 0, .snapshot = true});
  });
}

TEST(Copy, KeepsTheRecordsAfterTheSnapshot) {
  Copying copying;
  copying.copy();
  const auto snapshots = [&](const std::string& location) {
    std::vector<CheckpointName> names = Log{*open_storage(location), {}}.checkpoints();
    std::erase_if(names, std::not_fn(&CheckpointName::is_snapshot));
    return names;
  };
  EXPECT_TRUE(snapshots(copying.location()) == snapshots(copying.source().data));
}

TEST(Crash, Copy) {
  const Workspace source;
  put(source.address(), {{"a", noise(3000, 1)}});
  put(source.address(), {{"b", noise(3000, 2)}});
  for (int step = 0, is_reached = 1; is_reached != 0 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const Workspace destination;
    FaultyDisk disk{destination.path("")};
    const auto copy = [&] {
      Store store{source.address()};
      copy_store(store, {.destination = {.bundle = destination.data(), .disk = &disk}}, strict());
    };
    disk.fail_at(step, FaultyDisk::Fault::crash);
    try {
      copy();
    } catch (const IoError&) {
      EXPECT_TRUE(disk.has_failed());
    }
    is_reached = static_cast<int>(disk.has_failed());
    disk.restart();
    copy();
    disk.cut_power(FaultyDisk::Removals::are_undone);
    EXPECT_TRUE(read_tree({.bundle = destination.data()}) == read_tree(source.address()));
  }
}

TEST(Folding, MakesNoFileLargerThanItsLimit) {
  const Workspace workspace;
  for (int commit = 0; commit < 12; ++commit) put(workspace.address(), {{concat(commit), "content"}});
  Store store{workspace.address()};
  constexpr uint64_t limit = 1500;
  Checkpointer checkpointer{store.log(), limit};
  checkpointer.fold(*store.borrow(), TxnId{12});
  checkpointer.delete_covered();
  const LogPieces pieces{store.storage()};
  EXPECT_GT(pieces.all().size(), 1U);
  EXPECT_LT(pieces.all().size(), 6U);
  for (const LogPiece& piece : pieces.all()) EXPECT_LE(piece.size, limit);
  expect_sound(workspace.address());
}

}  // namespace
}  // namespace sf::test
