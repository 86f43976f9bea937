#include <unistd.h>

#include "bundle/catalog.hpp"
#include "store/writer.hpp"
#include "stream/replayer.hpp"
#include "stream/stream.hpp"

namespace sf {
namespace {

/// Builds a stream's tree beneath a prefix, with new ids, and with layouts that point into one origin.
class Importer final : public Replayer {
 public:
  Importer(Transaction& transaction, Origin origin, bool is_new)
      : Replayer{transaction, origin.prefix}, origin_{std::move(origin)}, is_new_{is_new} {
    tree_.directory(root_,
                    {.attributes = {.uid = ::geteuid(), .gid = ::getegid()}, .mtime = Timestamp::now()});
  }

  /// Removes what an earlier import of the prefix made.
  void remove_tree_of(OriginId old) {
    tree_.remove_beneath(root_, [&](const Entry& entry) { return entry.attributes.origin == old; });
  }

  void add(const StreamTransaction& transaction) {
    if (transaction.first_seq > std::max<uint64_t>(origin_.next_seq, 1) && !transaction.merged) {
      throw StreamError{
          transaction.stream, transaction.first_line,
          concat("the sequence has a gap: this is record ", transaction.first_seq,
                 ", and the view needs record ", std::max<uint64_t>(origin_.next_seq, 1), " next")};
    }
    const uint64_t end = transaction.first_seq + transaction.count;
    const auto hash = static_cast<uint32_t>(transaction.hash);
    if (transaction.first_seq >= origin_.next_seq) {
      replay(transaction);
      origin_.next_seq = end;
      origin_.last_seq = transaction.merged ? 0 : transaction.first_seq;
      origin_.last_hash = hash;
    } else if (end > origin_.next_seq ||
               (transaction.first_seq == origin_.last_seq && hash != origin_.last_hash)) {
      throw StreamError{transaction.stream, transaction.first_line,
                        "the view has other records under these numbers; scan against all that it has "
                        "imported, or import a whole scan"};
    }
  }

  const Origin& finish() {
    flush_run();
    return origin_;
  }

 private:
  NodeId local_id(NodeId foreign) override {
    if (foreign >= run_.foreign && foreign - run_.foreign < run_.count)
      return run_.local + (foreign - run_.foreign);
    if (is_new_ && foreign > highest_) return {};
    return find_alias(tree_.transaction().bundle(), origin_.id, foreign);
  }

  NodeId new_id(NodeId foreign) override {
    const NodeId known = local_id(foreign);
    return known ? known : remember(foreign, tree_.transaction().next().node);
  }

  NodeId remember(NodeId foreign, NodeId local) {
    if (foreign != run_.foreign + run_.count || local != run_.local + run_.count) {
      flush_run();
      run_ = {origin_.id, foreign, 0, local};
    }
    ++run_.count;
    highest_ = std::max(highest_, foreign);
    return local;
  }

  void flush_run() {
    if (run_.count > 0) tree_.transaction().add(std::exchange(run_, {}));
  }

  // Several imports may share directories.
  bool adopt(const StreamRecord& record, const Entry& existing) override {
    return existing.attributes.origin != origin_.id && !local_id(record.id) &&
           remember(record.id, existing.id);
  }

  bool is_shared(const Entry& directory) override {
    bool has_own = false;
    bool has_others = false;
    scan_entries(tree_.transaction().bundle(), PathRange::beneath(directory.path), end_of_time,
                 Detail::identity, [&](const Entry& entry) {
                   const bool is_own = entry.attributes.origin == origin_.id;
                   has_own = is_own && !entry.is_directory();
                   has_others |= !is_own;
                   return !has_own;
                 });
    return has_others && !has_own;
  }

  /// A plain file is found by its place in the stream's tree. The stream never gives a path.
  void point_at_origin(Layout layout, Entry& file) const {
    if (!is_beneath(file.path, root_))
      throw PathError{file.path, " has been moved out of ", root_, " in the view"};
    layout.path = relative_to(file.path, root_);
    file.target = layout.encode();
  }

  void set_content(const StreamRecord& record, const Entry* before, Entry& entry) override {
    if (before != nullptr && before->attributes.origin != origin_.id && entry.is_file())
      throw PathError{entry.path, " has been replaced in the view"};
    if (before == nullptr) entry.attributes.origin = origin_.id;
    if (!entry.is_file()) return;
    if (before == nullptr || record.layout.kind != Layout::Kind::none)
      return point_at_origin(record.layout, entry);
    if (entry.size != before->size) throw PathError{"a file's new size needs a \"layout\""};
  }

  void follow_rename(const Entry& current) {
    if (!current.is_file() || current.attributes.origin != origin_.id) return;
    Entry entry = current;
    point_at_origin(Layout::decode(current.target), entry);
    if (entry.target != current.target) tree_.update(current, std::move(entry));
  }

  void renamed(NodeId id) override {
    const std::optional<Entry> node = tree_.any_name_of(id);
    if (!node) return;
    follow_rename(*node);
    for (PathRange rest = PathRange::beneath(node->path); node->is_directory();) {
      const std::vector<Entry> page = last_entries(tree_.transaction().bundle(), rest, end_of_time, 1024);
      if (page.empty()) return;
      for (const Entry& entry : page) follow_rename(entry);
      rest.end = page.back().path;
    }
  }

  Origin origin_;
  bool is_new_;
  Alias run_;
  NodeId highest_;
};

class Import {
 public:
  Import(Store& store, const ImportRequest& request, Observer& observer)
      : store_{store}, request_{request}, observer_{observer} {
    if (!request.origin.empty())
      location_ =
          is_url(request.origin) ? open_storage(request.origin)->location() : resolved_path(request.origin);
    if (location_.starts_with('/') && !status_if_exists(location_))
      observer.note(concat(location_, ": the origin is not there, so its files cannot be read yet"));
  }

  void add(StreamTransaction transaction) {
    constexpr uint64_t records_per_commit = 100'000;
    if (transaction.merged) commit();
    records_ += transaction.count + 10;
    waiting_.push_back(std::move(transaction));
    if (records_ >= records_per_commit || waiting_.back().merged) commit();
  }

  /// Commits the transactions that wait, up to the first that is refused.
  void commit() {
    const std::vector<StreamTransaction> batch = std::exchange(waiting_, {});
    records_ = 0;
    if (batch.empty()) return;
    Writer writer{store_, observer_};
    size_t good = 0;
    try {
      commit(writer, batch, good);
    } catch (const StreamError&) {
      if (good > 0) commit(writer, std::span{batch}.first(good), good);
      throw;
    }
  }

 private:
  void commit(Writer& writer, std::span<const StreamTransaction> batch, size_t& good) {
    const StreamTransaction& first = batch.front();

    const auto build = [&](Transaction& transaction) {
      const std::vector<Origin> origins = all_origins(transaction.bundle());
      const Origin* known = find_origin(origins);
      if (first.merged && known != nullptr && is_imported(*known, first)) return;
      const bool is_new = known == nullptr || first.merged;
      Origin origin =
          is_new ? Origin{{origins.size() + 1}, request_.prefix, known != nullptr ? known->location : ""}
                 : *known;
      if (!location_.empty()) origin.location = location_;
      Importer importer{transaction, origin, is_new};
      if (is_new && known != nullptr) importer.remove_tree_of(known->id);
      for (good = 0; good < batch.size(); ++good) importer.add(batch[good]);
      const Origin& now = importer.finish();
      if (is_new || now.next_seq != known->next_seq || now.location != known->location) transaction.add(now);
    };
    writer.commit("import", build);
  }

  bool is_imported(const Origin& origin, const StreamTransaction& merged) const {
    return origin.next_seq == merged.first_seq + merged.count && origin.last_seq == 0 &&
           origin.last_hash == static_cast<uint32_t>(merged.hash) &&
           (location_.empty() || location_ == origin.location);
  }

  /// The newest origin of the prefix. Older ones serve older versions.
  const Origin* find_origin(const std::vector<Origin>& origins) const {
    const auto found = std::find_if(origins.rbegin(), origins.rend(),
                                    [&](const Origin& origin) { return origin.prefix == request_.prefix; });
    if (found == origins.rend()) {
      if (location_.empty()) throw UsageError{"the first import under a prefix needs --origin"};
      return nullptr;
    }
    if (!location_.empty() && found->location != location_ && !request_.force) {
      throw Error{"this prefix was imported from ", found->location,
                  "; choose another, or give --force if the origin has moved"};
    }
    return &*found;
  }

  Store& store_;
  const ImportRequest& request_;
  Observer& observer_;
  std::string location_;
  std::vector<StreamTransaction> waiting_;
  uint64_t records_ = 0;
};

}  // namespace

void import_stream(Store& store, File input, const ImportRequest& request, Observer& observer) {
  Import import{store, request, observer};
  RecordReader reader{std::move(input), request.threads};
  try {
    reader.read([&](StreamTransaction transaction) { import.add(std::move(transaction)); },
                [&] { import.commit(); });
  } catch (const StreamError&) {
    import.commit();
    throw;
  }
  import.commit();
}

}  // namespace sf
