#pragma once

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "store/store.hpp"

namespace sf {

/// The transaction that a number, a tag or else a time names; the newest for an empty name. Throws unless it
/// is whole.
TxnId resolve_version(Bundle& bundle, std::string_view name);
/// The entry that stands for the root, which has no row.
Entry root_entry();
PathError no_such_entry();

/// One version of the tree. It holds no lock between calls, nor while a visitor runs.
class Version {
 public:
  Version(Store& store, TxnId txn) : store_{&store}, txn_{txn} {}
  explicit Version(Store& store, std::string_view name = {});

  /// The same version, for a caller to whom rows that have expired since are as good as absent.
  Version as_far_as_kept() const {
    Version lenient = *this;
    lenient.must_be_whole_ = false;
    return lenient;
  }

  Store& store() const { return *store_; }
  TxnId txn() const { return txn_; }

  /// Calls `read` with a bundle that still has all of this version.
  template <class Read>
  auto read(Read read) const {
    return store_->read([&](Bundle& bundle) {
      check_whole(bundle);
      return read(bundle);
    });
  }
  void check_whole(Bundle& bundle) const;

  std::optional<Entry> find(std::string_view path) const;
  /// The same within a scope of the store's. It needs the version to be whole only if it finds nothing.
  std::optional<Entry> find_in(Bundle& bundle, std::string_view path) const;
  /// The entry at each path, read under one lock.
  std::vector<std::optional<Entry>> find_all(const std::vector<std::string>& paths) const;
  /// The root as it was packed, if it was.
  std::optional<Entry> packed_root() const {
    return read([&](Bundle& bundle) { return find_root(bundle, txn_); });
  }
  /// Parses a path as the user gave it. Throws PathError if it is malformed or absent.
  Entry get(std::string_view given) const;

  using Visit = std::function<void(Entry&)>;
  /// In byte order.
  void scan(const PathRange& range, Detail detail, const Visit& visit) const;
  void scan_children(std::string_view directory, Detail detail, const Visit& visit) const;
  /// `top`, unless it is the root, and everything beneath it, with each directory's contents right after it.
  void scan_tree(const Entry& top, Detail detail, const Visit& visit) const;
  /// Visits the children whose names come after `after`, under the bundle's lock, until `visit` returns
  /// false.
  void visit_children(std::string_view directory, std::string_view after, Detail detail,
                      const std::function<bool(Entry&)>& visit) const;
  /// At most `limit` children whose names come after `after`.
  std::vector<Entry> children(std::string_view directory, std::string_view after, size_t limit,
                              Detail detail = Detail::all) const;
  bool has_children(std::string_view directory) const {
    return !children(directory, "", 1, Detail::path).empty();
  }

 private:
  Store* store_;
  TxnId txn_;
  bool must_be_whole_ = true;
};

}  // namespace sf
