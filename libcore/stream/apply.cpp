#include "bundle/catalog.hpp"
#include "read/origins.hpp"
#include "store/snapshot.hpp"
#include "store/usage.hpp"
#include "store/writer.hpp"
#include "stream/replayer.hpp"
#include "stream/stream.hpp"

namespace sf {
namespace {

/// The nodes that a stream created under ids that the store had already given out.
using Renumbered = std::unordered_map<uint64_t, NodeId>;

/// Takes a stream's ids for the store's own.
class ChangeReplayer final : public Replayer {
 public:
  ChangeReplayer(Transaction& transaction, const Renumbered& earlier, Renumbered& added)
      : Replayer{transaction, ""}, earlier_{earlier}, added_{added}, sound_{transaction.bundle()} {}

  /// For a transaction that was carried out before: finds the nodes that it made, which later ones may name.
  void recall(const StreamTransaction& transaction) {
    transaction.for_each([&](const StreamRecord& record) {
      if (record.op != StreamOp::create || record.name.empty()) return;
      const std::optional<Entry> parent =
          record.parent == root_node ? root_entry() : tree_.any_name_of(local_id(record.parent));
      const std::optional<Entry> made =
          parent ? tree_.find(join_path(parent->path, record.name)) : std::nullopt;
      if (made && made->id != record.id) added_[record.id.value] = made->id;
    });
  }

 private:
  NodeId local_id(NodeId foreign) override {
    for (const Renumbered* known : {&std::as_const(added_), &earlier_}) {
      if (const auto found = known->find(foreign.value); found != known->end()) return found->second;
    }
    return foreign;
  }

  // A free id is kept, so that later streams can name the node, unless that would use up many more.
  NodeId new_id(NodeId foreign) override {
    constexpr uint64_t largest_leap = 1 << 24;
    const NodeId next = tree_.transaction().next().node;
    return foreign >= next && foreign - next < largest_leap ? foreign : added_[foreign.value] = next;
  }

  bool is_stored(const Layout& layout, const Entry& file) {
    Bundle& bundle = tree_.transaction().bundle();
    if (layout.kind != Layout::Kind::store || layout.store != short_store_id(bundle.state().store))
      return false;
    try {
      if (const auto row = file.chunk ? find_slice(bundle, file.chunk) : std::nullopt;
          row && sound_.contains(file.chunk)) {
        const ChunkPlace place = Slice{*row}.place(file.chunk);
        return place.length == file.size && place.checksum == layout.checksum;
      }
      return std::ranges::all_of(find_extents(bundle, file),
                                 [&](const Extent& extent) { return sound_.contains(extent.chunk); });
    } catch (const DamageError&) {
      return false;
    }
  }

  void set_content(const StreamRecord& record, const Entry* before, Entry& entry) override {
    const Layout& layout = record.layout;
    if (!entry.is_file()) return;
    const bool keeps_content = layout.kind == Layout::Kind::none ||
                               (layout.chunk == entry.chunk && layout.extents == entry.extents &&
                                layout.kind == Layout::Kind::store);
    if (before != nullptr && entry.size == before->size && keeps_content) return;
    entry.attributes.origin = {};
    entry.target.clear();
    entry.stamp = 0;
    entry.chunk = entry.size > 0 ? layout.chunk : ChunkId{};
    entry.extents = entry.size > 0 ? layout.extents : ExtentListId{};
    if (entry.size > 0 && !is_stored(layout, entry)) {
      throw PathError{
          "a stream carries no content: a file that is not empty needs a \"layout\" that lies in this store; "
          "sfpack adds content"};
    }
  }

  const Renumbered& earlier_;
  Renumbered& added_;
  SoundChunks sound_;
};

}  // namespace

void apply_stream(Store& store, File input, unsigned threads, Observer& observer) {
  Renumbered renumbered;
  // Kept while transactions follow each other, and given up when the input pauses.
  std::optional<Writer> writer;
  const auto apply = [&](const StreamTransaction& changes) {
    if (!writer) writer.emplace(store, observer);
    const std::string token = concat("apply ", changes.count, ' ', changes.hash);
    Renumbered added;
    const auto build = [&](Transaction& transaction) {
      added.clear();
      ChangeReplayer{transaction, renumbered, added}.replay(changes);
      // Even a transaction that changes nothing now must not be carried out on some later state.
      transaction.commit_even_if_empty();
    };
    if (!writer->commit("apply", build, token)) {
      writer->commit("apply", [&](Transaction& transaction) {
        ChangeReplayer{transaction, renumbered, added}.recall(changes);
      });
    }
    for (const auto& [foreign, local] : added) renumbered[foreign] = local;
  };
  RecordReader{std::move(input), threads}.read(apply, [&] { writer.reset(); });
}

}  // namespace sf
