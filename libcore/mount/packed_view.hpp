#pragma once

#include "mount/change_times.hpp"
#include "mount/news.hpp"
#include "mount/packed_content.hpp"

namespace sf {

/// One version of the store at a time, by node. Its const members are safe to use from several threads.
class PackedView {
 public:
  explicit PackedView(const Reader& reader);

  const Version& version() const { return reader_; }
  const Generations& generations() const { return generations_; }
  Handle handle_of(const Entry& entry) const { return generations_.handle_of(entry); }
  /// The version that a handle stands for, even if it has since been changed or removed. Throws Refusal.
  Entry resolve(Handle handle) const;
  /// One name of the node in this version.
  std::optional<Entry> find(NodeId id) const;
  std::optional<Entry> find_child(NodeId directory, std::string_view name) const;

  uint32_t count_names(const Entry& entry) const { return names_of(entry).count; }
  /// In the order of their names, from the one behind `after`, for as long as `visit` returns true.
  void visit_children(NodeId directory, std::string_view after, Detail detail,
                      const std::function<bool(std::string_view name, const Entry&)>& visit) const;
  /// Nothing for a directory with too many entries to count at each commit.
  std::optional<uint32_t> count_subdirectories(NodeId directory) const;
  Timestamp ctime_of(const Entry& entry) const { return ctimes_.of(entry.id, names_of(entry).last_written); }
  /// Keeps the ctime of a node that the mount has changed from changing again with the merge.
  void note_ctime(NodeId id, Timestamp time) { ctimes_.note(id, time); }
  /// Valid until `buffer` is changed. Throws what kept the bytes from being read.
  std::string_view read(Handle handle, const Entry& file, uint64_t offset, size_t length,
                        Buffer& buffer) const;
  const PackedContent& content() const { return content_; }

  /// Copies the files that `news` ends and that were in use lately.
  void rescue(const News& news) const;
  /// The `pending` nodes, which the mount has changed too, keep their handles.
  void advance(const News& news, const std::set<NodeId>& pending);
  /// See Generations.
  std::vector<Staleness> settle_contested(const std::function<bool(NodeId)>& has_own_content);

 private:
  struct Names {
    uint32_t count;
    TxnId last_written;
  };

  struct CountedChild {
    std::string name;
    NodeId id;
    uint32_t mode;
  };

  Names names_of(const Entry& entry) const;
  /// Also where the version is no longer whole.
  std::optional<Entry> find_kept(NodeId id, TxnId txn) const;

  Reader reader_;
  mutable PackedContent content_;
  Generations generations_;
  ChangeTimes ctimes_;
  mutable SharedCache<uint64_t, bool> used_lately_{65536};
  /// By id, for this version.
  mutable SharedCache<uint64_t, Entry> entries_{48 * MiB};
  mutable SharedCache<uint64_t, Names> names_{65536};
  mutable SharedCache<uint64_t, std::optional<uint32_t>> subdirectories_{65536};
  /// What counting them has read, since a listing mostly follows.
  mutable SharedCache<uint64_t, std::vector<CountedChild>> counted_{2 * MiB};
};

}  // namespace sf
