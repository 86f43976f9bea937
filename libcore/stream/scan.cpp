#include "bundle/scratch_map.hpp"
#include "io/sorter.hpp"
#include "stream/record_writer.hpp"
#include "stream/replayer.hpp"
#include "stream/source_scan.hpp"
#include "stream/stream.hpp"
#include "tree/cursor.hpp"

namespace sf {
namespace {

/// Writes a scan's one transaction. Its history is a hash, so that a scan that is repeated equals the first.
class ScanWriter {
 public:
  ScanWriter(RecordWriter& writer, HistoryId before) : writer_{writer}, hash_{before.value} {
    writer_.continue_from(before);
  }

  void write(const NodeChange& change) {
    encoded_.clear();
    Encoder{encoded_}(change.op, change.parent, change.entry, change.from);
    hash_ = hash64(encoded_, hash_);
    writer_.write(change);
  }

  void finish() {
    writer_.end(history_id_from(hash_));
    writer_.finish();
  }

 private:
  RecordWriter& writer_;
  uint64_t hash_;
  std::string encoded_;
};

void write_whole_scan(const ScanRequest& request, RecordWriter& records, Observer& observer) {
  records.begin(1, 1, true);
  ScanWriter writer{records, {}};
  ParentFinder parents;
  ScratchMap first_names;
  NodeId next = root_node + 1;
  NodeChange change;
  scan_source(request.location, request.threads, observer, [&](ScannedEntry& scanned) {
    if (scanned.unreadable) return;
    scanned.entry.id = next;
    const NodeId parent = parents.parent_of_next(scanned.entry);
    // Its directory could not be looked at, or was a file when it was.
    if (!parent) return;
    change = {.parent = parent, .entry = std::move(scanned.entry)};
    if (const auto first = scanned.link_key.empty() ? std::nullopt : first_names.find(scanned.link_key)) {
      change.op = NodeOp::link;
      Decoder{*first}(change.entry.id, change.from, change.from_parent);
      first_names.set(scanned.link_key, encode(change.entry.id, std::string_view{}, NodeId{}));
    } else {
      if (!scanned.link_key.empty())
        first_names.set(scanned.link_key, encode(next, change.entry.path, parent));
      next.take();
    }
    writer.write(change);
  });
  writer.finish();
}

uint64_t identity_in(const Entry& entry) {
  return entry.layout().empty() ? 0 : Layout::decode(entry.layout()).identity;
}

/// Edits the tree of an earlier stream until it is what the source holds now. The edits are the stream.
class Rescan {
 public:
  explicit Rescan(Transaction& transaction)
      : tree_{transaction},
        old_entries_{transaction.bundle(), {}, Detail::all, EntryCursor::Direction::forward} {}

  /// Takes the source in byte order, and sets aside what differs.
  void compare(const ScannedEntry& now) {
    const std::string& path = now.entry.path;
    const std::optional<Entry> old = pass_until(path);
    if (now.unreadable) {
      spared_.push_back(path.ends_with('/') ? path.substr(0, path.size() - 1) : path);
      if (old) kept_paths_.set(path, "");
      return;
    }
    const bool in_place = old && old->type() == now.entry.type() && identity_in(*old) == now.identity &&
                          !is_displaced(parent_of(path));
    if (now.entry.is_directory() && !in_place) displaced_.set(path, "");
    const bool unchanged = in_place && same_state(*old, now.entry);
    if (!unchanged || !now.link_key.empty() || old->attributes.linked) kept_paths_.set(path, "");
    if (unchanged && !now.link_key.empty()) links_.set(now.link_key, encode(old->id));
    if (unchanged) return;
    if (old) note_old(*old);
    if (now.identity != 0) wanted_.set(encode(now.identity), "");
    differing_.add_record(encode(now));
  }

  void edit() {
    pass_until({});
    for (SpillBuffer::RecordReader reader = differing_.records(); const auto record = reader.next();) {
      const auto now = Decoder{*record}.next<ScannedEntry>();
      const std::optional<Entry> parent =
          parent_of(now.entry.path).empty() ? root_entry() : tree_.find(parent_of(now.entry.path));
      if (parent && parent->is_directory()) place(now);
    }
    Sorter gone{16 * MiB, Sorter::Order::descending};
    IdSet<NodeId> seen;
    for (SpillBuffer::RecordReader reader = old_nodes_.records(); const auto record = reader.next();) {
      const auto id = Decoder{*record}.next<NodeId>();
      for (const Entry& name : seen.insert(id) ? tree_.names_of(id) : std::vector<Entry>{}) {
        if (!kept_paths_.find(name.path) && !is_spared(name.path)) gone.add(name.path);
      }
    }
    while (const auto path = gone.next()) {
      if (const std::optional<Entry> entry = tree_.find(*path)) tree_.remove_tree(*entry);
    }
  }

 private:
  bool is_displaced(std::string_view directory) {
    return displaced_.find(std::string{directory}).has_value();
  }
  bool is_spared(std::string_view path) const {
    return std::ranges::any_of(spared_, [&](const std::string& top) { return is_within(path, top); });
  }

  /// Notes the old entries before `path`, or all for an empty one, and returns the one at it.
  std::optional<Entry> pass_until(const std::string& path) {
    for (Entry* old = nullptr;
         (old = old_entries_.peek()) != nullptr && (path.empty() || old->path <= path);) {
      old_entries_.advance();
      if (old->path == path) return std::move(*old);
      note_old(*old);
    }
    return std::nullopt;
  }

  void note_old(const Entry& old) {
    old_nodes_.add_record(encode(old.id));
    if (const uint64_t identity = identity_in(old))
      old_identities_.set(encode(identity, old.type()), encode(old.id));
  }

  /// The node that the source's file was, or is under another name.
  std::optional<Entry> find_node_of(const ScannedEntry& now, const std::optional<Entry>& at_path) {
    std::optional<std::string> known = now.link_key.empty() ? std::nullopt : links_.find(now.link_key);
    if (!known && now.identity != 0) {
      known = old_identities_.find(encode(now.identity, now.entry.type()));
      if (known && placed_.contains(Decoder{*known}.next<NodeId>())) known.reset();
    }
    if (known) {
      const auto id = Decoder{*known}.next<NodeId>();
      if (auto node = at_path && at_path->id == id ? at_path : tree_.any_name_of(id)) return node;
    }
    // An editor saves by renaming a new file over the old, which users think of as an update.
    const bool was_replaced =
        at_path && at_path->type() == now.entry.type() && !at_path->attributes.linked && !is_wanted(*at_path);
    return was_replaced ? at_path : std::nullopt;
  }

  bool is_wanted(const Entry& old) { return wanted_.find(encode(identity_in(old))).has_value(); }

  void place(const ScannedEntry& now) {
    const std::string& path = now.entry.path;
    const std::optional<Entry> at_path = tree_.find(path);
    std::optional<Entry> node = find_node_of(now, at_path);
    if (at_path && (!node || node->id != at_path->id)) {
      if (is_wanted(*at_path) || tree_.has_children(path)) {
        tree_.move(*at_path,
                   join_path(parent_of(path), concat(".sfstream-aside-", tree_.transaction().next().seq)));
      } else {
        tree_.remove(*at_path);
      }
      if (node) node = tree_.any_name_of(node->id);
    }
    const NodeId id = node ? node->id : tree_.create(now.entry);
    placed_.insert(id);
    if (!now.link_key.empty()) links_.set(now.link_key, encode(id));
    if (!node) return;
    if (node->path != path && now.link_key.empty() && !node->attributes.linked) {
      // One record gives the new name and the new state.
      Entry moved = now.entry;
      moved.id = id;
      moved.path = node->path;
      return tree_.move(moved, path);
    }
    if (!same_state(*node, now.entry)) tree_.update(*node, now.entry);
    if (node->path != path) tree_.link(tree_.find(node->path).value_or(*node), path);
  }

  TreeEditor tree_;
  EntryCursor old_entries_;
  std::vector<std::string> spared_;
  SpillBuffer differing_;
  SpillBuffer old_nodes_;
  /// Directories that are not the node that their path had, so that nothing beneath them is in place.
  ScratchMap displaced_;
  ScratchMap kept_paths_;
  ScratchMap old_identities_;
  ScratchMap wanted_;
  ScratchMap links_;
  IdSet<NodeId> placed_;
};

}  // namespace

void scan_to_stream(ScanRequest request, Output& output, Observer& observer) {
  RecordWriter writer{output, request.with_paths, RecordWriter::held_layout};
  if (!request.earlier) return write_whole_scan(request, writer, observer);
  ScratchTree earlier{std::move(request.earlier), request.threads};
  if (!earlier.has_records) observer.note("the earlier stream is empty, so everything counts as new");
  Rescan rescan{earlier.transaction()};
  scan_source(request.location, request.threads, observer,
              [&](const ScannedEntry& now) { rescan.compare(now); });
  writer.begin(earlier.last_txn + 1, earlier.position.seq + 1);
  ScanWriter changes{writer, earlier.position.history};
  earlier.transaction().on_change = [&](const NodeChange& change) { changes.write(change); };
  rescan.edit();
  changes.finish();
}

}  // namespace sf
