#include "commit/writer.hpp"
#include "content/liveness.hpp"
#include "content/stored_content.hpp"
#include "stream/replayer.hpp"
#include "stream/stream.hpp"
#include "tree/version.hpp"

namespace sf {
namespace {

/// The nodes that a stream created under ids that the store had already given out.
using Renumbered = std::unordered_map<uint64_t, NodeId>;

/// Takes a stream's ids for the store's own.
class ChangeReplayer final : public Replayer {
 public:
  ChangeReplayer(Transaction& transaction, ChunkReader& chunks, const Renumbered& earlier, Renumbered& added)
      : Replayer{transaction, ""},
        chunks_{chunks},
        earlier_{earlier},
        added_{added},
        sound_{transaction.bundle()} {}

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

  /// The copies that the store has of the content that a record's layout stands for.
  std::vector<Entry> copies_for(const StreamRecord& record, uint64_t size) {
    Bundle& bundle = tree_.transaction().bundle();
    const Layout& layout = record.layout;
    if (layout.kind != Layout::Kind::store || layout.store != short_store_id(bundle.state().store)) return {};
    const bool gives_time = (record.given & StreamRecord::mtime) != 0;
    return find_copies(chunks_, bundle, layout, size,
                       gives_time ? std::optional{record.values.mtime} : std::nullopt);
  }

  bool is_sound(const Entry& copy) {
    return std::ranges::all_of(find_extents(tree_.transaction().bundle(), copy),
                               [&](const Extent& extent) { return sound_.contains(extent.chunk); });
  }

  void set_content(const StreamRecord& record, const Entry* before, Entry& entry) override {
    if (!entry.is_file()) return;
    const bool keeps_size = before != nullptr && entry.size == before->size;
    if (keeps_size && leaves_content(record.layout, entry)) return;
    Entry content;
    if (entry.size > 0) {
      const std::vector<Entry> copies = copies_for(record, entry.size);
      const auto is_current = [&](const Entry& copy) {
        return copy.chunk == entry.chunk && copy.extents == entry.extents && !entry.attributes.origin;
      };
      if (keeps_size && std::ranges::any_of(copies, is_current)) return;
      const auto sound = std::ranges::find_if(copies, [&](const Entry& copy) { return is_sound(copy); });
      if (sound == copies.end()) {
        throw PathError{
            "a stream carries no content: a file that is not empty needs a \"layout\" that lies in this "
            "store, "
            "with this size and checksum; sfpack adds content"};
      }
      content = *sound;
    }
    entry.attributes.origin = {};
    entry.referent = {};
    entry.stamp = 0;
    entry.chunk = content.chunk;
    entry.extents = content.extents;
  }

  /// Whether the layout is absent, or repeats the file's numbers without a checksum to test them by.
  static bool leaves_content(const Layout& layout, const Entry& file) {
    return layout.kind == Layout::Kind::none ||
           (layout.kind == Layout::Kind::store && layout.checksum == 0 && layout.chunk == file.chunk &&
            layout.extents == file.extents);
  }

  ChunkReader& chunks_;
  const Renumbered& earlier_;
  Renumbered& added_;
  SoundChunks sound_;
};

}  // namespace

void apply_stream(Store& store, File input, unsigned threads, Observer& observer) {
  Renumbered renumbered;
  ChunkReader chunks{store};
  uint64_t passed_over = 0;
  // Made anew after a pause, in which the reserve or the log may have changed.
  std::optional<Writer> writer;
  const auto apply = [&](const StreamTransaction& changes) {
    if (!writer) writer.emplace(store);
    const std::string token = concat("apply ", changes.count, ' ', changes.hash);
    Renumbered added;
    const auto build = [&](Transaction& transaction) {
      added.clear();
      ChangeReplayer{transaction, chunks, renumbered, added}.replay(changes);
      // Even a transaction that changes nothing now must not be carried out on some later state.
      transaction.commit_even_if_empty();
    };
    if (!writer->commit("apply", build, token)) {
      passed_over += changes.count;
      writer->commit("apply", [&](Transaction& transaction) {
        ChangeReplayer{transaction, chunks, renumbered, added}.recall(changes);
      });
    }
    for (const auto& [foreign, local] : added) renumbered[foreign] = local;
  };
  RecordReader reader{std::move(input), threads};
  reader.read(apply, [&] { writer.reset(); });
  if (!reader.had_records()) observer.note("the stream is empty, so nothing is applied");
  if (passed_over > 0) {
    observer.note(concat("passed over ", counted(passed_over, "record"),
                         " that the store has had before; give a new request a new \"txn\""));
  }
}

}  // namespace sf
